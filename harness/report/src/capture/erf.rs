//! The one wrapping in which Wireshark decodes Omni-Path with its PBC or RHF: an ERF record of the type that the
//! driver's former snoop interface wrote.

use std::time::Duration;

use hfi1_wire::{Packet, Pbc, Rhf};

const TYPE_OPA_SNC: u8 = 28;
const VARYING_LENGTH: u8 = 0x04;
const ERF_HEADER_BYTES: usize = 16;
const SNC_HEADER_BYTES: usize = 16;
/// An HFI has one port.
const PORT: u8 = 1;

/// Which way a packet passes, with the word that goes with it on that side.
#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Out(Pbc),
    In(Rhf),
}

/// Replaces the contents of `record`.
pub(crate) fn wrap(time: Duration, direction: Direction, packet: &Packet, record: &mut Vec<u8>) {
    let fraction = (u64::from(time.subsec_nanos()) << 32).div_ceil(1_000_000_000);
    let length = SNC_HEADER_BYTES + packet.wire_bytes();
    let (direction, word) = match direction {
        Direction::Out(pbc) => (0, pbc.into_bits()),
        Direction::In(rhf) => (1, rhf.into_bits()),
    };
    record.clear();
    record.extend((time.as_secs() << 32 | fraction).to_le_bytes());
    record.extend([TYPE_OPA_SNC, VARYING_LENGTH]);
    // A PBC describes 16 KiB at most, so these fit. The one in the middle counts lost records.
    for value in [ERF_HEADER_BYTES + length, 0, length] {
        record.extend((value as u16).to_be_bytes());
    }
    record.extend([PORT, direction, 0, 0, 0, 0, 0, 0]);
    record.extend(word.to_le_bytes());
    record.extend_from_slice(packet.contents());
    // The model does not compute a 9B packet's ICRC.
    record.resize(ERF_HEADER_BYTES + length, 0);
}
