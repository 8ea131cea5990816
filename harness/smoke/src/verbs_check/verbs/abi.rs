//! Declarations from `infiniband/verbs.h`, under its names less the `ibv_` prefix.
//!
//! Structures that only the library allocates end after the last field that is read here.

use std::ffi::{c_int, c_void};

pub(crate) const PORT_ACTIVE: u32 = 4;
pub(crate) const LINK_LAYER_ETHERNET: u8 = 2;
/// Local write, and remote write, read and atomic.
pub(crate) const ACCESS_ALL: u32 = 0b1111;

pub(crate) const QPT_RC: u32 = 2;
pub(crate) const QPT_UC: u32 = 3;
pub(crate) const QPT_UD: u32 = 4;

pub(crate) const QPS_INIT: u32 = 1;
pub(crate) const QPS_RTR: u32 = 2;
pub(crate) const QPS_RTS: u32 = 3;

pub(crate) const WR_RDMA_WRITE: u32 = 0;
pub(crate) const WR_RDMA_WRITE_WITH_IMM: u32 = 1;
pub(crate) const WR_SEND: u32 = 2;
pub(crate) const WR_SEND_WITH_IMM: u32 = 3;
pub(crate) const WR_RDMA_READ: u32 = 4;
pub(crate) const WR_ATOMIC_CMP_AND_SWP: u32 = 5;
pub(crate) const WR_ATOMIC_FETCH_AND_ADD: u32 = 6;

pub(crate) const WC_SEND: u32 = 0;
pub(crate) const WC_RDMA_WRITE: u32 = 1;
pub(crate) const WC_RDMA_READ: u32 = 2;
pub(crate) const WC_COMP_SWAP: u32 = 3;
pub(crate) const WC_FETCH_ADD: u32 = 4;
pub(crate) const WC_RECV: u32 = 128;
pub(crate) const WC_RECV_RDMA_WITH_IMM: u32 = 129;

pub(crate) const WC_SUCCESS: u32 = 0;
pub(crate) const WC_WITH_IMM: u32 = 1 << 1;

pub(crate) mod qp_attr_mask {
    pub(crate) const STATE: i32 = 1 << 0;
    pub(crate) const ACCESS_FLAGS: i32 = 1 << 3;
    pub(crate) const PKEY_INDEX: i32 = 1 << 4;
    pub(crate) const PORT: i32 = 1 << 5;
    pub(crate) const QKEY: i32 = 1 << 6;
    pub(crate) const AV: i32 = 1 << 7;
    pub(crate) const PATH_MTU: i32 = 1 << 8;
    pub(crate) const TIMEOUT: i32 = 1 << 9;
    pub(crate) const RETRY_CNT: i32 = 1 << 10;
    pub(crate) const RNR_RETRY: i32 = 1 << 11;
    pub(crate) const RQ_PSN: i32 = 1 << 12;
    pub(crate) const MAX_QP_RD_ATOMIC: i32 = 1 << 13;
    pub(crate) const MIN_RNR_TIMER: i32 = 1 << 15;
    pub(crate) const SQ_PSN: i32 = 1 << 16;
    pub(crate) const MAX_DEST_RD_ATOMIC: i32 = 1 << 17;
    pub(crate) const DEST_QPN: i32 = 1 << 20;
}

/// 1 stands for 256 bytes, and each step doubles that.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mtu(u32);

impl Mtu {
    pub(crate) fn bytes(self) -> usize {
        128 << self.0
    }
}

#[repr(C, align(8))]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Gid([u8; 16]);

/// Posting and polling are inline functions in the header, which call through this table.
#[repr(C)]
pub(super) struct Context {
    device: *mut c_void,
    earlier_ops: [*mut c_void; 11],
    pub(super) poll_cq: unsafe extern "C" fn(cq: *mut c_void, entries: c_int, *mut Wc) -> c_int,
    other_ops: [*mut c_void; 13],
    pub(super) post_send: unsafe extern "C" fn(*mut Qp, *mut SendWr, bad: *mut *mut SendWr) -> c_int,
    pub(super) post_recv: unsafe extern "C" fn(*mut Qp, *mut RecvWr, bad: *mut *mut RecvWr) -> c_int,
}

#[repr(C)]
#[derive(Default)]
pub(super) struct PortAttr {
    pub(super) state: u32,
    max_mtu: Mtu,
    pub(super) active_mtu: Mtu,
    gid_tbl_len_to_pkey_tbl_len: [u8; 22],
    pub(super) lid: u16,
    sm_lid_to_phys_state: [u8; 10],
    pub(super) link_layer: u8,
    flags_to_active_speed_ex: [u8; 9],
}

#[repr(C)]
pub(super) struct Mr {
    context_to_length: [usize; 4],
    handle: u32,
    pub(super) lkey: u32,
    pub(super) rkey: u32,
}

