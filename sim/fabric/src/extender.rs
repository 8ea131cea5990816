//! The buffers at one end of a cable that crosses machines.
//!
//! A port's credits would fill only a microsecond or two of such a cable. So, as on a long-haul link, an extender at each
//! end returns a data VL's credits at once, as long as the far extender has room. The ports keep their own buffers and
//! limits, and a port that stops taking packets still stops its neighbour.

use std::collections::VecDeque;

use hfi1_wire::{CreditLedger, CreditLimits, Packet, Pool, Signal, Vl};

use crate::port::USUAL_VL15_BLOCKS;

/// Stands between a port and its cable. VL15 passes straight through.
pub struct Extender {
    lanes: [Lane; Vl::DATA_LANES],
    /// What the port has been given and has yet to free.
    ledger: CreditLedger,
    limits: CreditLimits,
    to_port: VecDeque<Signal>,
}

#[derive(Default)]
struct Lane {
    /// The blocks of the far extender's buffer for which the port has had its credits back.
    lent: u32,
    /// The blocks that the port has sent beyond those.
    owed: u32,
    /// Packets that have arrived, and for which the port has no room.
    waiting: VecDeque<Packet>,
}

impl Default for Extender {
    fn default() -> Self {
        Self {
            lanes: Default::default(),
            ledger: CreditLedger::default(),
            limits: CreditLimits::isolating(USUAL_VL15_BLOCKS),
            to_port: VecDeque::new(),
        }
    }
}

impl Extender {
    /// The blocks that a data VL may have in the cable and in the far extender, beyond the port's own credits: 1 MiB.
    pub const BUFFER_BLOCKS: u32 = 1 << 14;

    /// Sees a signal that the port sends down the cable.
    pub fn transmit(&mut self, signal: &Signal, pool: &mut Pool) {
        match signal {
            Signal::Packet(packet) if is_extended(packet.vl()) => {
                self.lanes[packet.vl().slot()].owed += packet.credits();
                self.lend(packet.vl());
            }
            Signal::Credits(refund) if is_extended(refund.vl()) => {
                self.ledger.refund(refund.vl(), refund.blocks());
                Vl::data().for_each(|vl| self.admit(vl));
            }
            Signal::Line(_) => self.restart(pool),
            Signal::Packet(_) | Signal::Credits(_) | Signal::Idle(_) => {}
        }
    }

    /// Takes a signal that has come out of the cable.
    pub fn receive(&mut self, signal: Signal, pool: &mut Pool) {
        match signal {
            Signal::Packet(packet) if is_extended(packet.vl()) => {
                let vl = packet.vl();
                self.lanes[vl.slot()].waiting.push_back(packet);
                self.admit(vl);
            }
            Signal::Credits(refund) if is_extended(refund.vl()) => {
                let lane = &mut self.lanes[refund.vl().slot()];
                // One refund never exceeds the buffer, so only a stale one can exceed what is lent.
                lane.lent = lane.lent.saturating_sub(refund.blocks());
                self.lend(refund.vl());
            }
            Signal::Line(_) => {
                self.restart(pool);
                self.to_port.push_back(signal);
            }
            Signal::Packet(_) | Signal::Credits(_) | Signal::Idle(_) => self.to_port.push_back(signal),
        }
    }

    /// The oldest signal for the port.
    pub fn next_for_port(&mut self) -> Option<Signal> {
        self.to_port.pop_front()
    }

    fn lend(&mut self, vl: Vl) {
        let lane = &mut self.lanes[vl.slot()];
        let blocks = lane.owed.min(Self::BUFFER_BLOCKS - lane.lent);
        if blocks != 0 {
            lane.owed -= blocks;
            lane.lent += blocks;
            self.to_port.push_back(Signal::credits(vl, blocks));
        }
    }

    fn admit(&mut self, vl: Vl) {
        let Self { lanes, ledger, limits, to_port } = self;
        let waiting = &mut lanes[vl.slot()].waiting;
        while let Some(packet) = waiting.pop_front_if(|packet| ledger.affords(limits, vl, packet.credits())) {
            ledger.spend(vl, packet.credits());
            to_port.push_back(Signal::Packet(packet));
        }
    }

    /// A link that trains loses what is in its cable, and both ports start afresh with their credits.
    fn restart(&mut self, pool: &mut Pool) {
        self.ledger = CreditLedger::default();
        for lane in &mut self.lanes {
            std::mem::take(lane).waiting.into_iter().for_each(|packet| pool.recycle(packet));
        }
    }
}

fn is_extended(vl: Vl) -> bool {
    vl.slot() < Vl::DATA_LANES
}
