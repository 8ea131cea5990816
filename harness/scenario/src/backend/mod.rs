//! The back ends that a script runs on: the model in process, vfio-user sockets, or functions bound to vfio-pci.

mod function;
mod memory;
mod pci;
mod remote;
mod socket;

use hfi1_lab::{Backend, Error, Firmware};
use hfi1_model::lab::Hosts;
use hfi1_model::{BusAddr, HfiId, Simulation, Time, Vector};

pub use self::remote::Attachment;
pub(crate) use self::remote::Remote;
use crate::limits::Stop;

pub(crate) enum Devices {
    Model(Box<Simulation<Hosts>>),
    Remote(Remote),
}

/// Either kind of back end, held to the script's limits.
pub(crate) struct LimitedBackend {
    pub(crate) devices: Devices,
    pub(crate) stop: Stop,
    pub(crate) memory_limit: usize,
}

impl LimitedBackend {
    pub(crate) fn simulation(&self) -> Option<&Simulation<Hosts>> {
        match &self.devices {
            Devices::Model(simulation) => Some(simulation),
            Devices::Remote(_) => None,
        }
    }

    fn inner(&self) -> &dyn Backend {
        match &self.devices {
            Devices::Model(simulation) => &**simulation,
            Devices::Remote(remote) => remote,
        }
    }

    fn inner_mut(&mut self) -> &mut dyn Backend {
        match &mut self.devices {
            Devices::Model(simulation) => &mut **simulation,
            Devices::Remote(remote) => remote,
        }
    }
}

impl Backend for LimitedBackend {
    fn hfi_count(&self) -> usize {
        self.inner().hfi_count()
    }

    fn read_bar(&mut self, hfi: HfiId, offset: u64) -> u64 {
        self.inner_mut().read_bar(hfi, offset)
    }

    fn write_bar(&mut self, hfi: HfiId, offset: u64, data: &[u8]) {
        self.inner_mut().write_bar(hfi, offset, data);
    }

    fn write_registers(&mut self, hfi: HfiId, offset: u64, values: &[u64]) {
        self.inner_mut().write_registers(hfi, offset, values);
    }

    fn read_config(&mut self, hfi: HfiId, offset: u64, into: &mut [u8]) {
        self.inner_mut().read_config(hfi, offset, into);
    }

    fn write_config(&mut self, hfi: HfiId, offset: u64, data: &[u8]) {
        self.inner_mut().write_config(hfi, offset, data);
    }

    fn reset(&mut self, hfi: HfiId) {
        self.inner_mut().reset(hfi);
    }

    fn grow_memory(&mut self, hfi: HfiId, bytes: usize) -> Result<(), Error> {
        if bytes > self.memory_limit {
            return Err(Error::Exhausted(hfi, "memory for buffers within --memory-limit"));
        }
        self.inner_mut().grow_memory(hfi, bytes)
    }

    fn load(&self, hfi: HfiId, address: BusAddr, into: &mut [u8]) {
        self.inner().load(hfi, address, into);
    }

    fn store(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) {
        self.inner_mut().store(hfi, address, data);
    }

    fn messages(&mut self, hfi: HfiId, vector: Vector) -> u64 {
        self.inner_mut().messages(hfi, vector)
    }

    fn time(&self) -> Time {
        self.inner().time()
    }

    fn pause(&mut self, limit: Time) -> bool {
        self.stop.get().is_none() && self.inner_mut().pause(limit)
    }

    fn firmware(&self) -> Result<Firmware, Error> {
        self.inner().firmware()
    }

    fn check(&self) -> Result<(), Error> {
        self.inner().check()
    }
}
