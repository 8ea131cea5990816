//! Fields of the receive registers.

use bitfield_struct::bitfield;

use crate::{BusAddr, RcvContext, RegisterFile, reg};

/// `RCV_CTRL`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct RcvCtrl {
    pub port_enable: bool,
    pub qp_map: bool,
    pub check_pkey: bool,
    #[bits(1)]
    __: u64,
    pub bypass: bool,
    pub rsm: bool,
    pub extended_psn: bool,
    #[bits(57)]
    __: u64,
}

/// `RCV_BYPASS`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct RcvBypass {
    pub context: u8,
    #[bits(8)]
    __: u64,
    #[bits(5)]
    pub header_dwords: usize,
    #[bits(43)]
    __: u64,
}

/// `RCV_RSM_CFG`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct RsmCfg {
    /// Rule n is on if bit n is set. Other bits chain rules.
    #[bits(4)]
    pub enable: u8,
    #[bits(28)]
    __: u64,
    pub map_offset: u8,
    #[bits(20)]
    __: u64,
    #[bits(3)]
    pub packet_type: u8,
    #[bits(1)]
    __: u64,
}

/// `RCV_RSM_SELECT`. An offset is 64 times the quadword plus the bit in it.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct RsmSelect {
    #[bits(9)]
    pub field1_offset: usize,
    #[bits(7)]
    __: u64,
    #[bits(9)]
    pub field2_offset: usize,
    #[bits(7)]
    __: u64,
    #[bits(9)]
    pub index1_offset: usize,
    #[bits(3)]
    __: u64,
    #[bits(4)]
    pub index1_width: u32,
    #[bits(9)]
    pub index2_offset: usize,
    #[bits(3)]
    __: u64,
    #[bits(4)]
    pub index2_width: u32,
}

/// `RCV_RSM_MATCH`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct RsmMatch {
    pub mask1: u8,
    pub value1: u8,
    pub mask2: u8,
    pub value2: u8,
    #[bits(32)]
    __: u64,
}

/// `RCV_CTXT_CTRL`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct RcvCtxtCtrl {
    pub enable: bool,
    pub one_packet_per_buffer: bool,
    pub hold_on_eager_full: bool,
    pub hold_on_queue_full: bool,
    pub tid_flows: bool,
    pub interrupt: bool,
    pub tail_to_host: bool,
    #[bits(1)]
    __: u64,
    #[bits(3)]
    pub eager_size_code: u8,
    #[bits(53)]
    __: u64,
}

/// A run of RcvArray entries, in groups of eight.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct RcvArraySpan {
    #[bits(13)]
    pub first_group: usize,
    #[bits(19)]
    __: u64,
    #[bits(9)]
    pub groups: usize,
    #[bits(23)]
    __: u64,
}

/// `RCV_KEY_CTRL`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct RcvKeyCtrl {
    pub job_key: u16,
    #[bits(17)]
    __: u64,
    pub enable: bool,
    #[bits(30)]
    __: u64,
}

/// `RCV_HDR_HEAD`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct RcvHdrHead {
    #[bits(19)]
    pub dwords: usize,
    #[bits(13)]
    __: u64,
    /// Headers that raise the interrupt without waiting for the timeout.
    pub interrupt_count: u8,
    #[bits(24)]
    __: u64,
}

/// `RCV_ARRAY`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct RcvArrayEntry {
    #[bits(36)]
    pub page: u64,
    #[bits(4)]
    pub size_code: u8,
    #[bits(23)]
    __: u64,
    /// Whether the write takes effect. It is clear in the filler that completes a write-combined line.
    pub write_enable: bool,
}

/// `RCV_TID_FLOW_TABLE`. Writing 1 clears the two `_seen` bits.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct TidFlow {
    #[bits(11)]
    pub sequence: u32,
    #[bits(20)]
    pub generation: u32,
    #[bits(1)]
    __: u64,
    pub valid: bool,
    pub allow_suppression: bool,
    pub keep_after_sequence_error: bool,
    pub keep_header_on_generation_error: bool,
    pub keep_payload_on_generation_error: bool,
    pub sequence_error_seen: bool,
    pub generation_error_seen: bool,
    #[bits(25)]
    __: u64,
}

/// The bytes that a buffer size code stands for: 4 KiB to 2 MiB, or `None` for an invalid buffer.
pub fn buffer_bytes(size_code: u8) -> Option<usize> {
    (1..=10).contains(&size_code).then(|| 4096 << (size_code - 1))
}

impl RcvArrayEntry {
    /// The buffer's address and size, if the entry is valid.
    pub fn buffer(self) -> Option<(BusAddr, usize)> {
        Some((BusAddr(self.page() << 12), buffer_bytes(self.size_code())?))
    }
}

impl RcvArraySpan {
    /// The index of the first entry.
    pub fn first(self) -> usize {
        self.first_group() * 8
    }

    /// The number of entries.
    pub fn entries(self) -> usize {
        self.groups() * 8
    }
}

register_values!(
    RcvCtrl,
    RcvBypass,
    RsmCfg,
    RsmSelect,
    RsmMatch,
    RcvCtxtCtrl,
    RcvArraySpan,
    RcvKeyCtrl,
    RcvHdrHead,
    RcvArrayEntry,
    TidFlow
);

impl RegisterFile {
    /// The number of entries in a context's header queue.
    pub fn header_entries(&self, context: RcvContext) -> usize {
        self.get(reg::RCV_HDR_CNT, context) as usize * 32
    }

    /// The dwords in each entry of a context's header queue, or 0 if the register holds no valid code.
    pub fn header_entry_dwords(&self, context: RcvContext) -> usize {
        match self.get(reg::RCV_HDR_ENT_SIZE, context) {
            1 => 2,
            2 => 16,
            4 => 32,
            _ => 0,
        }
    }
}
