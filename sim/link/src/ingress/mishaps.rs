//! What faults do to packets as they come out of the cable.
//!
//! A packet that is held back keeps its link credits, as it would in a switch. So few can be held at once.

use std::fmt::{self, Display};

use hfi1_bus::{Alarm, Bus, Strike, Time, Timer};
use hfi1_fault::{Crc, FaultId, Kind};
use hfi1_trace::{DropReason, LogicalState};
use hfi1_wire::{Extension, Packet};

use super::Ingress;

const KINDS: &[Kind] = &[Kind::Drop, Kind::Corrupt, Kind::Delay, Kind::Reorder, Kind::Duplicate, Kind::Fecn];

struct Held {
    due: Time,
    fault: FaultId,
    /// It follows the next packet on its VL, if that comes before it is due.
    follows_next: bool,
    packet: Packet,
}

/// The packets that are held back, soonest first.
pub(super) struct Detour {
    held: Vec<Held>,
    alarm: Alarm,
}

impl Default for Detour {
    fn default() -> Self {
        Self { held: Vec::new(), alarm: Alarm::new(Timer::HeldPacket) }
    }
}

impl Detour {
    #[inline]
    pub(super) fn is_needed(&self, bus: &Bus) -> bool {
        bus.suffers(KINDS) || !self.held.is_empty()
    }

    fn hold(&mut self, bus: &mut Bus, strike: &Strike, packet: Packet) {
        let (due, follows_next) = (bus.now() + strike.fault.by.into(), strike.fault.kind == Kind::Reorder);
        let place = self.held.partition_point(|held| held.due <= due);
        self.held.insert(place, Held { due, fault: strike.id, follows_next, packet });
        self.alarm.set(&mut bus.clock, self.held[0].due);
    }
}

impl Ingress {
    #[cold]
    pub(super) fn mishandle(&mut self, bus: &mut Bus, state: LogicalState, mut packet: Packet) {
        if strikes(bus, Kind::Drop, &packet).is_some() {
            return self.discard(bus, state, packet, DropReason::Fault);
        }
        if let Some(strike) = strikes(bus, Kind::Corrupt, &packet) {
            corrupt(&mut packet, &strike);
        }
        if strikes(bus, Kind::Fecn, &packet).is_some() {
            packet.mark_fecn();
        }
        let vl = packet.vl();
        if strikes(bus, Kind::Duplicate, &packet).is_some() {
            self.unpaid_blocks[vl.slot()] += packet.credits();
            let copy = bus.pool.filled(packet.pbc(), packet.contents());
            self.take_in(bus, state, copy);
        }
        let follows = |held: &Held| held.follows_next && held.packet.vl() == vl;
        let is_followed = self.detour.held.iter().any(follows);
        let delay = strikes(bus, Kind::Delay, &packet);
        match delay.or_else(|| if is_followed { None } else { strikes(bus, Kind::Reorder, &packet) }) {
            Some(strike) => self.detour.hold(bus, &strike, packet),
            None => {
                self.take_in(bus, state, packet);
                self.let_go(bus, state, follows);
            }
        }
    }

    pub(crate) fn wake_held(&mut self, bus: &mut Bus, state: LogicalState) {
        let now = bus.now();
        self.detour.alarm.rings(&mut bus.clock);
        self.let_go(bus, state, |held| held.due <= now);
    }

    /// Lets go of what one fault holds back, or any.
    #[inline]
    pub(crate) fn release_held(&mut self, bus: &mut Bus, state: LogicalState, fault: Option<FaultId>) {
        if !self.detour.held.is_empty() {
            self.let_go(bus, state, |held| fault.is_none_or(|fault| fault == held.fault));
        }
    }

    fn let_go(&mut self, bus: &mut Bus, state: LogicalState, chosen: impl Fn(&Held) -> bool) {
        let mut all = std::mem::take(&mut self.detour.held);
        all.extract_if(.., |held| chosen(held)).for_each(|held| self.take_in(bus, state, held.packet));
        match all.first() {
            Some(next) => self.detour.alarm.set(&mut bus.clock, next.due),
            None => self.detour.alarm.cancel(),
        }
        self.detour.held = all;
    }
}

fn strikes(bus: &mut Bus, kind: Kind, packet: &Packet) -> Option<Strike> {
    bus.strikes(kind, |fault, _| fault.packets.passes(packet), describe(packet))
}

fn describe(packet: &Packet) -> impl Display {
    fmt::from_fn(|f| {
        write!(f, "{} bytes on {}", packet.wire_bytes(), packet.vl())?;
        let Some(headers) = packet.headers() else { return Ok(()) };
        write!(f, " slid:{}", headers.slid())?;
        let Some(bth) = headers.bth else { return Ok(()) };
        write!(f, " op:{} qpn:{:#08x} psn:{:#010x}", bth.opcode(), bth.qp(), bth.psn())
    })
}

/// Flips a bit of the payload, or of the last byte if there is none. An unknown opcode is taken for KDETH.
fn corrupt(packet: &mut Packet, strike: &Strike) {
    let header_bytes = packet.headers().map_or(0, |headers| {
        let extension = headers.bth.map(|bth| bth.opcode().extension().unwrap_or(Extension::TidRdma));
        headers.rest_offset + extension.map_or(0, Extension::bytes)
    });
    let (contents, dice) = (packet.contents_mut(), strike.dice as usize);
    let first = header_bytes.min(contents.len().saturating_sub(1));
    if let Some(offset) = (dice / 8).checked_rem(contents.len() - first) {
        contents[first + offset] ^= 1 << (dice % 8);
    }
    if strike.fault.crc == Crc::Bad {
        packet.relabel(packet.pbc().with_test_bad_icrc(true));
    }
}
