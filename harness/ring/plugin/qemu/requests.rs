//! The guest's requests to its disks and shares, for which the virtual clock waits.
//!
//! The plugin assumes:
//!
//! 1. Without ioeventfd, these devices take their requests as the guest notifies them. Their rings are split ones, at
//!    physical addresses.
//! 2. They leave the work to the main loop's pool of threads, which `run` limits to one that works in order.

use std::ffi::{CStr, c_int};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use super::symbols::{Opaque, address_of, qemu, refusal};

const DEVICE_TYPES: [&CStr; 2] = [c"virtio-blk-device", c"virtio-9p-device"];
const MEMORY: &CStr = c"address_space_memory";
/// Where a used ring has its index.
const USED_INDEX: u64 = 2;
/// How long the worker may take before the main loop runs beside it. The clock still waits then.
const WORKER_LIMIT: Duration = Duration::from_secs(5);

pub(super) struct Requests {
    devices: Vec<AtomicPtr<()>>,
    memory: AtomicPtr<()>,
}

impl Requests {
    pub(super) fn check_symbols() -> Result<(), String> {
        address_of(MEMORY).map(drop).map_err(|reason| refusal(&reason))
    }

    /// Whether QEMU has taken any that it has not answered. The machine must be complete, and the big lock held.
    pub(super) fn are_pending() -> bool {
        static REQUESTS: OnceLock<Requests> = OnceLock::new();
        let Self { devices, memory } = REQUESTS.get_or_init(Self::find_devices);
        devices.iter().any(|device| has_pending(device.load(Relaxed).cast(), memory.load(Relaxed).cast()))
    }

    /// Waits until the pool has done all that is queued. The main loop then finds all results at once, and so gives
    /// them to the guest in the same order in every run.
    pub(super) fn let_worker_finish() {
        extern "C" fn report(sender: Opaque) -> c_int {
            // SAFETY: the box was given up below. Dropping it is the report.
            drop(unsafe { Box::from_raw(sender.cast::<Sender<()>>()) });
            0
        }

        if Self::are_pending() {
            let (sender, receiver) = mpsc::channel::<()>();
            let sender = Box::into_raw(Box::new(sender)).cast();
            // SAFETY: the big lock is held, and a job needs no callback.
            unsafe { (qemu().thread_pool_submit_aio)(report, sender, ptr::null_mut(), ptr::null_mut()) };
            let _ = receiver.recv_timeout(WORKER_LIMIT);
        }
    }

    fn find_devices() -> Self {
        extern "C" fn visit(object: Opaque, devices: Opaque) -> c_int {
            // SAFETY: QEMU passes one of its objects, and the list from below.
            unsafe {
                if DEVICE_TYPES
                    .iter()
                    .any(|name| !(qemu().object_dynamic_cast)(object, name.as_ptr()).is_null())
                {
                    (*devices.cast::<Vec<AtomicPtr<()>>>()).push(AtomicPtr::new(object.cast()));
                }
            }
            0
        }

        let mut devices = Vec::new();
        // SAFETY: the list outlives the call.
        unsafe {
            (qemu().object_child_foreach_recursive)(
                (qemu().object_get_root)(),
                visit,
                (&raw mut devices).cast(),
            )
        };
        Self { devices, memory: AtomicPtr::new(address_of(MEMORY).unwrap_or_default().cast()) }
    }
}

fn has_pending(device: Opaque, memory: Opaque) -> bool {
    // SAFETY: the device is a `VirtIODevice`, which nothing unplugs, and the read goes to a buffer of its size.
    unsafe {
        (0..(qemu().virtio_get_num_queues)(device)).any(|queue| {
            let (used, mut answered) = ((qemu().virtio_queue_get_used_addr)(device, queue), [0; 2]);
            used != 0 && {
                (qemu().address_space_read_full)(
                    memory,
                    used.wrapping_add(USED_INDEX),
                    0,
                    answered.as_mut_ptr(),
                    2,
                );
                u16::from_le_bytes(answered) != (qemu().virtio_queue_get_last_avail_idx)(device, queue) as u16
            }
        })
    }
}
