//! The journal, which can record all that enters and leaves a simulation. Not part of the stable interface.

use hfi1_bus::{Host, Unreachable};
use hfi1_csr::{BusAddr, HfiId, Vector};
use hfi1_fault::FaultId;
use hfi1_time::Time;

use crate::{Fault, Input, Space};

/// One thing that crossed the edge of a simulation.
///
/// DMA and interrupt entries have no time. They come before the timed entry that caused them.
#[derive(Debug)]
pub enum Entry<'a> {
    /// The host read these bytes at an offset.
    Read(Time, HfiId, Space, u64, &'a [u8]),
    /// The host wrote these bytes at an offset.
    Write(Time, HfiId, Space, u64, &'a [u8]),
    /// The host reset a card.
    Reset(Time, HfiId),
    /// A fault was set.
    Injected(Time, &'a Fault),
    /// One fault was ended, or all.
    Lifted(Time, Option<FaultId>),
    /// Every event up to this time has run.
    Reached(Time),
    /// A DMA read of so many bytes, with the bytes if it found memory.
    DmaRead(HfiId, BusAddr, usize, Option<&'a [u8]>),
    /// A read by the checker of so many bytes, with the bytes if it found memory.
    Peek(HfiId, BusAddr, usize, Option<&'a [u8]>),
    /// A DMA write, and whether it found memory.
    DmaWrite(HfiId, BusAddr, &'a [u8], Result<(), Unreachable>),
    /// An MSI-X message.
    Interrupt(HfiId, Vector),
}

impl<'a> Entry<'a> {
    /// The entry for an input that has been applied.
    #[inline]
    pub(crate) fn of(time: Time, hfi: HfiId, input: Input<'a>) -> Self {
        match input {
            Input::Read { space, offset, into } => Self::Read(time, hfi, space, offset, into),
            Input::Write { space, offset, data } => Self::Write(time, hfi, space, offset, data),
            Input::Reset => Self::Reset(time, hfi),
        }
    }
}

/// A function that takes the journal's entries in order.
pub type Journal = Box<dyn FnMut(Entry) + Send>;

/// A host whose calls go to the journal, if one is kept.
pub(crate) struct JournaledHost<H> {
    pub(crate) inner: H,
    pub(crate) journal: Option<Journal>,
    /// Whether the journal has calls of the host that no entry with a time has followed yet.
    pub(crate) has_untimed_entries: bool,
}

impl<H> JournaledHost<H> {
    #[inline(always)]
    pub(crate) fn record(&mut self, entry: Entry) {
        if let Some(journal) = &mut self.journal {
            std::hint::cold_path();
            match entry {
                Entry::DmaRead(..) | Entry::DmaWrite(..) | Entry::Interrupt(..) => {
                    self.has_untimed_entries = true
                }
                // The checker must have no effect on the other entries.
                Entry::Peek(..) => {}
                Entry::Read(..)
                | Entry::Write(..)
                | Entry::Reset(..)
                | Entry::Injected(..)
                | Entry::Lifted(..)
                | Entry::Reached(..) => self.has_untimed_entries = false,
            }
            journal(entry);
        }
    }
}

impl<H: Host> JournaledHost<H> {
    /// Apart, so that a write without a journal, of which each packet makes several, saves no registers.
    #[inline(never)]
    fn write_and_record(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) -> Result<(), Unreachable> {
        let outcome = self.inner.write(hfi, address, data);
        self.record(Entry::DmaWrite(hfi, address, data, outcome));
        outcome
    }
}

impl<H: Host> Host for JournaledHost<H> {
    fn read(&mut self, hfi: HfiId, address: BusAddr, into: &mut [u8]) -> Result<(), Unreachable> {
        let outcome = self.inner.read(hfi, address, into);
        self.record(Entry::DmaRead(hfi, address, into.len(), outcome.ok().map(|()| &*into)));
        outcome
    }

    fn peek(&mut self, hfi: HfiId, address: BusAddr, into: &mut [u8]) -> Result<(), Unreachable> {
        let outcome = self.inner.peek(hfi, address, into);
        self.record(Entry::Peek(hfi, address, into.len(), outcome.ok().map(|()| &*into)));
        outcome
    }

    #[inline]
    fn write(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) -> Result<(), Unreachable> {
        if self.journal.is_none() {
            return self.inner.write(hfi, address, data);
        }
        self.write_and_record(hfi, address, data)
    }

    fn prefetch(&mut self, hfi: HfiId, address: BusAddr, bytes: usize) {
        self.inner.prefetch(hfi, address, bytes);
    }

    fn interrupt(&mut self, hfi: HfiId, vector: Vector) {
        self.inner.interrupt(hfi, vector);
        self.record(Entry::Interrupt(hfi, vector));
    }
}
