//! What faults do to packets as they come out of the cable.
//!
//! A packet that is held back keeps its link credits, as it would in a switch. So few can be held at once.

use std::fmt::{self, Display};
use std::ops::Range;

use hfi1_bus::{Bus, Firing};
use hfi1_csr::reg::RCV_BTH_QP;
use hfi1_fault::{Crc, Effect, FaultId, Kind};
use hfi1_time::{Alarm, LinkTimer, Time, Timer};
use hfi1_trace::DropReason;
use hfi1_wire::LogicalState;
use hfi1_wire::{Extension, Packet};

use crate::cable::Cable;

use super::Ingress;

const KINDS: &[Kind] = &[Kind::Drop, Kind::Corrupt, Kind::Delay, Kind::Reorder, Kind::Duplicate, Kind::Fecn];

struct Held {
    due: Time,
    fault: FaultId,
    /// Whether the packet is released behind the next one on its VL, if that comes before it is due.
    follows_next: bool,
    packet: Packet,
}

/// The packets that are held back, soonest first.
pub(super) struct HeldPackets {
    held: Vec<Held>,
    alarm: Alarm,
}

impl Default for HeldPackets {
    fn default() -> Self {
        Self { held: Vec::new(), alarm: Alarm::new(Timer::Link(LinkTimer::HeldPacket)) }
    }
}

impl HeldPackets {
    #[inline]
    pub(super) fn is_needed(&self, bus: &Bus) -> bool {
        bus.fault_active(KINDS) || !self.held.is_empty()
    }

    fn hold(&mut self, bus: &mut Bus, firing: &Firing, packet: Packet) {
        let (by, follows_next) = match firing.fault.effect {
            Effect::Delay { by, .. } => (by, false),
            Effect::Reorder { by, .. } => (by, true),
            _ => unreachable!("{} holds no packets back", firing.fault.kind()),
        };
        let due = bus.now() + by.into();
        let place = self.held.partition_point(|held| held.due <= due);
        self.held.insert(place, Held { due, fault: firing.id, follows_next, packet });
        self.alarm.set(&mut bus.clock, self.held[0].due);
    }
}

impl Ingress {
    #[cold]
    pub(super) fn apply_faults(
        &mut self,
        bus: &mut Bus,
        cable: &mut Cable,
        state: LogicalState,
        mut packet: Packet,
    ) {
        if try_fire(bus, Kind::Drop, &packet).is_some() {
            return self.discard(bus, cable, state, packet, DropReason::Fault);
        }
        if let Some(firing) = try_fire(bus, Kind::Corrupt, &packet) {
            corrupt(&mut packet, &firing, bus.regs.get(RCV_BTH_QP, ()).prefix());
        }
        if try_fire(bus, Kind::Fecn, &packet).is_some() {
            packet.mark_fecn();
        }
        let vl = packet.vl();
        if try_fire(bus, Kind::Duplicate, &packet).is_some() {
            self.duplicate_blocks[vl.slot()] += packet.credits();
            let copy = bus.pool.copy(&packet);
            self.accept(bus, cable, state, copy);
        }
        let follows = |held: &Held| held.follows_next && held.packet.vl() == vl;
        let is_followed = self.held_back.held.iter().any(follows);
        let delay = try_fire(bus, Kind::Delay, &packet);
        match delay.or_else(|| if is_followed { None } else { try_fire(bus, Kind::Reorder, &packet) }) {
            Some(firing) => self.held_back.hold(bus, &firing, packet),
            None => {
                self.accept(bus, cable, state, packet);
                self.release_matching(bus, cable, state, follows);
            }
        }
    }

    pub(crate) fn wake_held(&mut self, bus: &mut Bus, cable: &mut Cable, state: LogicalState) {
        let now = bus.now();
        self.held_back.alarm.expire(&mut bus.clock);
        self.release_matching(bus, cable, state, |held| held.due <= now);
    }

    /// Releases the packets that `fault` holds back, or those of all faults if it is `None`.
    #[inline]
    pub(crate) fn release_held(
        &mut self,
        bus: &mut Bus,
        cable: &mut Cable,
        state: LogicalState,
        fault: Option<FaultId>,
    ) {
        if !self.held_back.held.is_empty() {
            self.release_matching(bus, cable, state, |held| fault.is_none_or(|fault| fault == held.fault));
        }
    }

