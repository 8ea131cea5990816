//! A packet in flight, and the pool that its buffer comes from.

use crate::{BLOCK_BYTES, Bth, FLIT_BYTES, Header16, Headers, ICRC_BYTES, LinkHeader, Pbc, Vl};

/// A packet's bytes, with the PBC that launched it.
///
/// The PBC stays with the packet and stands for what a real link carries outside the bytes: the VL, bit 4 of
/// the SC, and whether the CRCs are good. No software computes those CRCs, so their bytes are not modelled.
#[derive(Debug)]
pub struct Packet {
    pbc: Pbc,
    buffer: Box<[u8]>,
}

impl Packet {
    /// The control word.
    pub fn pbc(&self) -> Pbc {
        self.pbc
    }

    /// Replaces all of the control word but the length.
    pub fn relabel(&mut self, pbc: Pbc) {
        self.pbc = pbc.with_dwords(self.pbc.dwords());
    }

    /// The lane that it travels on.
    pub fn vl(&self) -> Vl {
        self.pbc.vl()
    }

    /// What software supplied after the PBC: the packet without a 9B packet's ICRC.
    pub fn contents(&self) -> &[u8] {
        &self.buffer[..self.pbc.supplied_bytes() - Pbc::BYTES]
    }

    /// The same, to fill in.
    pub fn contents_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[..self.pbc.supplied_bytes() - Pbc::BYTES]
    }

    /// Its length on the wire.
    pub fn wire_bytes(&self) -> usize {
        self.pbc.wire_bytes()
    }

    /// The flits that carry it.
    pub fn flits(&self) -> usize {
        self.wire_bytes().div_ceil(FLIT_BYTES)
    }

    /// The link credits that it takes.
    pub fn credits(&self) -> u32 {
        self.wire_bytes().max(ICRC_BYTES).div_ceil(BLOCK_BYTES) as u32
    }

    /// Its headers, unless it ends inside the first.
    #[inline]
    pub fn headers(&self) -> Option<Headers<'_>> {
        Headers::parse(self.contents(), self.pbc.bypass(), self.pbc.sc4())
    }

    /// Marks it as having met congestion, if it has a header for that.
    pub fn mark_fecn(&mut self) {
        match self.headers().map(|headers| (headers.link, headers.bth, headers.rest_offset)) {
            Some((LinkHeader::Bypass(header), ..)) => {
                let marked = header.with_fecn(true).into_bits().to_le_bytes();
                self.buffer[..Header16::BYTES].copy_from_slice(&marked);
            }
            Some((_, Some(bth), end)) => {
                self.buffer[end - Bth::BYTES..end].copy_from_slice(&bth.with_fecn(true).to_bytes())
            }
            _ => {}
        }
    }

    /// Whether it is a management datagram.
    pub fn is_management(&self) -> bool {
        self.vl() == Vl::MANAGEMENT || self.headers().is_some_and(|headers| headers.is_management())
    }
}

/// Spare buffers, so that steady traffic allocates nothing.
///
/// They are kept by size, in powers of two, lest a flood of small packets pin large buffers.
#[derive(Default)]
pub struct Pool {
    spare: [Vec<Box<[u8]>>; Self::SIZES],
}

impl Pool {
    /// From one block up to the 16 KiB that a PBC can describe.
    const SIZES: usize = 9;

    fn size_class(bytes: usize) -> usize {
        bytes.div_ceil(BLOCK_BYTES).next_power_of_two().ilog2() as usize
    }

    /// A packet as long as `pbc` says. Its contents are stale until the caller fills them.
    #[inline]
    pub fn take(&mut self, pbc: Pbc) -> Packet {
        let class = Self::size_class(pbc.supplied_bytes() - Pbc::BYTES);
        let buffer = self.spare[class].pop().unwrap_or_else(|| vec![0; BLOCK_BYTES << class].into());
        Packet { pbc, buffer }
    }

    /// A packet that holds `contents`, a whole number of dwords. The length in `pbc` is replaced.
    pub fn filled(&mut self, pbc: Pbc, contents: &[u8]) -> Packet {
        let mut packet = self.take(pbc.with_dwords((Pbc::BYTES + contents.len()) / 4));
        packet.contents_mut().copy_from_slice(contents);
        packet
    }

    /// Keeps the buffer of a packet that has reached its end.
    #[inline]
    pub fn recycle(&mut self, packet: Packet) {
        self.spare[Self::size_class(packet.buffer.len())].push(packet.buffer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
