//! Which packets the port refuses to send, and the errors that it reports for them.

use hfi1_bus::{Bus, Departure, Transfer};
use hfi1_csr::fields::EgressErrors;
use hfi1_csr::flags::{SendChecks, send_counter};
use hfi1_csr::reg::*;
use hfi1_csr::{Instance, RegisterFile, Sender, banks};
use hfi1_trace::DropReason;
use hfi1_wire::{LogicalState, Packet, Vl};

use super::{Egress, checks};

impl Egress {
    /// Why `packet` must be dropped, if it must. While the link is down packets wait: the freeze that follows drops
    /// them.
    #[inline(always)]
    pub(super) fn drop_reason(
        &self,
        regs: &RegisterFile,
        sender: Sender,
        packet: &Packet,
    ) -> Option<DropReason> {
        let failed = checks::failures(regs, sender, packet);
        let vl = packet.vl();
        if !failed.is_empty() {
            Some(DropReason::SendCheck(sender, failed))
        } else if vl == Vl::MANAGEMENT {
            None
        } else if !vl.exists() || regs.get(SEND_CTRL, ()).unsupported_vls() >> vl.into_bits() & 1 != 0 {
            Some(DropReason::UnsupportedVl(vl))
        } else {
            matches!(self.state, LogicalState::Init | LogicalState::Armed)
                .then_some(DropReason::PortState(self.state))
        }
    }

    #[cold]
    pub(super) fn refuse(&mut self, bus: &mut Bus, sender: Sender, packet: Packet, reason: DropReason) {
        let pbc = packet.pbc();
        bus.drop_outgoing(packet, reason);
        let departure = match reason {
            DropReason::SendCheck(_, failed) => {
                self.report_failed_checks(bus, sender, failed);
                Departure::Refused
            }
            DropReason::UnsupportedVl(_) => {
                bus.regs.count(SEND_COUNTER_ARRAY32, send_counter::UNSUP_VL_ERR, 1);
                Departure::Gone
            }
            DropReason::PortState(_) => {
                bus.regs.count(SEND_COUNTER_ARRAY32, send_counter::DROPPED, 1);
                bus.latch_errors(
                    banks::EGRESS,
                    (),
                    EgressErrors::new().with_incorrect_link_state(true).into_bits(),
                );
                Departure::Gone
            }
            other => unreachable!("the port drops no packet because {other}"),
        };
        bus.hand_over(Transfer::Departed(sender, pbc, departure));
    }

    fn report_failed_checks(&mut self, bus: &mut Bus, sender: Sender, failed: SendChecks) {
        bus.regs.count(SEND_COUNTER_ARRAY32, send_counter::HEADERS_ERR, 1);
        let bad_length = SendChecks::BAD_LENGTH | SendChecks::BYPASS_BAD_LENGTH;
        let too_long = SendChecks::TOO_LONG | SendChecks::BYPASS_TOO_LONG;
        let too_small = SendChecks::TOO_SMALL | SendChecks::BYPASS_TOO_SMALL;
        for (counter, checks) in
            [(send_counter::LEN_ERR, bad_length), (send_counter::MAX_MIN_LEN_ERR, too_long | too_small)]
        {
            bus.regs.count(SEND_COUNTER_ARRAY32, counter, failed.intersects(checks).into());
        }
        bus.regs.update(SEND_EGRESS_ERR_INFO, (), |info| info | failed);
        bus.regs.set(SEND_EGRESS_ERR_SOURCE, (), sender.index() as u64);
        match sender {
            // The context is about to halt, and nothing may overtake that.
            Sender::Pio(_) => self.abandon_queue(bus, sender),
            Sender::Sdma(engine) => {
                let errors = EgressErrors::new().with_disallowed_engines(1 << engine.index());
                bus.latch_errors(banks::EGRESS, (), errors.into_bits())
            }
        }
    }
}
