//! Whole packets, and how full the queues are that they pass.

use hfi1_csr::reg::{RCV_HDR_HEAD, RCV_HDR_TAIL, SEND_DMA_HEAD, SEND_DMA_LEN_GEN, SEND_DMA_TAIL};
use hfi1_csr::{Engine, RcvContext, RegisterFile, Sender};
use hfi1_wire::{Packet, Rhf, Serial};

use crate::DropReason;

/// A packet whose first flit leaves an HFI.
#[derive(Clone, Copy, Debug)]
pub struct Sent<'a> {
    /// The packet's serial number, which counts the packets of all HFIs from 1.
    pub serial: Serial,
    /// The context or engine that sent the packet.
    pub sender: Sender,
    /// The packet's PBC and bytes.
    pub packet: &'a Packet,
}

/// A packet that has reached an HFI and been dealt with.
#[derive(Clone, Copy, Debug)]
pub struct Received<'a> {
    /// The packet's serial number. The built-in manager's packets have none.
    pub serial: Option<Serial>,
    /// Whether the packet was delivered or dropped.
    pub fate: Fate,
    /// The packet's PBC and bytes.
    pub packet: &'a Packet,
}

/// What became of a packet that arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The header is in the context's queue, with this RHF.
    Posted(RcvContext, Rhf),
    /// The payload is in memory and the header was suppressed, so software never sees this RHF.
    Suppressed(RcvContext, Rhf),
    /// The packet was dropped.
    Dropped(DropReason),
}

impl Fate {
    /// The context and flags of a packet that was not dropped.
    pub fn delivery(self) -> Option<(RcvContext, Rhf)> {
        match self {
            Self::Posted(context, rhf) | Self::Suppressed(context, rhf) => Some((context, rhf)),
            Self::Dropped(_) => None,
        }
    }
}

/// How full a ring is, in its own unit: blocks, descriptors or entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// The units in use.
    pub used: usize,
    /// The ring's capacity.
    pub size: usize,
}

impl Level {
    /// The level of a ring that is filled at `tail` and emptied at `head`. Either may be out of range.
    pub fn of_ring(head: usize, tail: usize, size: usize) -> Self {
        let used = if size == 0 { 0 } else { (tail % size + size - head % size) % size };
        Self { used, size }
    }

    /// The level of an engine's descriptor ring.
    pub fn of_engine(regs: &RegisterFile, engine: Engine) -> Self {
        let [head, tail] = [SEND_DMA_HEAD, SEND_DMA_TAIL].map(|register| regs.get(register, engine) as usize);
        Self::of_ring(head, tail, regs.get(SEND_DMA_LEN_GEN, engine).slots())
    }

    /// The level of a context's header queue.
    pub fn of_header_queue(regs: &RegisterFile, context: RcvContext) -> Self {
        let entry = regs.header_entry_dwords(context).max(1);
        let head = regs.get(RCV_HDR_HEAD, context).dwords() / entry;
        let tail = regs.get(RCV_HDR_TAIL, context) as usize / entry;
        Self::of_ring(head, tail, regs.header_entries(context))
    }

    /// The units that are free.
    pub fn free(self) -> usize {
        self.size.saturating_sub(self.used)
    }
}
