//! The states of a chip that a fault can wait for.

use hfi1_csr::reg::*;
use hfi1_csr::{Engine, Instance, RcvContext, RegisterFile, SendContext, Sender};
use hfi1_fault::State;
use hfi1_link::StallReason;
use hfi1_trace::Level;
use hfi1_wire::PortStatus;

use crate::units::Units;

pub(super) fn is_in(units: &Units, regs: &RegisterFile, state: State) -> bool {
    match state {
        State::CreditWait => SendContext::all().any(|context| units.pio.sender_waits(regs, context)),
        State::LinkCreditWait => Sender::all().any(|sender| {
            matches!(units.link.stall_reason(regs, sender), Some(StallReason::LinkCredits(..)))
        }),
        State::EngineBusy => rings(regs).any(|ring| ring.used != 0),
        State::RingFull => rings(regs).any(|ring| ring.used != 0 && 8 * ring.used >= 7 * ring.size),
        State::ReceiverFull => RcvContext::all().any(|context| is_full(regs, context)),
        State::Frozen => regs.frozen(),
        State::Training => matches!(units.link.status(), PortStatus::Training | PortStatus::NoNeighbour),
        State::Active => units.link.status() == PortStatus::Active,
    }
}

fn rings(regs: &RegisterFile) -> impl Iterator<Item = Level> {
    Engine::all().filter(|&engine| regs.engine_runs(engine)).map(|engine| Level::of_engine(regs, engine))
}

fn is_full(regs: &RegisterFile, context: RcvContext) -> bool {
    regs.get(RCV_CTXT_CTRL, context).enable()
        && (regs.get(RCV_CTXT_STATUS, context) != 0 || Level::of_header_queue(regs, context).free() <= 1)
}
