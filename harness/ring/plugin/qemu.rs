//! All that the plugin assumes of QEMU. `run` tests these assumptions before a guest depends on them.
//!
//! 1. QEMU exports `vfio_user_device_io_ops_sock` (`hw/vfio-user/device.c`), as any build with modules does.
//! 2. That table is writable, and ends with `region_read` and `region_write`, whose types are as below
//!    (`struct VFIODeviceIOOps` in `include/hw/vfio/vfio-device.h`).
//! 3. QEMU loads plugins before it creates devices, and makes each access to a BAR through that table.
//!
//! Nothing of the plugin API is used, so the plugin claims whichever version of it QEMU wants.
#![expect(unsafe_code, reason = "the plugin replaces two of QEMU's functions")]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::os::fd::FromRawFd;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{ptr, slice};

use crate::layout::VARIABLE;
use crate::producer::Producer;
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
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dladdr1(address: *const c_void, place: *mut Place, symbol: *mut *const Symbol, flags: c_int) -> c_int;
}

struct Installed {
    socket: RegionOps,
    router: Mutex<Router>,
}

static INSTALLED: OnceLock<Installed> = OnceLock::new();

/// QEMU reads this after it has loaded the library, and before it calls [`qemu_plugin_install`].
#[unsafe(export_name = "qemu_plugin_version")]
static API_VERSION: AtomicI32 = AtomicI32::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = claim_version;

extern "C" fn claim_version() {
    API_VERSION.store(settings().map_or(0, |[_, _, version]| version), Ordering::Relaxed);
}

fn settings() -> Option<[c_int; 3]> {
    let text = std::env::var(VARIABLE).ok()?;
    text.split(',').map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// QEMU's entry. Its arguments depend on the version, and are not needed. A failure ends QEMU.
#[unsafe(no_mangle)]
extern "C" fn qemu_plugin_install() -> c_int {
    install().inspect_err(|reason| eprintln!("{reason}")).is_err().into()
}

fn install() -> Result<(), String> {
    let [memory, doorbell, _] = settings().ok_or(format!("{VARIABLE} is not set"))?;
    // SAFETY: QEMU has inherited the two descriptors for the plugin alone.
    let [memory, doorbell] = [memory, doorbell].map(|number| unsafe { File::from_raw_fd(number) });
    let producer =
        Producer::new(&memory, doorbell).map_err(|error| format!("the ring cannot be mapped: {error}"))?;
    let ops = find_region_ops()?;
    // SAFETY: the entries are functions, and QEMU has no device yet that could be calling them.
    let socket = unsafe { ops.replace(RegionOps { read: region_read, write: region_write }) };
    let installed = Installed { socket, router: Mutex::new(Router::new(producer)) };
    INSTALLED.set(installed).map_err(|_| "the plugin is given twice".to_owned())
}

fn find_region_ops() -> Result<*mut RegionOps, String> {
    // SAFETY: the name ends with a NUL, and a null handle is RTLD_DEFAULT.
    let table = unsafe { dlsym(ptr::null_mut(), TABLE.as_ptr()) };
    let (qemu, bytes) = look_up(table).ok_or(format!("QEMU does not export {TABLE:?}"))?;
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
