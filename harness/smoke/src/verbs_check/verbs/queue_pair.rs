//! A queue pair with its own completion queue and registered memory.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;

use super::Device;
use super::abi::{self, AhAttr, Mr, Qp, QpAttr, QpCap, QpInitAttr, Rdma, RecvWr, SendWr, Sge, Wc, Wr};
use super::library::{Owned, check};
use crate::verbs_check::error::Result;

const QUEUE_DEPTH: u32 = 4;

/// The device writes here behind the compiler's back.
#[repr(C, align(4096))]
struct Page(UnsafeCell<[u8; 4096]>);

pub(crate) struct QueuePair<'a> {
    // Fields are dropped in this order, so the memory outlives all that refers to it.
    qp: Owned<Qp>,
    datagram_peer: Option<(Owned<c_void>, abi::Ud)>,
    completions: Owned<c_void>,
    region: Owned<Mr>,
    memory: Vec<Page>,
    device: &'a Device<'a>,
}

/// Work for the send queue. Fields that the opcode has no use for are ignored.
#[derive(Default)]
pub(crate) struct WorkRequest {
    pub(crate) id: u64,
    pub(crate) opcode: u32,
    pub(crate) pieces: Vec<Range<usize>>,
    pub(crate) immediate: u32,
    pub(crate) target: Rdma,
    pub(crate) compare_or_add: u64,
    pub(crate) swap: u64,
}

impl<'a> QueuePair<'a> {
    pub(crate) fn new(
        device: &'a Device<'a>,
        qp_type: u32,
        memory_size: usize,
        max_pieces: u32,
    ) -> Result<Self> {
        let library = device.library;
        let domain = device.protection_domain.pointer;
        let memory: Vec<_> =
            (0..memory_size.div_ceil(size_of::<Page>())).map(|_| Page([0; 4096].into())).collect();
        // SAFETY: the device outlives the region, and so does the memory, which never moves.
        let region = unsafe {
            let start = memory.as_ptr().cast_mut().cast();
            let size = size_of_val(&memory[..]);
            let region = (library.ibv_reg_mr)(domain, start, size, abi::ACCESS_ALL as c_int);
            Owned::new("ibv_reg_mr", region, library.ibv_dereg_mr)
        }?;
        // SAFETY: the device outlives the queue, whose user context and channel are optional.
        let completions = unsafe {
            let context = device.context.pointer;
            let entries = 2 * QUEUE_DEPTH as c_int;
            let queue = (library.ibv_create_cq)(context, entries, ptr::null_mut(), ptr::null_mut(), 0);
            Owned::new("ibv_create_cq", queue, library.ibv_destroy_cq)
        }?;
        let mut attributes = QpInitAttr {
            qp_context: ptr::null_mut(),
            send_cq: completions.pointer,
            recv_cq: completions.pointer,
            srq: ptr::null_mut(),
            cap: QpCap {
                max_send_wr: QUEUE_DEPTH,
                max_recv_wr: QUEUE_DEPTH,
                max_send_sge: max_pieces,
                max_recv_sge: max_pieces,
                max_inline_data: 0,
            },
            qp_type,
            sq_sig_all: 1,
        };
        // SAFETY: the device and the completion queue outlive the queue pair.
        let qp = unsafe {
            Owned::new(
                "ibv_create_qp",
                (library.ibv_create_qp)(domain, &mut attributes),
                library.ibv_destroy_qp,
            )
        }?;
        Ok(Self { qp, datagram_peer: None, completions, region, memory, device })
    }

    pub(crate) fn number(&self) -> u32 {
        self.qp.get().qp_num
    }

    pub(crate) fn modify(&mut self, mut attributes: QpAttr, mask: c_int) -> Result<()> {
        // SAFETY: the queue pair is alive, and the attributes hold no pointer.
        check("ibv_modify_qp", unsafe {
            (self.device.library.ibv_modify_qp)(self.qp.pointer, &mut attributes, mask)
        })
    }

