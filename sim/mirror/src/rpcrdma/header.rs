//! The RPC-over-RDMA header of RFC 8166, section 4.

use hfi1_trace::{Role, Segment};
use hfi1_wire::array_at;

const VERSION: u32 = 1;
const RDMA_MSG: u32 = 0;
const RDMA_NOMSG: u32 = 1;
const RDMA_ERROR: u32 = 4;

/// Which way a message goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Call,
    /// A reply, or an error, which ends a call as well.
    Reply,
}

/// Whether a send that starts with `bytes` may be RPC-over-RDMA, and so is worth reassembling.
pub(super) fn may_start(bytes: &[u8]) -> bool {
    array_at(bytes, 4).map(u32::from_be_bytes) == Some(VERSION)
}

/// Reads a message's XID and direction, and its lists into `segments`. `None` if it is something else.
pub(super) fn parse(message: &[u8], segments: &mut Vec<Segment>) -> Option<(u32, Direction)> {
    segments.clear();
    let mut xdr = Xdr(message);
    let xid = xdr.word()?;
    let version = xdr.word()?;
    let _credits = xdr.word()?;
    let procedure = xdr.word()?;
    match (version, procedure) {
        (VERSION, RDMA_MSG | RDMA_NOMSG) => {}
        (VERSION, RDMA_ERROR) => return Some((xid, Direction::Reply)),
        _ => return None,
    }
    while xdr.present()? {
        let role = Role::Read { position: xdr.word()? };
        let number = segments.iter().rfind(|earlier| earlier.role == role).map_or(0, |last| last.number + 1);
        segments.push(xdr.segment(xid, role, number)?);
    }
    let has_reads = !segments.is_empty();
    let mut chunk = 0;
    while xdr.present()? {
        xdr.chunk(xid, Role::Write { chunk }, segments)?;
        chunk += 1;
    }
    if xdr.present()? {
        xdr.chunk(xid, Role::Reply, segments)?;
    }
    let is_call = match procedure {
        // The RPC message is in a chunk, and only a call's can be read.
        RDMA_NOMSG => has_reads,
        _ => {
            xdr.word().filter(|&repeated| repeated == xid).and_then(|_| xdr.present()).map(|reply| !reply)?
        }
    };
    Some((xid, if is_call { Direction::Call } else { Direction::Reply }))
}

struct Xdr<'a>(&'a [u8]);

impl Xdr<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    fn word(&mut self) -> Option<u32> {
        self.take().map(u32::from_be_bytes)
    }

    fn present(&mut self) -> Option<bool> {
        self.word().filter(|&word| word <= 1).map(|word| word == 1)
    }

    fn segment(&mut self, xid: u32, role: Role, number: u32) -> Option<Segment> {
        let handle = self.word()?;
        let length = self.word()?;
        let offset = self.take().map(u64::from_be_bytes)?;
        Some(Segment { xid, role, number, handle, length, offset })
    }

    /// Reads a chunk's segments. A count that is too large fails at the end of the message.
    fn chunk(&mut self, xid: u32, role: Role, segments: &mut Vec<Segment>) -> Option<()> {
        (0..self.word()?).try_for_each(|number| self.segment(xid, role, number).map(|one| segments.push(one)))
    }
}
