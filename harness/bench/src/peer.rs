//! The `vfio_user` crate's server, with a device that does nothing.

use std::fs::File;
use std::io;
use std::path::Path;
use std::thread;

use vfio_user::{DmaMapFlags, DmaUnmapFlags, Server, ServerBackend, ServerRegion};

struct Nothing;

impl ServerBackend for Nothing {
    fn region_read(&mut self, _: u32, _: u64, _: &mut [u8]) -> io::Result<()> {
        Ok(())
    }

    fn region_write(&mut self, _: u32, _: u64, _: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn dma_map(&mut self, _: DmaMapFlags, _: u64, _: u64, _: u64, _: Option<File>) -> io::Result<()> {
        Ok(())
    }

    fn dma_unmap(&mut self, _: DmaUnmapFlags, _: u64, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn reset(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn set_irqs(&mut self, _: u32, _: u32, _: u32, _: u32, _: Vec<File>) -> io::Result<()> {
        Ok(())
    }
}

/// Serves one client, on a thread of its own.
pub(crate) fn serve(socket: &Path) -> io::Result<()> {
    let bar = ServerRegion { region_info: Default::default(), sparse_areas: Vec::new(), mmap_fd: None };
    let server = Server::new(socket, false, Vec::new(), vec![bar]).map_err(io::Error::other)?;
    // A failure shows at the client's end.
    thread::spawn(move || server.run(&mut Nothing).is_ok());
    Ok(())
}
