//! Catching the register accesses of `vfio-user-pci`. `run` tests these assumptions before a guest depends on them:
//!
//! 1. QEMU exports `vfio_user_device_io_ops_sock` (`hw/vfio-user/device.c`), as any build with modules does.
//! 2. That table is writable, and ends with `region_read` and `region_write`, whose types are as below
//!    (`struct VFIODeviceIOOps` in `include/hw/vfio/vfio-device.h`).
//! 3. QEMU loads plugins before it creates devices, and makes each access to a BAR through that table.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{ptr, slice};

use super::root_port;
use super::symbols::{Opaque, address_of};
use crate::router::{Device, Operation, Routed, Router};

const TABLE: &CStr = c"vfio_user_device_io_ops_sock";
const EIO: c_int = 5;
/// Makes `dladdr1` give the symbol's entry.
const RTLD_DL_SYMENT: c_int = 1;

type RegionRead = unsafe extern "C" fn(*mut c_void, u8, i64, u32, *mut u8) -> c_int;
type RegionWrite = unsafe extern "C" fn(*mut c_void, u8, i64, u32, *mut u8, bool) -> c_int;

/// The end of QEMU's table.
#[repr(C)]
struct RegionOps {
    read: RegionRead,
    write: RegionWrite,
}

/// `Dl_info`.
#[repr(C)]
#[derive(Default)]
struct Place {
    file_name: usize,
    file_base: usize,
    symbol: [usize; 2],
}

/// `Elf64_Sym`.
#[repr(C)]
struct Symbol {
    _name_and_value: [u64; 2],
    size: usize,
}

unsafe extern "C" {
    fn dladdr1(address: *const c_void, place: *mut Place, symbol: *mut *const Symbol, flags: c_int) -> c_int;
}

struct Installed {
    socket: RegionOps,
    router: Mutex<Router>,
}

static INSTALLED: OnceLock<Installed> = OnceLock::new();

/// The `VFIODevice` of each HFI that has been accessed.
static DEVICES: [AtomicPtr<c_void>; 256] = [const { AtomicPtr::new(ptr::null_mut()) }; 256];

pub(super) fn device_of(hfi: u8) -> Option<Opaque> {
    Some(DEVICES[usize::from(hfi)].load(Ordering::Relaxed)).filter(|device| !device.is_null())
}

/// Gives all accesses to `router` from now on.
pub(crate) fn route_accesses(router: Router) -> Result<(), String> {
    let ops = find_region_ops()?;
    // SAFETY: the entries are functions, and QEMU has no device yet that could be calling them.
    let socket = unsafe { ops.replace(RegionOps { read: region_read, write: region_write }) };
    let installed = Installed { socket, router: Mutex::new(router) };
    INSTALLED.set(installed).map_err(|_| "the plugin is given twice".to_owned())
}

fn find_region_ops() -> Result<*mut RegionOps, String> {
    let table = address_of(TABLE)?;
    let (qemu, bytes) = look_up(table).ok_or(format!("{TABLE:?} is in no loaded file"))?;
    let unexpected = || format!("{TABLE:?} does not end with two of QEMU's functions");
    let start = bytes.checked_sub(size_of::<RegionOps>()).ok_or_else(unexpected)?;
    let ops = table.wrapping_byte_add(start);
    // SAFETY: these bytes lie within the table.
    let entries = unsafe { ops.cast::<[*mut c_void; 2]>().read() };
    let is_qemus = |entry| look_up(entry).is_some_and(|(file, _)| file == qemu);
    if entries.into_iter().all(is_qemus) { Ok(ops.cast()) } else { Err(unexpected()) }
}

/// The start of the loaded file that holds `address`, and the size of the exported symbol there, or else 0.
fn look_up(address: *mut c_void) -> Option<(usize, usize)> {
    let (mut place, mut symbol) = (Place::default(), ptr::null());
    // SAFETY: the address is only compared, and the results have the types that this flag asks for.
    let is_found = unsafe { dladdr1(address, &raw mut place, &raw mut symbol, RTLD_DL_SYMENT) } != 0;
    // SAFETY: the entry is null, or lies in the symbol table of a loaded file.
    is_found.then(|| (place.file_base, unsafe { symbol.as_ref() }.map_or(0, |symbol| symbol.size)))
}

/// A `VFIODevice` that QEMU has just passed to the plugin.
struct VfioDevice(*mut c_void, &'static Installed);

impl Device for VfioDevice {
    fn identity(&self) -> usize {
        self.0.addr()
    }

    fn read_over_socket(&self, region: u8) -> Option<[u8; 8]> {
        let mut word = [0; 8];
        // SAFETY: the device is in use by the caller, and the buffer has the size that is given.
        (unsafe { (self.1.socket.read)(self.0, region, 0, 8, word.as_mut_ptr()) } == 8).then_some(word)
    }

    fn stand_for(&self, hfi: u8) {
        DEVICES[usize::from(hfi)].store(self.0, Ordering::Relaxed);
        // Not before the driver's first access, as a saved guest must find the port as it was.
        root_port::offer_l1(self.0);
    }
}

/// The result for QEMU, or `None` if the access is left to the socket.
fn route(device: *mut c_void, region: u8, offset: i64, bytes: u32, operation: Operation) -> Option<c_int> {
    let installed = INSTALLED.wait();
    let mut router = installed.router.lock().unwrap_or_else(PoisonError::into_inner);
    match router.route(&VfioDevice(device, installed), region, offset, operation) {
        Routed::Done => Some(bytes as c_int),
        Routed::Failed => Some(-EIO),
        Routed::Socket => None,
    }
}

unsafe extern "C" fn region_read(
    device: *mut c_void,
    region: u8,
    offset: i64,
    bytes: u32,
    data: *mut u8,
) -> c_int {
    // SAFETY: QEMU passes a buffer of that size, which it may have left uninitialised.
    let into = unsafe {
        data.write_bytes(0, bytes as usize);
        slice::from_raw_parts_mut(data, bytes as usize)
    };
    route(device, region, offset, bytes, Operation::Read(into))
        // SAFETY: these are the arguments that QEMU meant for that function.
        .unwrap_or_else(|| unsafe { (INSTALLED.wait().socket.read)(device, region, offset, bytes, data) })
}

unsafe extern "C" fn region_write(
    device: *mut c_void,
    region: u8,
    offset: i64,
    bytes: u32,
    data: *mut u8,
    _is_posted: bool,
) -> c_int {
    // SAFETY: QEMU passes so many bytes.
    let written = unsafe { slice::from_raw_parts(data, bytes as usize) };
    route(device, region, offset, bytes, Operation::Write(written))
        // SAFETY: as for a read. The write is not posted, or a later access through the ring could pass it.
        .unwrap_or_else(|| unsafe {
            (INSTALLED.wait().socket.write)(device, region, offset, bytes, data, false)
        })
}
