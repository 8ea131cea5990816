//! Registers that hold a set of conditions, and the names of the slots in counter arrays.

use std::fmt;

use bitflags::bitflags;

bitflags! {
    /// Send checks. One numbering serves to enable them and to report which failed.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct SendChecks: u64 {
        /// Enables the send checks as a whole.
        const ENABLE = 1;
        /// The VL is forbidden.
        const VL = 1 << 1;
        /// A KDETH packet has another job key.
        const JOB_KEY = 1 << 2;
        /// The packet has another P_Key.
        const PARTITION_KEY = 1 << 3;
        /// A 9B packet has another source LID.
        const SLID = 1 << 4;
        /// The opcode is not allowed.
        const OPCODE = 1 << 5;
        /// A 9B packet's SC does not map to its VL.
        const VL_MAPPING = 1 << 6;
        /// A 16B packet's SC does not map to its VL.
        const BYPASS_VL_MAPPING = 1 << 7;
        /// The packet is raw.
        const RAW = 1 << 8;
        /// The packet is raw IPv6.
        const RAW_IPV6 = 1 << 9;
        /// The packet has a GRH.
        const GRH = 1 << 10;
        /// The packet is 16B.
        const BYPASS = 1 << 11;
        /// The packet is KDETH.
        const KDETH = 1 << 12;
        /// The packet is not KDETH.
        const NON_KDETH = 1 << 13;
        /// A 9B packet ends inside its headers.
        const TOO_SMALL = 1 << 14;
        /// A 16B packet ends inside its headers.
        const BYPASS_TOO_SMALL = 1 << 15;
        /// The PBC asks for a damaged packet.
        const PBC_TEST = 1 << 16;
        /// A 9B header and the PBC disagree on the length.
        const BAD_LENGTH = 1 << 17;
        /// A 9B packet exceeds its VL's limit.
        const TOO_LONG = 1 << 18;
        /// A 16B packet exceeds its VL's limit.
        const BYPASS_TOO_LONG = 1 << 19;
        /// The PBC asks for a static rate.
        const STATIC_RATE = 1 << 20;
        /// A 16B header and the PBC disagree on the length.
        const BYPASS_BAD_LENGTH = 1 << 21;
    }

    /// Why a send context halted.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct SendCtxtErrors: u64 {
        /// A block went through the wrong one of the two aliases.
        const INCONSISTENT_SOP = 1;
        /// A packet failed a send check.
        const DISALLOWED_PACKET = 1 << 1;
        /// One store covered two blocks.
        const WRITE_CROSSES_BOUNDARY = 1 << 2;
        /// A store hit a block that had not been freed.
        const WRITE_OVERFLOW = 1 << 3;
        /// A store lay beyond the ring.
        const WRITE_OUT_OF_BOUNDS = 1 << 4;
    }

    /// Why an SDMA engine halted.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct SdmaErrors: u64 {
        /// A packet's bytes are no multiple of four.
        const WRONG_DW = 1;
        /// A descriptor is from another lap of the ring.
        const GEN_MISMATCH = 1 << 1;
        /// A packet exceeds 16383 bytes.
        const TOO_LONG = 1 << 2;
        /// The tail lies outside the ring.
        const TAIL_OUT_OF_BOUNDS = 1 << 3;
        /// The first flag is missing or misplaced.
        const FIRST_DESC = 1 << 4;
        /// A descriptor or its data could not be read.
        const MEM_READ = 1 << 5;
        /// The host asked for the halt.
        const HALT = 1 << 6;
        /// The descriptors and the PBC disagree on the length.
        const LENGTH_MISMATCH = 1 << 7;
        /// A packet has more than 64 descriptors.
        const PACKET_DESC_OVERFLOW = 1 << 8;
        /// The AHG mode does not exist.
        const HEADER_SELECT = 1 << 10;
        /// A header to be saved is not on a dword boundary.
        const HEADER_ADDRESS = 1 << 11;
        /// A header to be saved or generated has an impossible length.
        const HEADER_LENGTH = 1 << 12;
    }

    /// What the 8051 has to tell the host.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct HostMessages: u64 {
        /// The neighbour sent an idle message.
        const IDLE_MESSAGE = 1 << 2;
        /// The neighbour's capabilities are there to be read.
        const VERIFY_CAP = 1 << 6;
        /// The link is up.
        const LINK_UP = 1 << 7;
        /// The neighbour went away.
        const LINK_GOING_DOWN = 1 << 8;
        /// The link has lost a lane, and goes on with the others.
        const LINK_WIDTH_DOWNGRADED = 1 << 9;
        /// Training has failed after the host accepted the neighbour's capabilities.
        const FAILED_LNI_VERIFY_CAP2 = 1 << 26;
    }
}

