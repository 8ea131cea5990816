//! The compressed kernel image, and the ELF file inside it.

use std::io;

use crate::config::Config;

// Offsets into a bzImage, from the x86 boot protocol.
const SETUP_SECTS: usize = 0x1f1;
const PAYLOAD_OFFSET: usize = 0x248;
const PAYLOAD_LENGTH: usize = 0x24c;

const SECTOR_BYTES: usize = 512;
/// Kbuild appends the uncompressed size to the payload.
const TRAILER_BYTES: usize = 4;

/// A bzImage whose payload is whole.
pub struct BzImage<'a> {
    payload: &'a [u8],
}

impl<'a> BzImage<'a> {
    /// Whether [`Self::decompress`] works for a kernel of this configuration, and gives an ELF file that QEMU can start
    /// through its PVH entry.
    pub fn boots_decompressed(config: &Config) -> bool {
        config.is_set("CONFIG_PVH") && config.is_set("CONFIG_KERNEL_ZSTD")
    }

    /// Returns `None` if the image is cut short.
    pub fn parse(image: &'a [u8]) -> Option<Self> {
        let field = |offset| Some(u32::from_le_bytes(*image.get(offset..)?.first_chunk()?) as usize);
        let start = (1 + usize::from(*image.get(SETUP_SECTS)?)) * SECTOR_BYTES + field(PAYLOAD_OFFSET)?;
        let length = field(PAYLOAD_LENGTH)?.checked_sub(TRAILER_BYTES)?;
        Some(Self { payload: image.get(start..)?.get(..length)? })
    }

    /// The ELF file of a kernel that is compressed with zstd.
    pub fn decompress(&self) -> io::Result<Vec<u8>> {
        zstd::decode_all(self.payload)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_elf_file_is_found_through_the_setup_header() {
        let packed = zstd::encode_all(&b"ELF"[..], 0).unwrap();
        let mut setup = vec![0; 3 * 512 + 7];
        setup[0x1f1] = 2;
        setup[0x248] = 7;
        setup[0x24c] = packed.len() as u8 + 4;
        let image = [&setup, &packed, &b"sizethe decompressor"[..]].concat();
        assert_eq!(BzImage::parse(&image).unwrap().decompress().unwrap(), b"ELF");
        assert!(BzImage::parse(&image[..1545]).is_none());
    }

    #[test]
    fn only_a_zstd_kernel_with_a_pvh_entry_boots_decompressed() {
        let boots = |text: &str| BzImage::boots_decompressed(&Config::new(text.to_owned()));
        assert!(boots("CONFIG_KERNEL_ZSTD=y\nCONFIG_PVH=y\n"));
        assert!(!boots("CONFIG_KERNEL_ZSTD=y\n# CONFIG_PVH is not set\n"));
        assert!(!boots("CONFIG_KERNEL_XZ=y\nCONFIG_PVH=y\n"));
    }
}
