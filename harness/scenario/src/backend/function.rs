//! What the two ways of reaching a PCI function have in common.

use std::io;

/// A PCI function with its vectors bound. Regions have VFIO's numbers.
pub(super) trait Function {
    fn read(&mut self, region: u32, offset: u64, into: &mut [u8]) -> io::Result<()>;

    fn write(&mut self, region: u32, offset: u64, data: &[u8]) -> io::Result<()>;

    fn reset(&mut self) -> io::Result<()>;

    /// Maps at least the first `bytes` of the function's memory for DMA.
    fn map_dma(&mut self, bytes: usize) -> io::Result<()>;
}