impl SdmaErrors {
    /// What a failed DMA read gives. Seen on a card: engine error 0x21.
    pub const FAILED_DMA: Self = Self::MEM_READ.union(Self::WRONG_DW);
}

impl HostMessages {
    /// The error with this number, of the 32 that lie above the messages.
    pub fn error(number: u8) -> Self {
        Self::from_bits_retain(1 << (16 + number % 32))
    }
}

macro_rules! flag_values {
    ($($name:ident),*) => {$(
        impl crate::Value for $name {
            fn from_raw(raw: u64) -> Self {
                Self::from_bits_retain(raw)
            }

            fn raw(self) -> u64 {
                self.bits()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                bitflags::parser::to_writer(self, f)
            }
        }
    )*};
}

flag_values!(SendChecks, SendCtxtErrors, SdmaErrors, HostMessages);

/// Slots of `RCV_COUNTER_ARRAY32` and `RCV_COUNTER_ARRAY64`.
pub mod rcv_counter {
    use crate::Slot;

    /// Packets whose header gave another length.
    pub const LENGTH_ERR: Slot<24> = Slot::at(0);
    /// Packets that ended inside their headers.
    pub const SHORT_ERR: Slot<24> = Slot::at(2);
    /// Packets with a bad ICRC.
    pub const ICRC_ERR: Slot<24> = Slot::at(6);
    /// Packets that ended marked as bad.
    pub const EBP: Slot<24> = Slot::at(9);
    /// Packets that found the receive buffer full.
    pub const BUF_OVFL: Slot<24> = Slot::at(10);
    /// Payloads lost to a full eager ring.
    pub const TID_FULL_ERR: Slot<24> = Slot::at(18);
    /// Payloads lost to an invalid buffer.
    pub const TID_VALID_ERR: Slot<24> = Slot::at(19);
    /// Expected packets of another generation.
    pub const FLOW_GEN_MISMATCH: Slot<24> = Slot::at(20);
    /// Packets held by a full eager ring.
    pub const EGR_STALL: Slot<24> = Slot::at(22);
    /// Expected packets out of sequence.
    pub const FLOW_SEQ_MISMATCH: Slot<24> = Slot::at(23);
    /// Packets received.
    pub const PACKETS: Slot<2> = Slot::at(0);
    /// Dwords received.
    pub const DWORDS: Slot<2> = Slot::at(1);
}

/// Slots of `SEND_COUNTER_ARRAY32` and `SEND_COUNTER_ARRAY64`.
pub mod send_counter {
    use crate::Slot;

    /// Packets on an unsupported VL.
    pub const UNSUP_VL_ERR: Slot<7> = Slot::at(0);
    /// Packets whose header and PBC gave different lengths.
    pub const LEN_ERR: Slot<7> = Slot::at(1);
    /// Packets that were too long or too short.
    pub const MAX_MIN_LEN_ERR: Slot<7> = Slot::at(2);
    /// Times that the port fell idle although packets waited.
    pub const FLOW_STALL: Slot<7> = Slot::at(4);
    /// Packets discarded for the link's state.
    pub const DROPPED: Slot<7> = Slot::at(5);
    /// Packets that failed a send check.
    pub const HEADERS_ERR: Slot<7> = Slot::at(6);
    /// Packets sent.
    pub const PACKETS: Slot<30> = Slot::at(0);
    /// Dwords sent.
    pub const DWORDS: Slot<30> = Slot::at(1);
    /// Core clocks in which the port was idle although packets waited.
    pub const WAIT: Slot<30> = Slot::at(2);

    /// Flits sent on one of the nine VLs.
    pub const fn vl_flits(lane: usize) -> Slot<30> {
        Slot::at(3 + lane)
    }

    /// Packets sent on one of the nine VLs.
    pub const fn vl_packets(lane: usize) -> Slot<30> {
        Slot::at(12 + lane)
    }

    /// Core clocks in which one of the nine VLs had a packet, and was not sending.
    pub const fn vl_wait(lane: usize) -> Slot<30> {
        Slot::at(21 + lane)
    }
}
