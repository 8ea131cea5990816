//! Finding the next packet among the descriptors that an engine has read, and what is wrong with it.

use hfi1_csr::flags::SdmaErrors;
use hfi1_wire::Pbc;

use crate::ahg::Mode;
use crate::prefetch::Fetched;

const MAX_DESCRIPTORS: usize = 64;
const MAX_BYTES: usize = 16_383;

/// The extent of one packet.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub(crate) mode: Mode,
    /// Ring slots, those that hold AHG edits included.
    pub(crate) slots: usize,
    /// The packet's length with the PBC.
    pub(crate) bytes: usize,
}

impl Extent {
    /// The packet that starts at the first of `slots`, or `None` if its last descriptor has yet to be read.
    #[inline]
    pub(crate) fn of<'a>(
        mut slots: impl Iterator<Item = &'a Fetched>,
        check_generation: bool,
    ) -> Result<Option<Self>, SdmaErrors> {
        let checked = |slot: &Fetched, first: bool| {
            if check_generation && slot.descriptor.generation() != slot.at.generation {
                Err(SdmaErrors::GEN_MISMATCH)
            } else if slot.descriptor.first() != first {
                Err(SdmaErrors::FIRST_DESC)
            } else {
                Ok(slot.descriptor)
            }
        };

        let Some(first) = slots.next() else { return Ok(None) };
        let mut descriptor = checked(first, true)?;
        let mode = Mode::of(descriptor)?;
        let mut extent = match mode {
            Mode::Generate { header_bytes, edit_slots } => {
                Self { mode, slots: 1 + edit_slots, bytes: header_bytes }
            }
            Mode::Off | Mode::Save => Self { mode, slots: 1, bytes: descriptor.bytes() },
        };
        // Edit slots have neither flags nor a generation.
        if slots.by_ref().take(extent.slots - 1).count() < extent.slots - 1 {
            return Ok(None);
        }
        while !descriptor.last() {
            if extent.slots == MAX_DESCRIPTORS {
                return Err(SdmaErrors::PACKET_DESC_OVERFLOW);
            }
            let Some(next) = slots.next() else { return Ok(None) };
            descriptor = checked(next, false)?;
            extent.slots += 1;
            extent.bytes += descriptor.bytes();
        }
        match extent.bytes {
            bytes if bytes > MAX_BYTES => Err(SdmaErrors::TOO_LONG),
            bytes if bytes % 4 != 0 => Err(SdmaErrors::WRONG_DW),
            bytes if bytes < Pbc::BYTES => Err(SdmaErrors::LENGTH_MISMATCH),
            _ => Ok(Some(extent)),
        }
    }

    /// The packet's slots that name data in host memory.
    pub(crate) fn data_slots(self) -> std::ops::Range<usize> {
        match self.mode {
            Mode::Generate { edit_slots, .. } => 1 + edit_slots..self.slots,
            Mode::Off | Mode::Save => 0..self.slots,
        }
    }

    /// The blocks of packet memory that the packet takes.
    pub(crate) fn blocks(self) -> usize {
        self.bytes.div_ceil(hfi1_wire::BLOCK_BYTES)
    }
}
