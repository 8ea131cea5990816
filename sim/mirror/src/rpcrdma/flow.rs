//! One direction of an RC connection: which of its packets are new, and the messages that they make.

use hfi1_wire::{Extension, Headers, array_at};

use super::header;

const PSN_MASK: u32 = 0xff_ffff;
const QP_MASK: u32 = 0xff_ffff;
/// A PSN further than this from the expected one belongs to a new connection on the same QP.
const WINDOW: u32 = 1 << 14;
/// A read takes a PSN for each packet of its response, and no packet tells the MTU.
const SMALLEST_MTU: u32 = 256;
/// `TID_RDMA_MAX_SEGMENT_SIZE`. A TID RDMA write takes a PSN for each segment.
const TID_SEGMENT_BYTES: u32 = 256 << 10;
/// Where `tid_rdma_write_req` and `tid_rdma_read_req` have their `reth` and their `verbs_qp`.
const TID_RETH: usize = 8;
const TID_VERBS_QP: usize = 32;
/// The bytes of a send that are kept, which is room for over 600 segments.
const KEPT_BYTES: usize = 16 << 10;

/// The RDMA extended transport header: the memory that an operation names.
#[derive(Clone, Copy)]
pub(super) struct Reth {
    pub(super) offset: u64,
    pub(super) handle: u32,
    pub(super) length: u32,
}

impl Reth {
    fn at(reth: &[u8]) -> Option<Self> {
        let word = |offset| array_at(reth, offset).map(u32::from_be_bytes);
        Some(Self { offset: u64::from_be_bytes(array_at(reth, 0)?), handle: word(8)?, length: word(12)? })
    }

    fn end(self) -> (u32, u64) {
        (self.handle, self.offset.wrapping_add(self.length.into()))
    }
}

/// A packet of the requester.
#[derive(Clone, Copy)]
pub(super) struct RcRequest<'a> {
    /// The destination QP.
    pub(super) qp: u32,
    psn: u32,
    /// The least number of PSNs that the request takes.
    psns: u32,
    part: Part<'a>,
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Send { first: bool, last: bool, bytes: &'a [u8] },
    WriteStart(Reth),
    Read(Reth),
    Other,
}

impl<'a> RcRequest<'a> {
    /// Parses a request. Gives `None` for responses, for other transports and for packets that are cut short.
    pub(super) fn of(headers: &Headers<'a>) -> Option<Self> {
        let bth = headers.bth?;
        let send = |first, last| {
            Some(Part::Send { first, last, bytes: headers.payload(bth.opcode().extension()?.bytes())? })
        };
        let tid_reth = || Reth::at(headers.rest.get(TID_RETH..)?);
        let part = match bth.opcode().0 {
            0x00 => send(true, false)?,
            0x01 => send(false, false)?,
            0x02 | 0x03 | 0x16 => send(false, true)?,
            0x04 | 0x05 | 0x17 => send(true, true)?,
            0x06 | 0x0a | 0x0b => Part::WriteStart(Reth::at(headers.rest)?),
            0x0c => Part::Read(Reth::at(headers.rest)?),
            0x07..=0x09 | 0x13 | 0x14 => Part::Other,
            0xe0 => Part::WriteStart(tid_reth()?),
            0xe4 => Part::Read(tid_reth()?),
            _ => return None,
        };
        let mut request = Self { qp: bth.qp(), psn: bth.psn() & PSN_MASK, psns: 1, part };
        // A TID RDMA request goes to a KDETH QP, and takes its PSNs from the QP that it names.
        if bth.opcode().extension() == Some(Extension::TidRdma) {
            request.qp = u32::from_be_bytes(array_at(headers.rest, TID_VERBS_QP)?) & QP_MASK;
            if let Part::WriteStart(reth) = part {
                request.psns = reth.length.div_ceil(TID_SEGMENT_BYTES).max(1);
            }
        }
        Some(request)
    }
}

/// What the requester has asked for.
pub(super) enum Operation<'a> {
    Send(&'a [u8]),
    Write(Reth),
    Read(Reth),
}

#[derive(Default)]
pub(super) struct Flow {
    next_psn: Option<u32>,
    /// The last request, if it was a read.
    read: Option<Reth>,
    /// The send so far, if it may be RPC-over-RDMA.
    message: Vec<u8>,
}

impl Flow {
    /// The operation that `request` starts, or for a send completes, unless that has been seen before.
    pub(super) fn follow<'a>(&'a mut self, request: RcRequest<'a>) -> Option<Operation<'a>> {
        if !self.is_next(request) {
            return None;
        }
        self.next_psn = Some((request.psn + request.psns) & PSN_MASK);
        self.read = None;
        match request.part {
            Part::Send { first, last, bytes } => {
                if first {
                    self.message.clear();
                }
                let may_be_rpc = if first { header::may_start(bytes) } else { !self.message.is_empty() };
                if may_be_rpc {
                    self.message.extend(&bytes[..bytes.len().min(KEPT_BYTES - self.message.len())]);
                }
                last.then_some(Operation::Send(&self.message))
            }
            Part::WriteStart(reth) => Some(Operation::Write(reth)),
            Part::Read(reth) => Some(Operation::Read(*self.read.insert(reth))),
            Part::Other => None,
        }
    }

    /// Whether `request` is the next in sequence. Like a responder, the flow skips repeats and what follows a loss.
    fn is_next(&self, request: RcRequest) -> bool {
        let Some(next) = self.next_psn else { return true };
        let ahead = request.psn.wrapping_sub(next) & PSN_MASK;
        match (self.read, request.part) {
            // The rest of a read is asked for anew, under a later PSN, when part of its response is lost.
            (Some(read), Part::Read(again)) if read.end() == again.end() && again.length < read.length => {
                false
            }
            (Some(read), _) if ahead <= read.length / SMALLEST_MTU => true,
            _ => ahead == 0 || (WINDOW..PSN_MASK - WINDOW).contains(&ahead),
        }
    }
}
