//! A packet in flight, and the pool that its buffer comes from.

use derive_more::Display;

use crate::{BLOCK_BYTES, Bth, FLIT_BYTES, Header16, Headers, ICRC_BYTES, Lid, LinkHeader, Lrh, Pbc, Sc, Vl};

/// The number that names a packet from its departure to its arrival. The copies of a multicast packet share one.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Serial(pub u64);

/// A packet's bytes, with the PBC that launched it.
///
/// The PBC stays with the packet and stands for what a real link carries outside the bytes: the VL, bit 4 of
/// the SC, and whether the CRCs are good. No software computes those CRCs, so their bytes are not modelled.
#[derive(Debug)]
pub struct Packet(Box<Body>);

/// A packet's data, boxed because a packet passes a dozen queues. Its sizes and headers are worked out
/// once, being needed as often.
#[derive(Debug, Default)]
struct Body {
    pbc: Pbc,
    serial: Option<Serial>,
    content_bytes: u16,
    wire_bytes: u16,
    credits: u16,
    size_class: u8,
    is_management: bool,
    destination: Option<Destination>,
    /// The headers, without their `rest`.
    headers: Option<Headers<'static>>,
    buffer: Box<[u8]>,
}

/// Where a packet's link header says that it goes.
#[derive(Clone, Copy, Debug)]
pub struct Destination {
    /// The DLID.
    pub lid: Lid,
    /// Whether that is a multicast group.
    pub is_multicast: bool,
}

impl Packet {
    /// The packet's PBC.
    #[inline]
    pub fn pbc(&self) -> Pbc {
        self.0.pbc
    }

    /// Replaces all of the PBC but the length.
    #[inline]
    pub fn relabel(&mut self, pbc: Pbc) {
        self.label(pbc.with_dwords(self.0.pbc.dwords()));
        self.parse();
    }

    /// The packet's serial number, if an HFI has sent it.
    #[inline]
    pub fn serial(&self) -> Option<Serial> {
        self.0.serial
    }

    /// Numbers the packet as it leaves an HFI.
    #[inline]
    pub fn set_serial(&mut self, serial: Serial) {
        self.0.serial = Some(serial);
    }

    #[inline]
    fn label(&mut self, pbc: Pbc) {
        self.0.pbc = pbc;
        self.0.content_bytes = (pbc.supplied_bytes() - Pbc::BYTES) as u16;
        self.0.wire_bytes = pbc.wire_bytes() as u16;
        self.0.credits = pbc.wire_bytes().max(ICRC_BYTES).div_ceil(BLOCK_BYTES) as u16;
    }

    #[inline]
    fn parse(&mut self) {
        let Body { pbc, content_bytes, buffer, .. } = &*self.0;
        let headers = Headers::parse(&buffer[..usize::from(*content_bytes)], pbc.bypass(), pbc.sc4());
        let headers = headers.map(|headers| Headers { rest: &[], ..headers });
        self.0.is_management =
            pbc.vl() == Vl::MANAGEMENT || headers.is_some_and(|headers| headers.is_management());
        self.0.destination =
            headers.map(|headers| Destination { lid: headers.dlid(), is_multicast: headers.is_multicast() });
        self.0.headers = headers;
    }

    /// The VL that the packet travels on.
    #[inline]
    pub fn vl(&self) -> Vl {
        self.0.pbc.vl()
    }

    /// What software supplied after the PBC: the packet without a 9B packet's ICRC.
    #[inline]
    pub fn contents(&self) -> &[u8] {
        &self.0.buffer[..self.0.content_bytes.into()]
    }

    /// Lets `edit` fill in or change the bytes of [`Self::contents`].
    #[inline]
    pub fn edit<T>(&mut self, edit: impl FnOnce(&mut [u8]) -> T) -> T {
        let result = edit(&mut self.0.buffer[..self.0.content_bytes.into()]);
        self.parse();
        result
    }

    /// The packet's length on the wire.
    #[inline]
    pub fn wire_bytes(&self) -> usize {
        self.0.wire_bytes.into()
    }

    /// The number of flits that carry the packet.
    #[inline]
    pub fn flits(&self) -> usize {
        self.wire_bytes().div_ceil(FLIT_BYTES)
    }

    /// The link credits that the packet takes.
    #[inline]
    pub fn credits(&self) -> u32 {
        self.0.credits.into()
    }

