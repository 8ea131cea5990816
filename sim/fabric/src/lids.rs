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
