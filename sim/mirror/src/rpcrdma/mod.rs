//! NFS over RDMA, as its server's events would show it, worked out from the packets alone.
//!
//! A call offers the server some memory, in segments. The server reads and writes them, and its reply says how much
//! of each it used. No packet names its source QP, so these are matched by LIDs, handles and XIDs.

mod flow;
mod header;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};

use hfi1_trace::{Event, EventKind, EventSet, PostedChunk, Segment};
use hfi1_wire::Packet;

use self::flow::{Flow, Operation, RcRequest, Reth};
use self::header::Direction;

/// The events that are worked out from RC connections.
pub(crate) const RPC_EVENTS: EventSet = EventSet::of(&[
    EventKind::SvcrdmaDecodeRseg,
    EventKind::SvcrdmaDecodeWseg,
    EventKind::SvcrdmaEncodeWseg,
    EventKind::SvcrdmaPostReadChunk,
    EventKind::SvcrdmaPostWriteChunk,
    EventKind::SvcrdmaPostReplyChunk,
]);

/// The most connections and segments that are tracked. Beyond these, the oldest are forgotten.
const MAX_FLOWS: usize = 1024;
const MAX_OFFERS: usize = 4096;

/// Where a packet is seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Side {
    /// As the packet leaves an HFI.
    Sender,
    /// As the packet is delivered.
    Receiver,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Peers {
    client: u32,
    server: u32,
}

/// A segment of a call that has had no reply.
struct OfferedSegment {
    peers: Peers,
    segment: Segment,
    operations: u32,
    bytes_moved: u32,
}

impl OfferedSegment {
    fn belongs_to(&self, peers: Peers, xid: u32) -> bool {
        self.peers == peers && self.segment.xid == xid
    }

    fn holds(&self, reth: Reth) -> bool {
        let Segment { handle, offset, length, .. } = self.segment;
        handle == reth.handle && reth.offset.wrapping_sub(offset) < length.into()
    }
}

/// The key of a flow: where it is seen, its two LIDs and its destination QP.
type FlowKey = (Side, u32, u32, u32);

/// Follows the RC connections of a fabric.
#[derive(Default)]
pub(crate) struct RpcObserver {
    /// The flows, each with the count of `packets` at which it was last used.
    flows: BTreeMap<FlowKey, (u64, Flow)>,
    packets: u64,
    calls: Calls,
}

impl RpcObserver {
    /// Takes any packet, and gives `emit` the events of the HFI at that `side`.
    pub(crate) fn observe(&mut self, side: Side, packet: &Packet, emit: &mut dyn FnMut(Event)) {
        let Some(headers) = packet.headers() else { return };
        let Some(request) = RcRequest::of(&headers) else { return };
        let from = headers.slid().0;
        let to = headers.dlid().0;
        let key = (side, from, to, request.qp);
        self.make_room_for(key);
        self.packets += 1;
        let (last_used, flow) = self.flows.entry(key).or_default();
        *last_used = self.packets;

        let to_client = Peers { client: to, server: from };
        match (side, flow.follow(request)) {
            (Side::Receiver, Some(Operation::Send(message))) => {
                self.calls.call(Peers { client: from, server: to }, message, emit)
            }
            (Side::Sender, Some(Operation::Send(message))) => self.calls.reply(to_client, message, emit),
            (Side::Sender, Some(Operation::Read(reth))) => self.calls.read(to_client, reth, emit),
            (Side::Sender, Some(Operation::Write(reth))) => self.calls.write(to_client, reth),
            (Side::Receiver, Some(Operation::Read(_) | Operation::Write(_))) | (_, None) => {}
        }
    }

    fn make_room_for(&mut self, key: FlowKey) {
        if self.flows.len() == MAX_FLOWS
            && !self.flows.contains_key(&key)
            && let Some((&idlest, _)) = self.flows.iter().min_by_key(|(_, (last_used, _))| last_used)
        {
            self.flows.remove(&idlest);
        }
    }
}

/// The calls that servers are working on.
#[derive(Default)]
struct Calls {
    offers: VecDeque<OfferedSegment>,
    /// The segments of the message that is being decoded.
    segments: Vec<Segment>,
}

impl Calls {
    fn call(&mut self, peers: Peers, message: &[u8], emit: &mut dyn FnMut(Event)) {
        let Some((xid, Direction::Call)) = header::parse(message, &mut self.segments) else { return };
        self.offers.retain(|offer| !offer.belongs_to(peers, xid));
        // `pcl_alloc_call` takes the segments at position 0 before `pcl_alloc_read` takes the others.
        let comes_first = |segment: &&Segment| segment.role.position() == Some(0);
        let others = self.segments.iter().filter(|segment| !comes_first(segment));
        for &segment in self.segments.iter().filter(comes_first).chain(others) {
            emit(Event::SegmentDecoded(segment));
            if self.offers.len() == MAX_OFFERS {
                self.offers.pop_front();
            }
            self.offers.push_back(OfferedSegment { peers, segment, operations: 0, bytes_moved: 0 });
        }
    }

    /// Charges an operation to the newest segment that it fits.
    fn charge(&mut self, peers: Peers, reth: Reth, reads: bool) -> Option<Segment> {
        let offer = self.offers.iter_mut().rfind(|offer| {
            offer.peers == peers && offer.segment.role.position().is_some() == reads && offer.holds(reth)
        })?;
        offer.operations = offer.operations.saturating_add(1);
        offer.bytes_moved = offer.bytes_moved.saturating_add(reth.length);
        Some(offer.segment)
    }

    fn write(&mut self, peers: Peers, reth: Reth) {
        self.charge(peers, reth, false);
    }

    fn read(&mut self, peers: Peers, reth: Reth, emit: &mut dyn FnMut(Event)) {
        let Some(Segment { xid, role, .. }) = self.charge(peers, reth, true) else { return };
        let in_list =
            |offer: &OfferedSegment| offer.belongs_to(peers, xid) && offer.segment.role.position().is_some();
        if self.offers.iter().all(|offer| !in_list(offer) || offer.bytes_moved >= offer.segment.length) {
            emit(Event::ChunkPosted(PostedChunk { xid, role, operations: self.operations(in_list) }));
            self.offers.retain(|offer| !in_list(offer));
        }
    }

    /// Reports a reply, which alone tells that a chunk is complete. The order is that of `svc_rdma_sendto`.
    fn reply(&mut self, peers: Peers, message: &[u8], emit: &mut dyn FnMut(Event)) {
        let Some((xid, Direction::Reply)) = header::parse(message, &mut self.segments) else { return };
        let returned = || self.segments.iter().filter(|segment| segment.role.position().is_none());
        for &Segment { role, .. } in returned().filter(|segment| segment.number == 0) {
            let operations =
                self.operations(|offer| offer.belongs_to(peers, xid) && offer.segment.role == role);
            if operations != 0 {
                emit(Event::ChunkPosted(PostedChunk { xid, role, operations }));
            }
        }
        returned().for_each(|&segment| emit(Event::SegmentEncoded(segment)));
        self.offers.retain(|offer| !offer.belongs_to(peers, xid));
    }

    fn operations(&self, chosen: impl Fn(&OfferedSegment) -> bool) -> u32 {
        self.offers
            .iter()
            .filter(|offer| chosen(offer))
            .fold(0, |sum, offer| sum.saturating_add(offer.operations))
    }
}