    /// The packet's headers, unless it ends inside the first.
    #[inline(always)]
    pub fn headers(&self) -> Option<Headers<'_>> {
        let headers = self.0.headers.as_ref()?;
        Some(Headers { rest: self.contents().get(headers.rest_offset..).unwrap_or_default(), ..*headers })
    }

    /// Where the packet goes, unless it ends inside its link header.
    #[inline]
    pub fn destination(&self) -> Option<Destination> {
        self.0.destination
    }

    /// Whether the packet goes to a multicast group.
    #[inline]
    pub fn is_multicast(&self) -> bool {
        self.0.destination.is_some_and(|destination| destination.is_multicast)
    }

    /// Sets the packet's FECN bit, if it has a header with one.
    pub fn mark_fecn(&mut self) {
        match self.headers().map(|headers| (headers.link, headers.bth, headers.rest_offset)) {
            Some((LinkHeader::Bypass(header), ..)) => {
                let marked = header.with_fecn(true).into_bits().to_le_bytes();
                self.edit(|bytes| bytes[..Header16::BYTES].copy_from_slice(&marked));
            }
            Some((_, Some(bth), end)) => self
                .edit(|bytes| bytes[end - Bth::BYTES..end].copy_from_slice(&bth.with_fecn(true).to_bytes())),
            _ => {}
        }
    }

    /// Moves the packet to another SC, as a switch does.
    pub fn set_sc(&mut self, Sc(sc): Sc) {
        match self.headers().map(|headers| headers.link) {
            Some(LinkHeader::Bypass(header)) => {
                let moved = header.with_sc(sc).into_bits().to_le_bytes();
                self.edit(|bytes| bytes[..Header16::BYTES].copy_from_slice(&moved));
            }
            Some(LinkHeader::Ib(lrh)) => {
                self.edit(|bytes| bytes[..Lrh::BYTES].copy_from_slice(&lrh.with_sc(sc & 0xf).to_bytes()));
                self.relabel(self.pbc().with_sc4(sc > 0xf));
            }
            None => {}
        }
    }

    /// Whether the packet is a management datagram.
    #[inline]
    pub fn is_management(&self) -> bool {
        self.0.is_management
    }
}

/// Spare buffers, so that steady traffic allocates nothing.
///
/// They are kept by size, in powers of two, lest a flood of small packets pin large buffers.
#[derive(Default)]
pub struct Pool {
    spare: [Vec<Packet>; Self::SIZES],
}

impl Pool {
    /// The number of buffer sizes: from one block up to the 16 KiB that a PBC can describe.
    const SIZES: usize = 9;

    #[inline]
    fn size_class(bytes: usize) -> usize {
        bytes.div_ceil(BLOCK_BYTES).next_power_of_two().ilog2() as usize
    }

    /// A packet as long as `pbc` says. Its contents and headers are stale until [`Packet::edit`] fills them.
    #[inline]
    pub fn take(&mut self, pbc: Pbc) -> Packet {
        let class = Self::size_class(pbc.supplied_bytes() - Pbc::BYTES);
        let mut packet = self.spare[class].pop().unwrap_or_else(|| {
            let buffer = vec![0; BLOCK_BYTES << class].into();
            Packet(Box::new(Body { size_class: class as u8, buffer, ..Body::default() }))
        });
        packet.label(pbc);
        packet.0.serial = None;
        packet
    }

    /// A packet that holds `contents`, a whole number of dwords. The length in `pbc` is replaced.
    pub fn filled(&mut self, pbc: Pbc, contents: &[u8]) -> Packet {
        let mut packet = self.take(pbc.with_dwords((Pbc::BYTES + contents.len()) / 4));
        packet.edit(|bytes| bytes.copy_from_slice(contents));
        packet
    }

    /// A copy of `original`, with the same serial number.
    pub fn copy(&mut self, original: &Packet) -> Packet {
        let mut copy = self.filled(original.pbc(), original.contents());
        copy.0.serial = original.0.serial;
        copy
    }

    /// Keeps the buffer of a packet that has reached its end.
    #[inline]
    pub fn recycle(&mut self, packet: Packet) {
        self.spare[usize::from(packet.0.size_class)].push(packet);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_keeps_the_serial_number_and_a_reused_buffer_does_not() {
        let mut pool = Pool::default();
        let mut packet = pool.filled(Pbc::new(), &[0; 8]);
        packet.set_serial(Serial(1 << 32));
        assert_eq!(pool.copy(&packet).serial(), Some(Serial(1 << 32)));
        pool.recycle(packet);
        assert_eq!(pool.filled(Pbc::new(), &[0; 8]).serial(), None);
    }

    #[test]
    fn the_headers_follow_each_change_of_the_bytes_or_the_pbc() {
        let mut packet =
            Pool::default().filled(Pbc::new(), &[0, 2, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
        assert_eq!((packet.destination().unwrap().lid, packet.is_multicast()), (Lid(3), false));
        packet.edit(|bytes| bytes[2] = 0xc0);
        assert!(packet.is_multicast());
        packet.mark_fecn();
        assert_eq!(packet.headers().unwrap().congestion(), Some((true, false)));
        packet.relabel(Pbc::new().with_bypass(true).with_vl(Vl::MANAGEMENT));
        assert!(packet.is_management() && matches!(packet.headers().unwrap().link, LinkHeader::Bypass(_)));
    }

    #[test]
    fn every_length_that_a_pbc_can_give_has_a_buffer() {
        let mut pool = Pool::default();
        for dwords in 0..4096 {
            for bypass in [false, true] {
                let packet = pool.take(Pbc::new().with_dwords(dwords).with_bypass(bypass));
                assert_eq!(packet.contents().len(), 4 * dwords.saturating_sub(2));
                assert_eq!(packet.wire_bytes(), 4 * dwords.max(2) - if bypass { 8 } else { 4 });
                pool.recycle(packet);
            }
        }
        assert!(pool.spare.iter().all(|buffers| buffers.len() == 1), "each size is allocated once");
    }
}
