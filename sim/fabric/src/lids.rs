//! The addresses that the switch forwards by, and that a port must therefore be given.

use hfi1_csr::{HfiId, Instance};
use hfi1_wire::Lid;

/// The LID of the built-in manager. The HFIs follow in order.
pub const MANAGER_LID: Lid = Lid(1);

/// The LID of `hfi`.
#[inline]
pub fn lid_of(hfi: HfiId) -> Lid {
    Lid(MANAGER_LID.0 + 1 + hfi.index() as u32)
}

/// What the manager adds to an HFI's LID to make it an extended one. The switch forwards both.
const EXTENSION: u32 = 0x10_0000;

/// The LIDs that the built-in manager assigns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LidRange {
    /// LIDs that fit into a 9B header.
    Standard,
    /// LIDs that fit only into a 16B header.
    Extended,
}

impl LidRange {
    pub(crate) fn lid_of(self, hfi: HfiId) -> Lid {
        match self {
            Self::Standard => lid_of(hfi),
            Self::Extended => Lid(lid_of(hfi).0 | EXTENSION),
        }
    }
}

/// The HFI that `lid` belongs to, in either range.
#[inline]
pub(crate) fn hfi_with(lid: Lid) -> Option<HfiId> {
    HfiId::new((lid.0 & !EXTENSION).checked_sub(MANAGER_LID.0 + 1)? as usize)
}