    /// Says where a UD queue pair's sends go.
    pub(crate) fn address_datagrams(
        &mut self,
        mut route: AhAttr,
        remote_qpn: u32,
        remote_qkey: u32,
    ) -> Result<()> {
        let library = self.device.library;
        // SAFETY: the device outlives the handle.
        let handle = unsafe {
            let handle = (library.ibv_create_ah)(self.device.protection_domain.pointer, &mut route);
            Owned::new("ibv_create_ah", handle, library.ibv_destroy_ah)
        }?;
        let address = abi::Ud { ah: handle.pointer, remote_qpn, remote_qkey };
        self.datagram_peer = Some((handle, address));
        Ok(())
    }

    /// How a peer names this offset of the memory.
    pub(crate) fn target(&self, offset: usize) -> Rdma {
        Rdma { remote_addr: self.address_of(&(offset..offset)) as u64, rkey: self.region.get().rkey }
    }

    /// Overwrites the start of the memory.
    pub(crate) fn fill(&mut self, bytes: &[u8]) {
        // SAFETY: the range is within the memory, to which no reference is ever handed out.
        unsafe { self.address_of(&(0..bytes.len())).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }

    /// Copies the start of the memory.
    pub(crate) fn snapshot(&self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        // SAFETY: the range is within the memory, and whatever a device has put there is a valid byte.
        unsafe { self.address_of(&(0..length)).copy_to_nonoverlapping(bytes.as_mut_ptr(), length) };
        bytes
    }

    pub(crate) fn post_receive(&mut self, id: u64, pieces: &[Range<usize>]) -> Result<()> {
        let mut list = self.list(pieces);
        let mut work = RecvWr {
            wr_id: id,
            next: ptr::null_mut(),
            sg_list: list.as_mut_ptr(),
            num_sge: list.len() as c_int,
        };
        let post = self.device.context.get().post_recv;
        // SAFETY: the request and its list are copied during the call, and name only registered memory.
        check("ibv_post_recv", unsafe { post(self.qp.pointer, &mut work, &mut ptr::null_mut()) })
    }

    pub(crate) fn post_send(&mut self, request: &WorkRequest) -> Result<()> {
        let Rdma { remote_addr, rkey } = request.target;
        let wr = match (&self.datagram_peer, request.opcode) {
            (Some((_, address)), _) => Wr { ud: *address },
            (None, abi::WR_ATOMIC_CMP_AND_SWP | abi::WR_ATOMIC_FETCH_AND_ADD) => Wr {
                atomic: abi::Atomic {
                    remote_addr,
                    compare_add: request.compare_or_add,
                    swap: request.swap,
                    rkey,
                },
            },
            (None, _) => Wr { rdma: request.target },
        };
        let mut list = self.list(&request.pieces);
        let mut work = SendWr {
            wr_id: request.id,
            next: ptr::null_mut(),
            sg_list: list.as_mut_ptr(),
            num_sge: list.len() as c_int,
            opcode: request.opcode,
            send_flags: 0,
            imm_data: request.immediate,
            wr,
            xrc_bind_mw_and_tso: [0; 7],
        };
        let post = self.device.context.get().post_send;
        // SAFETY: as for a receive. A UD queue pair gets its address handle as it is connected.
        check("ibv_post_send", unsafe { post(self.qp.pointer, &mut work, &mut ptr::null_mut()) })
    }

    pub(crate) fn poll(&mut self) -> Result<Option<Wc>> {
        let mut completion = Wc::default();
        // SAFETY: the queue is alive, and there is room for the one entry asked for.
        let found =
            unsafe { (self.device.context.get().poll_cq)(self.completions.pointer, 1, &mut completion) };
        check("ibv_poll_cq", found.min(0))?;
        Ok((found > 0).then_some(completion))
    }

    fn list(&self, pieces: &[Range<usize>]) -> Vec<Sge> {
        let lkey = self.region.get().lkey;
        pieces
            .iter()
            .map(|piece| Sge { addr: self.address_of(piece) as u64, length: piece.len() as u32, lkey })
            .collect()
    }

    fn address_of(&self, range: &Range<usize>) -> *mut u8 {
        assert!(range.end <= size_of_val(&self.memory[..]), "{range:?} is outside the registered memory");
        self.memory.as_ptr().cast::<u8>().cast_mut().wrapping_add(range.start)
    }
}
