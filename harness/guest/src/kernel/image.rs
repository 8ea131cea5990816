//! Decompressing a kernel once on the host, and not at every boot on an emulated CPU.

use std::fs;

use super::{Kernel, config};
use crate::error::{Error, IoContext, Result};
use crate::files;

/// Offsets into a bzImage, from the x86 boot protocol.
const SETUP_SECTS: usize = 0x1f1;
const PAYLOAD_OFFSET: usize = 0x248;
const PAYLOAD_LENGTH: usize = 0x24c;
const SECTOR_BYTES: usize = 512;
/// Kbuild appends the uncompressed size.
const TRAILER_BYTES: usize = 4;

impl Kernel {
    /// Replaces the bzImage by the ELF file inside it, if QEMU can start that through its PVH entry.
    pub(super) fn decompress_image(&self) -> Result<()> {
        let config = files::read_text(self.config())?;
        let is_set = |option| config::value(&config, option) == Some("y");
        if !(is_set("CONFIG_PVH") && is_set("CONFIG_KERNEL_ZSTD")) {
            return Ok(());
        }
        let image = fs::read(self.image()).on_file("read", self.image())?;
        let payload = payload(&image).ok_or(Error::KernelPackage("a whole bzImage"))?;
        files::write(self.image(), zstd::decode_all(payload).on_file("unpack", self.image())?)
    }
}

fn payload(image: &[u8]) -> Option<&[u8]> {
    let field = |offset| Some(u32::from_le_bytes(*image.get(offset..)?.first_chunk()?) as usize);
    let start = (1 + usize::from(*image.get(SETUP_SECTS)?)) * SECTOR_BYTES + field(PAYLOAD_OFFSET)?;
    image.get(start..)?.get(..field(PAYLOAD_LENGTH)?.checked_sub(TRAILER_BYTES)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bz_image(elf: &[u8]) -> Vec<u8> {
        let (mut image, packed) = (vec![0; 3 * 512 + 7], zstd::encode_all(elf, 0).unwrap());
        (image[0x1f1], image[0x248], image[0x24c]) = (2, 7, packed.len() as u8 + 4);
        [&image, &packed, &b"sizethe decompressor"[..]].concat()
    }

    fn decompressed(config: &str, image: &[u8]) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir().unwrap();
        let kernel = Kernel(folder.path().to_owned());
        files::write(kernel.config(), config)?;
        files::write(kernel.image(), image)?;
        kernel.decompress_image().map(|()| fs::read(kernel.image()).unwrap())
    }

    #[test]
    fn only_a_kernel_with_a_pvh_entry_is_decompressed() {
        let (image, both) = (bz_image(b"ELF"), "CONFIG_KERNEL_ZSTD=y\nCONFIG_PVH=y\n");
        assert_eq!(decompressed(both, &image).unwrap(), b"ELF");
        assert_eq!(decompressed("CONFIG_KERNEL_ZSTD=y\n# CONFIG_PVH is not set\n", &image).unwrap(), image);
        assert_eq!(decompressed("CONFIG_KERNEL_XZ=y\nCONFIG_PVH=y\n", &image).unwrap(), image);
        assert!(matches!(decompressed(both, &image[..1545]), Err(Error::KernelPackage(_))));
    }
}
