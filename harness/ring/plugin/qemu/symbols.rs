//! The private functions of QEMU that the virtual clock calls, with the types that QEMU 11.1 gives them.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::OnceLock;

/// A pointer to one of QEMU's structures, whose layout the plugin does not know.
pub(super) type Opaque = *mut c_void;

/// `Notifier` (`include/qemu/notify.h`).
#[repr(C)]
pub(super) struct Notifier {
    notify: extern "C" fn(*mut Notifier, Opaque),
    links: [usize; 2],
}

impl Notifier {
    /// A notifier that stays for good, as QEMU keeps it in a list.
    pub(super) fn leak(notify: extern "C" fn(*mut Self, Opaque)) -> *mut Self {
        Box::leak(Box::new(Self { notify, links: [0; 2] }))
    }
}

/// `QEMUClockType`.
#[repr(C)]
pub(super) enum ClockType {
    Realtime = 0,
    Virtual = 1,
}

unsafe extern "C" {
    fn dlsym(library: Opaque, name: *const c_char) -> Opaque;
}

/// The address of what QEMU exports as `name`.
pub(super) fn address_of(name: &CStr) -> Result<Opaque, String> {
    // SAFETY: the name ends with a NUL, and a null handle is RTLD_DEFAULT.
    let address = unsafe { dlsym(ptr::null_mut(), name.as_ptr()) };
    if address.is_null() { Err(format!("QEMU does not export {name:?}")) } else { Ok(address) }
}

macro_rules! functions {
    ($(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub(super) struct Functions {
            $(pub(super) $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Functions {
            fn look_up() -> Result<Self, String> {
                Ok(Self {$($name: {
                    let name = CStr::from_bytes_until_nul(concat!(stringify!($name), "\0").as_bytes());
                    let address = address_of(name.unwrap_or_default())?;
                    // SAFETY: the symbol is a function of this type.
                    unsafe { std::mem::transmute::<Opaque, unsafe extern "C" fn($($argument),*) $(-> $result)?>(address) }
                },)*})
            }
        }
    };
}

functions! {
    fn bql_lock_impl(*const c_char, c_int);
    fn bql_unlock();
    fn runstate_is_running() -> bool;
    fn qemu_add_machine_init_done_notifier(*mut Notifier);
    fn qemu_add_vm_change_state_handler(extern "C" fn(Opaque, bool, c_int), Opaque) -> Opaque;
    fn main_loop_poll_add_notifier(*mut Notifier);

    fn cpus_get_accel() -> *mut usize;
    fn cpus_get_elapsed_ticks() -> i64;
    fn icount_get() -> i64;
    fn icount_get_raw() -> i64;
    fn qemu_clock_get_ns(ClockType) -> i64;
    fn qemu_clock_deadline_ns_all(ClockType, c_int) -> i64;
    fn qemu_clock_run_timers(ClockType) -> bool;
    fn qemu_clock_enable(ClockType, bool);

    fn qemu_get_cpu(c_int) -> Opaque;
    fn async_run_on_cpu(Opaque, extern "C" fn(Opaque, Opaque), Opaque);
    fn cpu_thread_is_idle(Opaque) -> bool;
    fn qemu_process_cpu_events(Opaque);
    fn icount_prepare_for_run(Opaque, i64);
    fn tcg_cpu_exec(Opaque) -> c_int;
    fn icount_process_data(Opaque);
    fn cpu_exit(Opaque);
    fn cpu_handle_guest_debug(Opaque);

    fn vfio_pci_from_vfio_device(Opaque) -> Opaque;
    fn msix_notify(Opaque, c_uint);

    fn object_get_root() -> Opaque;
    fn object_child_foreach_recursive(Opaque, extern "C" fn(Opaque, Opaque) -> c_int, Opaque) -> c_int;
    fn object_dynamic_cast(Opaque, *const c_char) -> Opaque;
    fn virtio_get_num_queues(Opaque) -> c_int;
    fn virtio_queue_get_last_avail_idx(Opaque, c_int) -> c_uint;
    fn virtio_queue_get_used_addr(Opaque, c_int) -> u64;
    fn address_space_read_full(Opaque, u64, u64, *mut u8, u64) -> u32;
    fn thread_pool_submit_aio(extern "C" fn(Opaque) -> c_int, Opaque, Opaque, Opaque) -> Opaque;
}

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

/// Finds all the functions, or names one that is missing.
pub(super) fn load() -> Result<&'static Functions, String> {
    let functions = Functions::look_up().map_err(|reason| refusal(&reason))?;
    Ok(FUNCTIONS.get_or_init(|| functions))
}

/// The functions, once [`load`] has found them.
pub(super) fn qemu() -> &'static Functions {
    FUNCTIONS.wait()
}

/// Does `work` without QEMU's big lock, which the caller holds.
pub(super) fn without_big_lock<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the caller holds the lock.
    unsafe { (qemu().bql_unlock)() };
    let result = work();
    // SAFETY: the arguments only name the place, for QEMU's own profiler.
    unsafe { (qemu().bql_lock_impl)(c"hfi1-ring".as_ptr(), 0) };
    result
}

/// Ends QEMU, which has turned out to differ from what the plugin assumes.
pub(super) fn give_up(reason: &str) -> ! {
    eprintln!("{}", refusal(reason));
    std::process::exit(1)
}

pub(super) fn refusal(reason: &str) -> String {
    format!("{reason}, so it cannot have the virtual clock; use QEMU 11.1, or leave out --clock virtual")
}
