//! Automatic header generation: an engine saves a header once, and later packets send it with a few edits.

use hfi1_csr::fields::{AhgEdit, Descriptor};
use hfi1_csr::flags::SdmaErrors;
use hfi1_wire::Pbc;

const HEADER_BYTES: usize = 64;

/// What a packet's first descriptor asks of AHG.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Off,
    /// Send as usual, and save the first descriptor's bytes.
    Save,
    /// Start with a saved header. The first descriptor holds one edit, and each slot after it four more.
    Generate {
        header_bytes: usize,
        edit_slots: usize,
    },
}

impl Mode {
    pub(crate) fn of(first: Descriptor) -> Result<Self, SdmaErrors> {
        let fits = |bytes: usize| bytes.is_multiple_of(4) && (Pbc::BYTES..=HEADER_BYTES).contains(&bytes);
        let header_bytes = if first.ahg_dwords() == 0 { HEADER_BYTES } else { first.ahg_dwords() * 4 };
        match first.ahg_mode() {
            0 => Ok(Self::Off),
            1 if !first.address().is_multiple_of(4) => Err(SdmaErrors::HEADER_ADDRESS),
            1 if fits(first.bytes()) => Ok(Self::Save),
            mode @ 2..=4 if fits(header_bytes) => {
                Ok(Self::Generate { header_bytes, edit_slots: usize::from(mode) - 2 })
            }
            1..=4 => Err(SdmaErrors::HEADER_LENGTH),
            _ => Err(SdmaErrors::HEADER_SELECT),
        }
    }
}

/// A header with its PBC.
pub(crate) type Header = [u8; HEADER_BYTES];

/// An engine's saved headers.
pub(crate) struct SavedHeaders([Header; 32]);

impl Default for SavedHeaders {
    fn default() -> Self {
        Self([[0; HEADER_BYTES]; 32])
    }
}

impl SavedHeaders {
    /// Saves what `first` described: `pbc`, and the start of `contents`.
    pub(crate) fn save(&mut self, first: Descriptor, pbc: &[u8; Pbc::BYTES], contents: &[u8]) {
        let (saved_pbc, rest) = self.0[first.ahg_index()][..first.bytes()].split_at_mut(Pbc::BYTES);
        saved_pbc.copy_from_slice(pbc);
        rest.copy_from_slice(&contents[..rest.len()]);
    }

    /// Makes an edited copy of a saved header. The original stays: the driver leaves out edits that equal it.
    pub(crate) fn generate(&self, first: Descriptor, edit_slots: impl Iterator<Item = Descriptor>) -> Header {
        let mut header = self.0[first.ahg_index()];
        let in_slot = |slot: Descriptor| {
            (0..4).map(move |index| AhgEdit::from_bits((slot.into_bits() >> (32 * index)) as u32))
        };
        for edit in [first.ahg_edit()].into_iter().chain(edit_slots.flat_map(in_slot)).filter(AhgEdit::valid)
        {
            let width = if edit.width() == 0 { 16 } else { edit.width() };
            let field = ((1 << width) - 1) << edit.first_bit();
            let dword = &mut header.as_chunks_mut().0[edit.dword()];
            *dword = (u32::from_le_bytes(*dword) & !field
                | u32::from(edit.value()) << edit.first_bit() & field)
                .to_le_bytes();
        }
        header
    }
}