    fn release_matching(
        &mut self,
        bus: &mut Bus,
        cable: &mut Cable,
        state: LogicalState,
        chosen: impl Fn(&Held) -> bool,
    ) {
        let mut all = std::mem::take(&mut self.held_back.held);
        all.extract_if(.., |held| chosen(held)).for_each(|held| self.accept(bus, cable, state, held.packet));
        match all.first() {
            Some(next) => self.held_back.alarm.set(&mut bus.clock, next.due),
            None => self.held_back.alarm.cancel(),
        }
        self.held_back.held = all;
    }
}

fn try_fire(bus: &mut Bus, kind: Kind, packet: &Packet) -> Option<Firing> {
    bus.try_fire(
        kind,
        |fault, _| fault.effect.packets().is_some_and(|packets| packets.passes(packet)),
        describe(packet),
    )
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

/// Flips a bit of the payload, or of the headers' last byte if there is none.
fn corrupt(packet: &mut Packet, firing: &Firing, kdeth_prefix: u8) {
    let bytes = corruptible(packet, kdeth_prefix);
    let random = firing.random as usize;
    if let Some(offset) = (random / 8).checked_rem(bytes.len()) {
        packet.edit(|contents| contents[bytes.start + offset] ^= 1 << (random % 8));
    }
    if let Effect::Corrupt { crc: Crc::Bad, .. } = firing.fault.effect {
        packet.relabel(packet.pbc().with_test_bad_icrc(true));
    }
}

/// The bytes of which [`corrupt`] picks one. No receiver looks at the padding and the trailer after them.
fn corruptible(packet: &Packet, kdeth_prefix: u8) -> Range<usize> {
    let length = packet.contents().len();
    let Some(headers) = packet.headers() else { return 0..length };
    let extension = match headers.bth {
        // PSM2's header is as long as TID RDMA's, whatever its opcode means to verbs.
        Some(_) if headers.is_kdeth(kdeth_prefix) => Extension::TidRdma,
        Some(bth) => bth.opcode().extension().unwrap_or(Extension::Plain),
        None if headers.is_management() => Extension::Datagram,
        None => Extension::Plain,
    };
    let end = length.saturating_sub(headers.bytes_after_payload()).max(headers.rest_offset);
    (headers.rest_offset + extension.bytes()).min(end - 1)..end
}

#[cfg(test)]
mod tests {
    use hfi1_wire::{Bth, Header16, Lrh, NextHeader, Opcode, Pbc, Pool};

    use super::*;

    const KDETH_PREFIX: u8 = 0x80;
    const RC_SEND_ONLY: Opcode = Opcode(0x04);

    fn corruptible_of(pbc: Pbc, headers: &[&[u8]], length: usize) -> Range<usize> {
        let mut contents = headers.concat();
        contents.resize(length, 0);
        corruptible(&Pool::default().filled(pbc, &contents), KDETH_PREFIX)
    }

    #[test]
    fn a_9b_packet_is_corrupted_between_its_headers_and_its_padding() {
        let lrh = Lrh::new().with_next_header(NextHeader::Bth).to_bytes();
        let of = |bth: Bth, length| corruptible_of(Pbc::new(), &[&lrh, &bth.to_bytes()], length);
        let send = Bth::new().with_opcode(RC_SEND_ONLY);
        assert_eq!(of(send.with_pad(3), 24), 20..21);
        assert_eq!(of(send.with_pad(1).with_opcode(Opcode::UD_SEND_ONLY), 36), 28..35);
        assert_eq!(of(send.with_pad(2).with_qp(0x80_0001), 60), 56..58);
        assert_eq!(of(send, 20), 19..20, "no payload");
        assert_eq!(of(send.with_pad(3), 20), 19..20, "padding that is not there");
    }

    #[test]
    fn a_16b_packet_is_not_corrupted_in_its_trailer() {
        let of = |l4, bth: &[u8], length| {
            let header = Header16::new().with_l4(l4).into_bits().to_le_bytes();
            corruptible_of(Pbc::new().with_bypass(true), &[&header, bth], length)
        };
        let send = Bth::new().with_opcode(RC_SEND_ONLY);
        let six_of_padding = send.with_pad(2).with_migration(true);
        assert_eq!(of(Header16::L4_IB_LOCAL, &six_of_padding.to_bytes(), 40), 28..29);
        assert_eq!(
            of(Header16::L4_IB_LOCAL, &six_of_padding.with_pad(3).to_bytes(), 40),
            27..28,
            "no payload"
        );
        assert_eq!(of(Header16::L4_MANAGEMENT, &[], 96), 24..88);
    }
}
