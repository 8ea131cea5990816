//! The checker's rules that follow from register writes alone. A card gives no sign of these mistakes, and the
//! model behaves as a card does: the checker only reports.

use hfi1_bus::Bus;
use hfi1_csr::fields::{LenGen, RcvHdrHead, SendCtxtCtrl};
use hfi1_csr::reg::*;
use hfi1_csr::{Csr, Engine, Location, RcvContext, Write};
use hfi1_trace::Mistake;

#[inline]
pub(crate) fn written(bus: &mut Bus, register: Location, write: &Write) {
    if write.previous == write.value {
        return;
    }
    let receives = |bus: &Bus, context: RcvContext| bus.regs.get(RCV_CTXT_CTRL, context).enable();
    let shapes_live_queue = match write.csr {
        Csr::RCV_HDR_HEAD(context) if receives(bus, context) => {
            let [from, to] =
                [write.previous, write.value].map(|head| RcvHdrHead::from_bits(head).dwords() as u64);
            return check_head(bus, register, from, to, bus.regs.get(RCV_HDR_TAIL, context));
        }
        Csr::RCV_EGR_INDEX_HEAD(context) if receives(bus, context) => {
            let to = bus.regs.stored(register);
            let tail = bus.regs.get(RCV_EGR_INDEX_TAIL, context);
            return check_head(bus, register, write.previous, to, tail);
        }
        Csr::SEND_DMA_TAIL(engine) if bus.regs.engine_runs(engine) => {
            return check_tail(bus, engine, write.previous);
        }
        Csr::RCV_HDR_ADDR(context)
        | Csr::RCV_HDR_CNT(context)
        | Csr::RCV_HDR_ENT_SIZE(context)
        | Csr::RCV_EGR_CTRL(context)
        | Csr::RCV_TID_CTRL(context) => receives(bus, context),
        Csr::SEND_CTXT_CTRL(_) => SendCtxtCtrl::from_bits(write.previous & write.value).enable(),
        Csr::SEND_CTXT_CREDIT_RETURN_ADDR(context) => bus.regs.get(SEND_CTXT_CTRL, context).enable(),
        Csr::SEND_DMA_BASE_ADDR(engine) | Csr::SEND_DMA_HEAD_ADDR(engine) | Csr::SEND_DMA_MEMORY(engine) => {
            bus.regs.engine_runs(engine)
        }
        Csr::SEND_DMA_LEN_GEN(engine) => {
            LenGen::from_bits(write.previous ^ write.value).length() != 0 && bus.regs.engine_runs(engine)
        }
        _ => false,
    };
    let value = bus.regs.stored(register);
    if shapes_live_queue && value != write.previous {
        bus.mistake(Mistake::LiveQueue(register, write.previous, value));
    }
}

/// Whether going round a ring from `first` to `last` meets `place`.
#[inline]
fn lies_between(first: u64, place: u64, last: u64) -> bool {
    place.wrapping_sub(first) <= last.wrapping_sub(first)
}

#[inline]
fn check_head(bus: &mut Bus, head: Location, from: u64, to: u64, tail: u64) {
    if !lies_between(from, to, tail) {
        bus.mistake(Mistake::HeadPastTail { head, from: from as u32, to: to as u32, tail: tail as u32 });
    }
}

#[inline]
fn check_tail(bus: &mut Bus, engine: Engine, from: u64) {
    let head = bus.regs.get(SEND_DMA_HEAD, engine);
    let to = bus.regs.get(SEND_DMA_TAIL, engine);
    if !lies_between(head, from, to) {
        bus.mistake(Mistake::TailPastHead { engine, from: from as u16, to: to as u16, head: head as u16 });
    }
}
