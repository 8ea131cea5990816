//! The addresses that the built-in manager gives out. Switches without a manager forward by them too.

use hfi1_csr::{HfiId, Instance, SwitchId};
use hfi1_wire::Lid;

/// The LID of the built-in manager and its switch. The HFIs follow in order, and then the other switches.
pub const MANAGER_LID: Lid = Lid(1);

/// The LID of `hfi`.
#[inline]
pub fn lid_of(hfi: HfiId) -> Lid {
    Lid(MANAGER_LID.0 + 1 + hfi.index() as u32)
}

/// The LID of `switch`, in a fabric of so many `hfis`.
pub(crate) fn lid_of_switch(switch: SwitchId, hfis: usize) -> Lid {
    match switch.index() {
        0 => MANAGER_LID,
        index => Lid(MANAGER_LID.0 + (hfis + index) as u32),
    }
}

/// What the manager adds to an HFI's LID to make it an extended one. A switch forwards both.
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

/// The entry of the unicast table that `lid` goes by, in either range.
#[inline]
pub(crate) fn table_index(lid: Lid) -> usize {
    (lid.0 & !EXTENSION) as usize
}
