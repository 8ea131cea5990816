//! Fields of the send registers, and of what the transmit engine exchanges with host memory.

use bitfield_struct::bitfield;

/// `SEND_CTRL`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct SendCtrl {
    pub enable: bool,
    pub arbiter: bool,
    /// Resets the link credits. The bit clears itself, and `__cm_reset` waits for that without a timeout.
    pub credit_manager_reset: bool,
    pub unsupported_vls: u8,
    #[bits(53)]
    __: u64,
}

/// `SEND_BTH_QP` and `RCV_BTH_QP`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct KdethPrefix {
    #[bits(16)]
    __: u64,
    pub prefix: u8,
    #[bits(40)]
    __: u64,
}

/// `SEND_PIO_INIT_CTXT`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct PioInit {
    pub all: bool,
    pub single: bool,
    #[bits(6)]
    __: u64,
    #[bits(8)]
    pub context: usize,
    #[bits(48)]
    __: u64,
}

/// The bits of `SEND_PIO_ERR_STATUS` that the model sets without a fault.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct PioErrors {
    /// `PioWriteBadCtxt`: a store went to a context that is off.
    pub write_bad_context: bool,
    #[bits(63)]
    __: u64,
}

/// The bits of `SEND_EGRESS_ERR_STATUS` that the model sets without a fault.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct EgressErrors {
    #[bits(5)]
    __: u64,
    /// A data packet met a port that is not Active.
    pub incorrect_link_state: bool,
    #[bits(10)]
    __: u64,
    /// A bit for each SDMA engine whose packet failed a send check.
    pub disallowed_engines: u16,
    #[bits(32)]
    __: u64,
}

/// `SEND_CTXT_CTRL`, in blocks.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct SendCtxtCtrl {
    pub enable: bool,
    #[bits(31)]
    __: u64,
    #[bits(14)]
    pub base: usize,
    #[bits(2)]
    __: u64,
    #[bits(11)]
    pub depth: usize,
    #[bits(5)]
    __: u64,
}

/// `SEND_CTXT_CREDIT_CTRL`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct CreditCtrl {
    /// Unreported blocks that cause a return, or 0 for never.
    #[bits(11)]
    pub threshold: u64,
    #[bits(5)]
    __: u64,
    pub early_return: bool,
    pub interrupt: bool,
    #[bits(46)]
    __: u64,
}

/// `SEND_CTXT_CREDIT_STATUS`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct CreditStatus {
    #[bits(11)]
    pub reported: u64,
    #[bits(21)]
    __: u64,
    #[bits(11)]
    pub freed: u64,
    #[bits(21)]
    __: u64,
}

/// The word that returns a context's credits: the driver's `hw_free`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct CreditWord {
    #[bits(11)]
    pub freed: u64,
    pub halted: bool,
    pub due_to_pbc: bool,
    pub due_to_threshold: bool,
    pub due_to_error: bool,
    pub due_to_force: bool,
    #[bits(48)]
    __: u64,
}

/// `SEND_CTXT_CHECK_JOB_KEY` and `SEND_DMA_CHECK_JOB_KEY`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct CheckJobKey {
    pub key: u16,
    pub mask: u16,
    pub allow_permissive: bool,
    #[bits(31)]
    __: u64,
}

/// `SEND_CTXT_CHECK_OPCODE` and `SEND_DMA_CHECK_OPCODE`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct CheckOpcode {
    pub opcode: u8,
    pub mask: u8,
    #[bits(48)]
    __: u64,
}

/// `SEND_DMA_CTRL`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct SdmaCtrl {
    pub enable: bool,
    pub halt: bool,
    pub clean_up: bool,
    pub interrupts: bool,
    #[bits(60)]
    __: u64,
}

/// `SEND_DMA_STATUS`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct SdmaStatus {
    #[bits(56)]
    __: u64,
    pub halted: bool,
    pub cleaned_up: bool,
    #[bits(6)]
    __: u64,
}

/// `SEND_DMA_LEN_GEN`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct LenGen {
    #[bits(6)]
    __: u64,
    /// Ring size in units of 64 descriptors.
    #[bits(10)]
    pub length: usize,
    #[bits(2)]
    pub generation: u8,
    /// Enables the generation check. Going to 1 also loads `generation`.
    pub check_generation: bool,
    #[bits(45)]
    __: u64,
}

/// `SEND_DMA_MEMORY`, in blocks.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct SdmaMemory {
    #[bits(16)]
    pub first: usize,
    #[bits(16)]
    pub blocks: usize,
    #[bits(32)]
    __: u64,
}

impl LenGen {
    /// The descriptors in the ring.
    #[inline]
    pub fn slots(self) -> usize {
        self.length() * 64
    }
}

register_values!(
    SendCtrl,
    KdethPrefix,
    PioInit,
    SendCtxtCtrl,
    CreditCtrl,
    CreditStatus,
    CreditWord,
    CheckJobKey,
    CheckOpcode,
    SdmaCtrl,
    SdmaStatus,
    LenGen,
    SdmaMemory
);

/// An SDMA descriptor, as it lies in the ring.
#[bitfield(u128)]
#[derive(PartialEq, Eq)]
pub struct Descriptor {
    #[bits(48)]
    pub address: u64,
    #[bits(14)]
    pub bytes: usize,
    pub last: bool,
    pub first: bool,
    pub head_to_host: bool,
    pub interrupt: bool,
    #[bits(2)]
    pub generation: u8,
    /// How much of the saved header to use; 0 means 16. The AHG fields count on a first descriptor only.
    #[bits(4)]
    pub ahg_dwords: usize,
    #[bits(5)]
    pub ahg_index: usize,
    #[bits(3)]
    pub ahg_mode: u8,
    __: u16,
    #[bits(32)]
    pub ahg_edit: AhgEdit,
}

/// One change that automatic header generation makes to a saved header.
#[bitfield(u32)]
#[derive(PartialEq, Eq)]
pub struct AhgEdit {
    pub value: u16,
    /// The dword of the header to edit. 0 is the low dword of the PBC.
    #[bits(4)]
    pub dword: usize,
    /// The bits to replace. 0 means 16.
    #[bits(4)]
    pub width: u32,
    #[bits(5)]
    pub first_bit: u32,
    #[bits(2)]
    __: u8,
    pub valid: bool,
}
