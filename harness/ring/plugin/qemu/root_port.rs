//! Giving an HFI's root port the link state L1, which a real one has. Without it the driver never enables ASPM.
//!
//! QEMU has no property for this, so the plugin sets the bit in the port's configuration space. It assumes the types of
//! the functions below, and that a `PCIDevice` points to that space near its start, which it checks before it writes.

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::os::unix::fs::FileExt;

use super::symbols::{Opaque, address_of};

const PCI_EXPRESS_CAPABILITY: u8 = 0x10;
/// The byte of the capability that holds the supported link states, and the bit of L1 in it.
const LINK_STATES: (u64, u8) = (0x0d, 1 << 3);
/// How far into a `PCIDevice` the pointer is sought. The structure is several times as large.
const SEARCHED_BYTES: usize = 512;
/// The header identifies the space. A read of the link's status would go on to the HFI, and so back into the plugin.
const HEADER_BYTES: usize = 64;

/// # Safety
/// `F` is the type of the function that QEMU exports as `name`.
unsafe fn function<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: the caller vouches for the type.
    address_of(name).ok().map(|address| unsafe { std::mem::transmute_copy(&address) })
}

/// Does nothing for an HFI on the root bus, or in a QEMU that differs from the assumptions.
pub(super) fn offer_l1(vfio_device: Opaque) -> Option<()> {
    type Parent = unsafe extern "C" fn(Opaque) -> Opaque;
    // SAFETY: the types are those of QEMU 11.1, and the caller is in the middle of an access to the device.
    let (port, capability, header) = unsafe {
        let device = function::<Parent>(c"vfio_pci_from_vfio_device")?(vfio_device);
        let bus = function::<Parent>(c"qdev_get_parent_bus")?(device);
        let port = Some(function::<Parent>(c"pci_bridge_get_device")?(bus)).filter(|port| !port.is_null())?;
        let find = function::<unsafe extern "C" fn(Opaque, u8) -> u8>(c"pci_find_capability")?;
        let read = function::<unsafe extern "C" fn(Opaque, u32, c_int) -> u32>(c"pci_default_read_config")?;
        let header: [u8; HEADER_BYTES] = std::array::from_fn(|offset| read(port, offset as u32, 1) as u8);
        (port, Some(find(port, PCI_EXPRESS_CAPABILITY)).filter(|&offset| offset != 0)?, header)
    };

    // Through this file, a word that is no pointer gives an error and not a crash.
    let memory = File::options().read(true).write(true).open("/proc/self/mem").ok()?;
    let mut words = [[0; 8]; SEARCHED_BYTES / 8];
    memory.read_exact_at(words.as_flattened_mut(), port.addr() as u64).ok()?;
    let space = words.into_iter().map(u64::from_ne_bytes).find(|&address| {
        let mut there = [0; HEADER_BYTES];
        memory.read_exact_at(&mut there, address).is_ok() && there == header
    })?;
    let address = space + u64::from(capability) + LINK_STATES.0;
    let mut states = [0];
    memory.read_exact_at(&mut states, address).ok()?;
    memory.write_all_at(&[states[0] | LINK_STATES.1], address).ok()
}
