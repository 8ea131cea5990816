//! Numbering packets, so that a trace can pair a send with its receive.
//!
//! The upper half of a PBC has done its work once the packet has left, and every copy that the switch makes keeps
//! it. So it carries the low half of the number, traced or not.

use hfi1_trace::Serial;
use hfi1_wire::Packet;

/// The last number that was given out.
#[derive(Default)]
pub(crate) struct Serials(u64);

impl Serials {
    /// A low half of 0 is left out, for it marks a packet that no HFI sent.
    #[inline]
    pub(crate) fn issue(&mut self) -> Serial {
        self.0 += 1 + u64::from(self.0 as u32 == u32::MAX);
        Serial(self.0)
    }

    #[inline]
    pub(crate) fn stamp(packet: &mut Packet, Serial(serial): Serial) {
        packet.stamp(serial as u32);
    }

    pub(crate) fn read(&self, packet: &Packet) -> Option<Serial> {
        let low = (packet.pbc().into_bits() >> 32) as u32;
        let age = (self.0 as u32).wrapping_sub(low);
        self.0.checked_sub(age.into()).filter(|_| low != 0).map(Serial)
    }
}

#[cfg(test)]
mod tests {
    use hfi1_wire::{Pbc, Pool};

    use super::*;

    #[test]
    fn a_number_outlasts_the_wrap_of_its_low_half() {
        let (mut serials, mut pool) = (Serials((1 << 32) - 3), Pool::default());
        let mut packets = [(); 4].map(|()| pool.filled(Pbc::new(), &[0; 8]));
        assert_eq!(serials.read(&packets[0]), None);
        let issued = packets.each_mut().map(|packet| {
            let serial = serials.issue();
            Serials::stamp(packet, serial);
            Some(serial)
        });
        assert_eq!(packets.each_ref().map(|packet| serials.read(packet)), issued);
        assert_eq!(issued[2], Some(Serial((1 << 32) + 1)));
    }
}
