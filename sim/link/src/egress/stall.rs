//! Why a sender's oldest packet has not left, for `hfi1-sim status` and for the triggers of faults.

use hfi1_csr::reg::{SEND_CTRL, SEND_HIGH_PRIORITY_LIST, SEND_LOW_PRIORITY_LIST};
use hfi1_csr::{Instance, RegisterFile, Sender, Slot};
use hfi1_wire::LogicalState;
use hfi1_wire::Vl;

use super::Egress;

/// Why a packet that has reached the port is still there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StallReason {
    /// There is no link.
    LinkDown,
    /// `SEND_CTRL` does not enable sending.
    SendingOff,
    /// The packet's VL has fewer link credits than the packet needs.
    LinkCredits(Vl, u32),
    /// The arbiter is on, and neither of its lists gives this VL a turn.
    NoWeight(Vl),
    /// The packet only waits for other packets to leave.
    Traffic,
}

impl Egress {
    pub(crate) fn stall_reason(&self, regs: &RegisterFile, sender: Sender) -> Option<StallReason> {
        let (packet, _) = self.queues[sender].front()?;
        let vl = packet.vl();
        let control = regs.get(SEND_CTRL, ());
        let mut entries = Slot::all().flat_map(|slot| {
            [SEND_LOW_PRIORITY_LIST, SEND_HIGH_PRIORITY_LIST].map(|list| regs.get(list, slot))
        });
        let has_weight = vl == Vl::MANAGEMENT
            || !control.arbiter()
            || entries.any(|entry| entry.vl() == vl.into_bits() && entry.blocks() != 0);
        Some(if self.state == LogicalState::Down {
            StallReason::LinkDown
        } else if !control.enable() {
            StallReason::SendingOff
        } else if !self.affords(packet) {
            StallReason::LinkCredits(vl, packet.credits())
        } else if !has_weight {
            StallReason::NoWeight(vl)
        } else {
            StallReason::Traffic
        })
    }
}
