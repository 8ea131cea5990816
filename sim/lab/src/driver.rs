//! The driver's core: bring-up, register access and waiting.

use hfi1_csr::{HfiId, Instance, Location, Register, Value};
use hfi1_time::{Span, Time};

use crate::error::{invalid, require};
use crate::{Backend, Error, Firmware};

const PCI_COMMAND: u64 = 4;
const MEMORY: u16 = 1 << 1;
const BUS_MASTER: u16 = 1 << 2;

/// The longest that any handshake may take. A card polls for its neighbour for seconds.
const HANDSHAKE_TIMEOUT: Span = Span::millis(20_000);

/// The resources allocated on one HFI since its reset.
#[derive(Default)]
pub(crate) struct Claims {
    pub(crate) send_contexts: Vec<usize>,
    pub(crate) engines: Vec<usize>,
    pub(crate) receive_contexts: Vec<usize>,
    pub(crate) send_blocks: usize,
    pub(crate) array_entries: usize,
    pub(crate) rsm_map_entries: usize,
    pub(crate) sources: Vec<hfi1_csr::Source>,
    /// Whether the link has been up since the last freeze.
    pub(crate) was_up: bool,
}

/// The driver of all the HFIs of a back end. Its methods panic if given an HFI that is not one of [`Self::hfis`].
pub struct Driver<B> {
    pub(crate) backend: B,
    pub(crate) firmware: Firmware,
    pub(crate) claims: Vec<Claims>,
    /// The bytes of each HFI's memory that are in use. A reset frees none.
    pub(crate) allocated: Vec<usize>,
}

impl<B: Backend> Driver<B> {
    /// Loads the firmware and brings every port to Active. Time passes.
    pub fn new(backend: B) -> Result<Self, Error> {
        let count = backend.hfi_count();
        let firmware = backend.firmware()?;
        let claims = (0..count).map(|_| Claims::default()).collect();
        let mut driver = Self { backend, firmware, claims, allocated: vec![0; count] };
        driver.hfis().try_for_each(|hfi| driver.initialise(hfi))?;
        driver.link_up()?;
        Ok(driver)
    }

    /// Resets an HFI and sets it up again, except for [`Self::link_up`]. Its contexts and engines must be opened
    /// again. Time passes.
    pub fn reset(&mut self, hfi: HfiId) -> Result<(), Error> {
        self.backend.reset(hfi);
        self.claims[hfi.index()] = Claims::default();
        self.initialise(hfi)
    }

    fn initialise(&mut self, hfi: HfiId) -> Result<(), Error> {
        self.set_bus_master(hfi, true);
        self.initialise_memories(hfi)?;
        self.load_firmware(hfi)?;
        self.fill_tables(hfi);
        self.backend.check()
    }

    /// Allows or forbids DMA, in the PCI command register.
    pub fn set_bus_master(&mut self, hfi: HfiId, allowed: bool) {
        let command = if allowed { MEMORY | BUS_MASTER } else { MEMORY };
        self.write_config(hfi, PCI_COMMAND, &command.to_le_bytes());
    }

    /// Reads the PCI configuration space at `offset`.
    pub fn read_config(&mut self, hfi: HfiId, offset: u64, into: &mut [u8]) {
        self.backend.read_config(hfi, offset, into);
    }

    /// Writes the PCI configuration space at `offset`.
    pub fn write_config(&mut self, hfi: HfiId, offset: u64, data: &[u8]) {
        self.backend.write_config(hfi, offset, data);
    }

    /// The driver's HFIs, in order.
    pub fn hfis(&self) -> impl Iterator<Item = HfiId> + use<B> {
        HfiId::all().take(self.claims.len())
    }

    /// The HFI with this number.
    pub fn hfi(&self, number: usize) -> Result<HfiId, Error> {
        let count = self.claims.len();
        self.hfis()
            .nth(number)
            .ok_or_else(|| invalid("the HFI", number, format_args!("a number below {count}")))
    }

    /// The back end that reaches the HFIs.
    pub fn backend(&self) -> &B {
        &self.backend
    }

    /// The back end, for changes that bypass the driver.
    pub fn backend_mut(&mut self) -> &mut B {
        &mut self.backend
    }

    /// Reads a register.
    ///
    /// For the harness. Not part of the stable interface.
    #[doc(hidden)]
    #[inline]
    pub fn read<I: Instance, V: Value>(&mut self, hfi: HfiId, register: Register<I, V>, instance: I) -> V {
        V::from_raw(self.read_at(hfi, register.at(instance)))
    }

    /// Writes a register.
    ///
    /// For the harness. Not part of the stable interface.
    #[doc(hidden)]
    #[inline]
    pub fn write<I: Instance, V: Value>(
        &mut self,
        hfi: HfiId,
        register: Register<I, V>,
        instance: I,
        value: V,
    ) {
        self.write_at(hfi, register.at(instance), value.raw());
    }

    /// Reads a register that [`register_named`](crate::register_named) found.
    #[inline]
    pub fn read_at(&mut self, hfi: HfiId, location: Location) -> u64 {
        self.backend.read_bar(hfi, location.offset())
    }

    /// Writes a register that [`register_named`](crate::register_named) found.
    #[inline]
    pub fn write_at(&mut self, hfi: HfiId, location: Location, value: u64) {
        self.backend.write_bar(hfi, location.offset(), &value.to_le_bytes());
    }

    /// Writes plain bits to a register that has fields.
    pub(crate) fn write_bits<I: Instance, V: Value>(
        &mut self,
        hfi: HfiId,
        register: Register<I, V>,
        instance: I,
        bits: u64,
    ) {
        self.write_at(hfi, register.at(instance), bits);
    }

    /// The current time.
    #[inline]
    pub fn now(&self) -> Time {
        self.backend.time()
    }

    /// Lets `span` pass.
    #[inline]
    pub fn wait(&mut self, span: Span) {
        self.backend.sleep_until(self.now() + span);
    }

    /// Lets time pass until `probe` finds something, and for `timeout` at most.
    #[inline]
    pub fn wait_for<T>(&mut self, timeout: Span, mut probe: impl FnMut(&mut Self) -> Option<T>) -> Option<T> {
        let limit = self.now() + timeout;
        loop {
            if let Some(found) = probe(self) {
                return Some(found);
            }
            if !self.backend.pause(limit) {
                return probe(self);
            }
        }
    }

    /// Polls until `done` is true. On a timeout, the error names `what` was awaited.
    pub(crate) fn handshake(
        &mut self,
        hfi: HfiId,
        what: &'static str,
        mut done: impl FnMut(&mut Self) -> bool,
    ) -> Result<(), Error> {
        let outcome = self.wait_for(HANDSHAKE_TIMEOUT, |driver| done(driver).then_some(()));
        self.backend.check()?;
        outcome.ok_or(Error::Timeout(hfi, what))
    }
}

/// Allocates the `wanted` context or engine, or else the lowest free one from `first` on.
pub(crate) fn claim<I: Instance>(
    taken: &mut Vec<usize>,
    wanted: Option<usize>,
    first: usize,
    exhausted: Error,
) -> Result<I, Error> {
    let number =
        wanted.or_else(|| (first..I::COUNT).find(|number| !taken.contains(number))).ok_or(exhausted)?;
    let free = number < I::COUNT && !taken.contains(&number);
    require(free, "number", number, format_args!("one below {} that is not open yet", I::COUNT))?;
    taken.push(number);
    Ok(I::wrapping(number))
}
