//! A small driver on top of a [`Simulation`], for experiments without a guest. Scenario scripts use the same one.
//!
//! Run out of credits, then recover:
//!
//! ```
//! use hfi1_model::lab::{self, Error, Header, PioOptions, ReceiveOptions};
//! use hfi1_model::{Setup, Span};
//!
//! let mut lab = lab::start(Setup::new(2))?;
//! let here = lab.hfi(0)?;
//! let there = lab.hfi(1)?;
//! let mut sender = lab.open_pio(here, PioOptions::default().credits(4))?;
//! let mut receiver = lab.open_receiver(there, ReceiveOptions::default())?;
//!
//! let header = Header::ud(here, &receiver);
//! for psn in 0..4 {
//!     sender.send(&mut lab, &header.psn(psn), b"hello")?;
//! }
//! assert!(matches!(sender.send(&mut lab, &header, b"hello"), Err(Error::Full { .. })));
//!
//! lab.wait(Span::micros(10));
//! assert_eq!(sender.credits(&lab), 4);
//! let first = receiver.poll(&lab).expect("a packet");
//! assert_eq!(first.payload().to_vec(&lab), b"hello");
//! assert_eq!(lab.backend().counters(there).rx_packets, 4);
//! # Ok::<(), Error>(())
//! ```

pub use hfi1_csr::Source;
/// For the harness. Not part of the stable interface, unlike [`register_named`].
#[doc(hidden)]
pub use hfi1_csr::reg;
/// For the harness, which also drives sockets and cards. Not part of the stable interface.
#[doc(hidden)]
pub use hfi1_lab::Backend;
use hfi1_lab::MEMORY_BASE;
pub use hfi1_lab::{
    Ahg, BackendError, Buffer, Driver, Error, FlowState, Header, HeaderBits, HeaderBytes, Interrupt, MTU,
    PioContext, PioOptions, ReceiveOptions, Received, Receiver, RsmRule, SdmaEngine, SdmaOptions, Tid,
    register_named,
};
pub use hfi1_wire::ReceiveType;

use crate::{
    BusAddr, Fabric, HfiId, Host, Input, Instance, Setup, Simulation, Space, Time, Unreachable, Vector,
};

/// The driver with the model in process. [`Driver::backend`] is the simulation.
pub type Lab = Driver<Simulation<Hosts>>;

/// The limit on one HFI's DMA memory, in bytes.
const MEMORY_LIMIT: usize = 4 << 30;

/// Builds a simulation and brings its ports to Active.
pub fn start(setup: Setup) -> Result<Lab, Error> {
    Driver::new(simulation(setup)?)
}

/// A simulation for [`Driver::new`], so that it can be traced from the start. A switch loses its manager, which the
/// driver would not answer.
pub fn simulation(mut setup: Setup) -> Result<Simulation<Hosts>, Error> {
    if setup.fabric == Fabric::ManagedSwitch {
        setup.fabric = Fabric::UnmanagedSwitch;
    }
    let hosts = Hosts::new(setup.hfis);
    Simulation::new(setup, hosts).map_err(|error| BackendError::new(error.to_string(), error).into())
}

/// The lab's [`Host`]: for each HFI, the memory that the driver has allocated and its interrupt counts.
pub struct Hosts(Vec<Computer>);

struct Computer {
    memory: Vec<u8>,
    messages: [u64; Vector::COUNT],
}

/// Where `bytes` at `address` would lie in a computer's memory.
#[inline]
fn range(address: BusAddr, bytes: usize) -> std::ops::Range<usize> {
    let start = address.0.wrapping_sub(MEMORY_BASE.0) as usize;
    start..start.saturating_add(bytes)
}

impl Hosts {
    /// The hosts of so many HFIs, up to the most that a simulation can have. Not part of the stable interface.
    #[doc(hidden)]
    pub fn new(hfis: usize) -> Self {
        let computer = |_| Computer { memory: Vec::new(), messages: [0; _] };
        Self(HfiId::all().take(hfis).map(computer).collect())
    }