#[repr(C)]
pub(super) struct Qp {
    context_to_srq: [usize; 6],
    handle: u32,
    pub(super) qp_num: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct QpCap {
    pub(super) max_send_wr: u32,
    pub(super) max_recv_wr: u32,
    pub(super) max_send_sge: u32,
    pub(super) max_recv_sge: u32,
    pub(super) max_inline_data: u32,
}

#[repr(C)]
pub(super) struct QpInitAttr {
    pub(super) qp_context: *mut c_void,
    pub(super) send_cq: *mut c_void,
    pub(super) recv_cq: *mut c_void,
    pub(super) srq: *mut c_void,
    pub(super) cap: QpCap,
    pub(super) qp_type: u32,
    pub(super) sq_sig_all: c_int,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct GlobalRoute {
    pub(crate) dgid: Gid,
    pub(crate) flow_label: u32,
    pub(crate) sgid_index: u8,
    pub(crate) hop_limit: u8,
    pub(crate) traffic_class: u8,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct AhAttr {
    pub(crate) grh: GlobalRoute,
    pub(crate) dlid: u16,
    pub(crate) sl: u8,
    pub(crate) src_path_bits: u8,
    pub(crate) static_rate: u8,
    pub(crate) is_global: u8,
    pub(crate) port_num: u8,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct QpAttr {
    pub(crate) qp_state: u32,
    pub(crate) cur_qp_state: u32,
    pub(crate) path_mtu: Mtu,
    pub(crate) path_mig_state: u32,
    pub(crate) qkey: u32,
    pub(crate) rq_psn: u32,
    pub(crate) sq_psn: u32,
    pub(crate) dest_qp_num: u32,
    pub(crate) qp_access_flags: u32,
    pub(crate) cap: QpCap,
    pub(crate) ah_attr: AhAttr,
    pub(crate) alt_ah_attr: AhAttr,
    pub(crate) pkey_index: u16,
    pub(crate) alt_pkey_index: u16,
    pub(crate) en_sqd_async_notify: u8,
    pub(crate) sq_draining: u8,
    pub(crate) max_rd_atomic: u8,
    pub(crate) max_dest_rd_atomic: u8,
    pub(crate) min_rnr_timer: u8,
    pub(crate) port_num: u8,
    pub(crate) timeout: u8,
    pub(crate) retry_cnt: u8,
    pub(crate) rnr_retry: u8,
    pub(crate) alt_port_num: u8,
    pub(crate) alt_timeout: u8,
    pub(crate) rate_limit: u32,
}

#[repr(C)]
pub(super) struct Sge {
    pub(super) addr: u64,
    pub(super) length: u32,
    pub(super) lkey: u32,
}

#[repr(C)]
pub(super) struct RecvWr {
    pub(super) wr_id: u64,
    pub(super) next: *mut Self,
    pub(super) sg_list: *mut Sge,
    pub(super) num_sge: c_int,
}

#[repr(C)]
pub(super) struct SendWr {
    pub(super) wr_id: u64,
    pub(super) next: *mut Self,
    pub(super) sg_list: *mut Sge,
    pub(super) num_sge: c_int,
    pub(super) opcode: u32,
    pub(super) send_flags: u32,
    pub(super) imm_data: u32,
    pub(super) wr: Wr,
    pub(super) xrc_bind_mw_and_tso: [u64; 7],
}

#[repr(C)]
pub(super) union Wr {
    pub(super) rdma: Rdma,
    pub(super) atomic: Atomic,
    pub(super) ud: Ud,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Rdma {
    pub(super) remote_addr: u64,
    pub(super) rkey: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Atomic {
    pub(super) remote_addr: u64,
    pub(super) compare_add: u64,
    pub(super) swap: u64,
    pub(super) rkey: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Ud {
    pub(super) ah: *mut c_void,
    pub(super) remote_qpn: u32,
    pub(super) remote_qkey: u32,
}

#[repr(C)]
#[derive(Default)]
pub(crate) struct Wc {
    pub(crate) wr_id: u64,
    pub(crate) status: u32,
    pub(crate) opcode: u32,
    vendor_err: u32,
    pub(crate) byte_len: u32,
    pub(crate) imm_data: u32,
    qp_num: u32,
    pub(crate) src_qp: u32,
    pub(crate) wc_flags: u32,
    pkey_index_to_dlid_path_bits: [u8; 6],
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    /// The numbers are what gcc gives on x86-64 for the header of rdma-core 56.1.
    #[test]
    fn layouts_match_the_header() {
        macro_rules! assert_layout {
            ($type:ty $(= $size:literal)? $(, $($field:ident).+ = $offset:literal)*) => {
                $(assert_eq!(size_of::<$type>(), $size, stringify!($type));)?
                $(assert_eq!(offset_of!($type, $($field).+), $offset, stringify!($($field).+));)*
            };
        }
        assert_layout!(Context, poll_cq = 96, post_send = 208, post_recv = 216);
        assert_layout!(PortAttr = 56, active_mtu = 8, lid = 34, link_layer = 46);
        assert_layout!(Mr, lkey = 36, rkey = 40);
        assert_layout!(Qp, qp_num = 52);
        assert_layout!(QpInitAttr = 64, cap = 32, qp_type = 52);
        assert_layout!(AhAttr = 32, grh.hop_limit = 21, dlid = 24, port_num = 30);
        assert_layout!(QpAttr = 144, ah_attr = 56, pkey_index = 120, max_rd_atomic = 126, rnr_retry = 132);
        assert_layout!(SendWr = 128, imm_data = 36, wr.atomic.rkey = 64, wr.ud.remote_qkey = 52);
        assert_layout!(RecvWr = 32);
        assert_layout!(Wc = 48, byte_len = 20, wc_flags = 36);
    }
}
