//! A function behind a vfio-user socket.

use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use hfi1_lab::MEMORY_BASE;
use vfio_bindings::bindings::vfio::{
    VFIO_IRQ_SET_ACTION_TRIGGER, VFIO_IRQ_SET_DATA_EVENTFD, VFIO_PCI_MSIX_IRQ_INDEX,
};
use vfio_user::Client;
use vmm_sys_util::eventfd::EventFd;

use crate::function::Function;
use crate::memory::{MEMORY_BYTES, Memory};

pub(crate) fn open(path: &Path, memory: &Memory, vectors: &[EventFd]) -> io::Result<Box<dyn Function>> {
    let connect = || {
        let mut client = Client::new(path)?;
        client.dma_map(0, MEMORY_BASE.0, MEMORY_BYTES as u64, memory.descriptor())?;
        // One descriptor in a message is all that every server must take.
        for (vector, event) in (0..).zip(vectors) {
            let bind = VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD;
            client.set_irqs(VFIO_PCI_MSIX_IRQ_INDEX, bind, vector, 1, &[event.as_raw_fd()])?;
        }
        Ok(client)
    };
    Ok(Box::new(connect().map_err(io::Error::other::<vfio_user::Error>)?))
}

impl Function for Client {
    fn read(&mut self, region: u32, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.region_read(region, offset, into).map_err(io::Error::other)
    }

    fn write(&mut self, region: u32, offset: u64, data: &[u8]) -> io::Result<()> {
        self.region_write(region, offset, data).map_err(io::Error::other)
    }

    fn reset(&mut self) -> io::Result<()> {
        Client::reset(self).map_err(io::Error::other)
    }

    /// The server has had all of it from the start.
    fn expose(&mut self, _: usize) -> io::Result<()> {
        Ok(())
    }
}
