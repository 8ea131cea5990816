//! A function that is bound to vfio-pci. This has run against the twin in a guest, and not yet against a card.
#![expect(unsafe_code, reason = "giving memory to a device, and borrowing the device's descriptor")]

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use hfi1_lab::{BackendError, Error, Firmware, MEMORY_BASE};
use hfi1_model::BAR_BYTES;
use vfio_bindings::bindings::vfio::VFIO_PCI_BAR0_REGION_INDEX;
use vfio_ioctls::{VfioContainer, VfioDevice};
use vm_memory::{
    Bytes, FileOffset, GuestAddress, GuestMemoryBackend, GuestMemoryMmap, MmapRegion, VolatileMemory,
};
use vmm_sys_util::eventfd::EventFd;

use super::function::Function;
use super::memory::Memory;

const PAGE_BYTES: usize = 4096;

struct Pci {
    /// BAR 0. It is mapped, because older kernels split a 64-bit write to the file into two halves.
    bar: MmapRegion,
    file: File,
    device: VfioDevice,
    container: Arc<VfioContainer>,
    /// The bytes of the memory that the IOMMU maps. Each page of them is pinned.
    mapped_bytes: usize,
    /// The DMA memory. It is the last field, so that it is dropped after the device.
    memory: GuestMemoryMmap,
}

pub(super) fn open(address: &str, memory: &Memory, vectors: &[EventFd]) -> io::Result<Box<dyn Function>> {
    let folder = Path::new("/sys/bus/pci/devices").join(address);
    let attribute = |name| fs::read_to_string(folder.join(name));
    // Opening a function resets it, so make sure of what it is first.
    if attribute("vendor")?.trim() != "0x8086" || !matches!(attribute("device")?.trim(), "0x24f0" | "0x24f1")
    {
        return Err(io::Error::other("it is no Omni-Path HFI"));
    }
    if !folder.join("driver").read_link().is_ok_and(|driver| driver.ends_with("vfio-pci")) {
        return Err(io::Error::other("it is not bound to vfio-pci"));
    }

    let container = Arc::new(VfioContainer::new(None).map_err(io::Error::other)?);
    let device = VfioDevice::new(&folder, container.clone(), false).map_err(io::Error::other)?;
    device.enable_msix(vectors.iter().collect()).map_err(io::Error::other)?;

    // SAFETY: `device` keeps its descriptor open during this statement.
    let file = File::from(unsafe { BorrowedFd::borrow_raw(device.as_raw_fd()) }.try_clone_to_owned()?);
    let place = FileOffset::new(file.try_clone()?, device.get_region_offset(VFIO_PCI_BAR0_REGION_INDEX));
    let bar = MmapRegion::from_file(place, BAR_BYTES as usize).map_err(io::Error::other)?;
    Ok(Box::new(Pci { bar, file, device, container, mapped_bytes: 0, memory: memory.mapping.clone() }))
}

impl Function for Pci {
    fn read(&mut self, region: u32, offset: u64, into: &mut [u8]) -> io::Result<()> {
        if region != VFIO_PCI_BAR0_REGION_INDEX {
            return self.file.read_exact_at(into, self.device.get_region_offset(region) + offset);
        }
        // Eight aligned bytes are one volatile access.
        self.bar.as_volatile_slice().read_slice(into, offset as usize).map_err(io::Error::other)
    }

    fn write(&mut self, region: u32, offset: u64, data: &[u8]) -> io::Result<()> {
        if region != VFIO_PCI_BAR0_REGION_INDEX {
            return self.file.write_all_at(data, self.device.get_region_offset(region) + offset);
        }
        let bar = self.bar.as_volatile_slice();
        let mut quadwords = data.chunks(8).zip((offset as usize..).step_by(8));
        quadwords.try_for_each(|(bytes, at)| bar.write_slice(bytes, at)).map_err(io::Error::other)
    }

    fn reset(&mut self) -> io::Result<()> {
        self.device.reset();
        Ok(())
    }

    fn map_dma(&mut self, bytes: usize) -> io::Result<()> {
        let more = bytes.next_multiple_of(PAGE_BYTES).saturating_sub(self.mapped_bytes);
        if more != 0 {
            let address = (MEMORY_BASE + self.mapped_bytes).0;
            let pages = self.memory.get_slice(GuestAddress(address), more).map_err(io::Error::other)?;
            // SAFETY: these pages are reached only by volatile accesses, and stay mapped until the device is closed.
            unsafe { self.container.vfio_dma_map(address, more, pages.ptr_guard_mut().as_ptr()) }
                .map_err(io::Error::other)?;
            self.mapped_bytes += more;
        }
        Ok(())
    }
}

/// The signed images that Linux loads.
pub(super) fn firmware() -> Result<Firmware, Error> {
    Firmware::new(&read_firmware("hfi1_fabric.fw")?, &read_firmware("hfi1_dc8051.fw")?)
}

/// Prefers `updates`, as the kernel's firmware loader does.
fn read_firmware(name: &str) -> Result<Vec<u8>, BackendError> {
    let path = format!("/lib/firmware/{name}");
    fs::read(format!("/lib/firmware/updates/{name}")).or_else(|_| fs::read(&path)).map_err(|cause| {
        BackendError::new(
            format!("cannot read {path}: {cause}; install it, uncompressed, from linux-firmware"),
            cause,
        )
    })
}
