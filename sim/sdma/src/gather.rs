//! Assembling a packet from the memory that its descriptors name.

use std::collections::VecDeque;

use hfi1_bus::Bus;
use hfi1_csr::flags::SdmaErrors;
use hfi1_csr::reg::SEND_DMA_HEAD;
use hfi1_csr::{BusAddr, Engine};
use hfi1_wire::{Packet, Pbc};

use crate::ahg::{Mode, SavedHeaders};
use crate::extent::Extent;
use crate::prefetch::Fetched;

/// Reads the packet that the first of `slots` make up.
pub(crate) fn gather(
    bus: &mut Bus,
    engine: Engine,
    extent: Extent,
    slots: &VecDeque<Fetched>,
    saved: &mut SavedHeaders,
) -> Result<Packet, SdmaErrors> {
    let descriptors = |range| slots.range(range).map(|slot| slot.descriptor);
    let first = slots[0].descriptor;
    let mut packet = bus.pool.take(Pbc::new().with_dwords(extent.bytes / 4));
    let mut pbc = [0; Pbc::BYTES];
    packet.edit(|contents| {
        let mut unfilled = Unfilled([&mut pbc, contents]);
        if let Mode::Generate { header_bytes, edit_slots } = extent.mode {
            let header = saved.generate(first, descriptors(1..1 + edit_slots));
            for (offset, piece) in unfilled.take(header_bytes) {
                piece.copy_from_slice(&header[offset..][..piece.len()]);
            }
        }
        for descriptor in descriptors(extent.data_slots()) {
            for (offset, piece) in unfilled.take(descriptor.bytes()) {
                bus.dma_read(SEND_DMA_HEAD.at(engine), BusAddr(descriptor.address()) + offset, piece)
                    .map_err(|_| SdmaErrors::FAILED_DMA)?;
            }
        }
        Ok(())
    })?;
    if extent.mode == Mode::Save {
        saved.save(first, &pbc, packet.contents());
    }

    let pbc = Pbc::from_bits(u64::from_le_bytes(pbc));
    if pbc.dwords() * 4 != extent.bytes {
        return Err(SdmaErrors::LENGTH_MISMATCH);
    }
    packet.relabel(pbc);
    Ok(packet)
}

/// The rest of the PBC and the rest of the packet, filled as one stream: a descriptor may end inside the PBC.
struct Unfilled<'a>([&'a mut [u8]; 2]);

impl<'a> Unfilled<'a> {
    /// The next `bytes` of the stream, in at most two pieces, each with its offset among those bytes.
    fn take(&mut self, bytes: usize) -> impl Iterator<Item = (usize, &'a mut [u8])> + use<'a> {
        let [pbc, contents] = &mut self.0;
        let in_pbc = bytes.min(pbc.len());
        [(0, pbc.split_off_mut(..in_pbc)), (in_pbc, contents.split_off_mut(..bytes - in_pbc))]
            .into_iter()
            .filter_map(|(offset, piece)| Some((offset, piece.filter(|piece| !piece.is_empty())?)))
    }
}