    /// For `hfi1-sim bench`: the bytes of two buffers of different HFIs. Not part of the stable interface.
    #[doc(hidden)]
    pub fn both(&mut self, [first, second]: [Buffer; 2]) -> Option<[&mut [u8]; 2]> {
        let [one, other] =
            self.0.get_disjoint_mut([first, second].map(|buffer| buffer.hfi().index())).ok()?;
        let [first, second] = [first, second].map(|buffer| range(buffer.address(), buffer.bytes()));
        Some([one.memory.get_mut(first)?, other.memory.get_mut(second)?])
    }
}

impl Host for Hosts {
    #[inline]
    fn read(&mut self, hfi: HfiId, address: BusAddr, into: &mut [u8]) -> Result<(), Unreachable> {
        into.copy_from_slice(self.0[hfi.index()].memory.get(range(address, into.len())).ok_or(Unreachable)?);
        Ok(())
    }

    #[inline]
    fn write(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) -> Result<(), Unreachable> {
        self.0[hfi.index()]
            .memory
            .get_mut(range(address, data.len()))
            .ok_or(Unreachable)?
            .copy_from_slice(data);
        Ok(())
    }

    /// The first lines of each page start the TLB's walk and the CPU's own prefetcher. More would hold the model up.
    #[cfg(target_arch = "x86_64")]
    fn prefetch(&mut self, hfi: HfiId, address: BusAddr, bytes: usize) {
        let memory = self.0[hfi.index()].memory.get(range(address, bytes)).unwrap_or_default();
        for page in memory.chunks(4096) {
            page.iter().step_by(64).take(4).for_each(safe_arch::prefetch_t0);
        }
    }

    fn interrupt(&mut self, hfi: HfiId, vector: Vector) {
        self.0[hfi.index()].messages[vector.index()] += 1;
    }
}

impl Simulation<Hosts> {
    /// Applies `input` now. As on PCI, an access outside the function is ignored.
    #[inline]
    fn access(&mut self, hfi: HfiId, input: Input) {
        self.apply(Time::ZERO, hfi, input).ok();
    }
}

impl Backend for Simulation<Hosts> {
    fn hfi_count(&self) -> usize {
        self.host().0.len()
    }

    #[inline]
    fn read_bar(&mut self, hfi: HfiId, offset: u64) -> u64 {
        let mut value = [0xff; 8];
        self.access(hfi, Input::Read { space: Space::Bar, offset, into: &mut value });
        u64::from_le_bytes(value)
    }

    #[inline]
    fn write_bar(&mut self, hfi: HfiId, offset: u64, data: &[u8]) {
        self.access(hfi, Input::Write { space: Space::Bar, offset, data });
    }

    fn read_config(&mut self, hfi: HfiId, offset: u64, into: &mut [u8]) {
        into.fill(0xff);
        self.access(hfi, Input::Read { space: Space::Config, offset, into });
    }

    fn write_config(&mut self, hfi: HfiId, offset: u64, data: &[u8]) {
        self.access(hfi, Input::Write { space: Space::Config, offset, data });
    }

    fn reset(&mut self, hfi: HfiId) {
        self.access(hfi, Input::Reset);
    }

    fn grow_memory(&mut self, hfi: HfiId, bytes: usize) -> Result<(), Error> {
        let memory = &mut self.host_mut().0[hfi.index()].memory;
        let more = bytes.saturating_sub(memory.len());
        if bytes > MEMORY_LIMIT || memory.try_reserve(more).is_err() {
            return Err(Error::Exhausted(hfi, "memory for buffers"));
        }
        memory.resize(memory.len() + more, 0);
        Ok(())
    }

    #[inline]
    fn load(&self, hfi: HfiId, address: BusAddr, into: &mut [u8]) {
        into.copy_from_slice(&self.host().0[hfi.index()].memory[range(address, into.len())]);
    }

    #[inline]
    fn store(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) {
        self.host_mut().0[hfi.index()].memory[range(address, data.len())].copy_from_slice(data);
    }

    fn messages(&mut self, hfi: HfiId, vector: Vector) -> u64 {
        self.host().0[hfi.index()].messages[vector.index()]
    }

    #[inline]
    fn time(&self) -> Time {
        self.now()
    }

    #[inline]
    fn pause(&mut self, limit: Time) -> bool {
        let stepped = self.step(limit);
        if !stepped {
            self.run_until(limit);
        }
        stepped
    }

    fn sleep_until(&mut self, limit: Time) {
        self.run_until(limit);
    }
}
