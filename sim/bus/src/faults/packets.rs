//! What a fault says of a packet and does to it, in a chip or in a switch.

use std::fmt::{self, Display};
use std::ops::Range;

use hfi1_fault::{Crc, Effect};
use hfi1_wire::{Extension, Packet};

use super::Firing;

/// A packet as the trace of a fault names it.
pub fn describe_packet(packet: &Packet) -> impl Display {
    fmt::from_fn(|f| {
        write!(f, "{} bytes on {}", packet.wire_bytes(), packet.vl())?;
        let Some(headers) = packet.headers() else { return Ok(()) };
        write!(f, " slid:{}", headers.slid())?;
        let Some(bth) = headers.bth else { return Ok(()) };
        write!(f, " op:{} qpn:{:#08x} psn:{:#010x}", bth.opcode(), bth.qp(), bth.psn())
    })
}

impl Firing {
    /// Flips a bit of the payload, or of the headers' last byte if there is none.
    pub fn corrupt(&self, packet: &mut Packet, kdeth_prefix: u8) {
        let bytes = corruptible(packet, kdeth_prefix);
        let random = self.random as usize;
        if let Some(offset) = (random / 8).checked_rem(bytes.len()) {
            packet.edit(|contents| contents[bytes.start + offset] ^= 1 << (random % 8));
        }
        if let Effect::Corrupt { crc: Crc::Bad, .. } = self.fault.effect {
            packet.relabel(packet.pbc().with_test_bad_icrc(true));
        }
    }
}

/// The bytes of which [`Firing::corrupt`] picks one. No receiver looks at the padding and the trailer after them.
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
