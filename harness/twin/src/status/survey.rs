//! Works out from a chip's state what each of its parts waits for.

use hfi1_chip::Inspection;
use hfi1_csr::reg::*;
use hfi1_csr::{Engine, HfiId, Instance, RcvContext, SendContext, Sender, Source};
use hfi1_fault::{Fault, Kind};
use hfi1_link::StallReason;
use hfi1_model::{Counters, Host, Progress, Simulation};
use hfi1_trace::Level;
use hfi1_wire::Vl;

use super::LastHeaders;
use super::snapshot::{self, Activity, Hfi, Lane, Ring, Status};
use super::waits_for::WaitsFor;

/// The credit counters have 11 bits.
const CREDIT_COUNTER_MASK: u64 = 0x7ff;

impl Status {
    /// Looks at every enabled context and engine.
    pub fn of(simulation: &Simulation<impl Host>, headers: &LastHeaders) -> Self {
        let hfis = simulation.held_hfis().map(|hfi| {
            Survey { hfi, chip: simulation.inspect(hfi), headers }
                .hfi(simulation.port_status(hfi).to_string(), simulation.counters(hfi))
        });
        let faults = simulation.faults().into_iter().filter(|report| report.progress != Progress::Over);
        Self {
            time_s: simulation.now().elapsed().as_picos() as f64 / 1e12,
            hfis: hfis.collect(),
            faults: faults.map(|report| report.to_string()).collect(),
        }
    }
}

struct Survey<'a> {
    hfi: HfiId,
    chip: Inspection<'a>,
    headers: &'a LastHeaders,
}

impl Ring {
    fn level(self) -> Level {
        Level::of_ring(self.head, self.tail, self.entries)
    }
}

impl Survey<'_> {
    fn hfi(&self, port: String, counters: &Counters) -> Hfi {
        let regs = self.chip.regs;
        let has_share = |vl: &Vl| {
            let data = hfi1_csr::Slot::new(vl.slot()).map(|slot| regs.get(SEND_CM_CREDIT_VL, slot));
            data.unwrap_or(regs.get(SEND_CM_CREDIT_VL15, ())).into_bits() != 0
        };
        let lane = |vl: Vl| Lane { vl: vl.into_bits(), free_blocks: self.chip.link.credits(vl) };
        Hfi {
            name: self.hfi.to_string(),
            port,
            counters: serde_json::json!(counters),
            lid: regs.get(DCC_CFG_PORT_CONFIG1, ()).lid(),
            frozen: regs.frozen(),
            link_credits: Vl::all().filter(has_share).map(lane).collect(),
            send_contexts: SendContext::all().filter_map(|context| self.send_context(context)).collect(),
            engines: Engine::all().filter_map(|engine| self.engine(engine)).collect(),
            receive_contexts: RcvContext::all().filter_map(|context| self.receive_context(context)).collect(),
        }
    }

    fn send_context(&self, context: SendContext) -> Option<snapshot::SendContext> {
        let regs = self.chip.regs;
        let sender = Sender::Pio(context);
        let depth = Some(regs.get(SEND_CTXT_CTRL, context)).filter(|control| control.enable())?.depth();
        let control = regs.get(SEND_CTXT_CREDIT_CTRL, context);
        let counts = regs.get(SEND_CTXT_CREDIT_STATUS, context);
        let unreported = counts.freed().wrapping_sub(counts.reported()) & CREDIT_COUNTER_MASK;
        let in_use = self.chip.pio.blocks_in_use(context);
        let withheld = self.fault(Kind::WithholdCredits, |fault| fault.picks_context(regs, context));
        let waits_for = match in_use {
            _ if regs.frozen() => Some(WaitsFor::Unfreeze),
            None => Some(WaitsFor::ContextRestart(regs.get(SEND_CTXT_ERR_STATUS, context))),
            Some(_) if withheld.is_some() && unreported != 0 => withheld,
            Some((1.., _)) => self.at_port(sender).or(Some(WaitsFor::LastPacket)),
            Some((0, partial_blocks @ 1..)) => Some(WaitsFor::PioStores { partial_blocks }),
            Some((0, 0)) => self
                .unanswered(Source::send_credit(context))
                .or_else(|| self.unseen_credits(context))
                .or(control.interrupt().then_some(WaitsFor::CreditInterrupt))
                .or((unreported != 0 && self.chip.pio.starves_its_sender(context))
                    .then_some(WaitsFor::CreditReturn)),
        };
        Some(snapshot::SendContext {
            activity: Activity::new(context.index(), waits_for, self.headers.sent(self.hfi, sender)),
            credits: depth,
            free_credits: in_use.map_or(0, |(whole, parts)| depth.saturating_sub(whole + parts)),
            unreported_credits: unreported,
            threshold: control.threshold(),
            credit_interrupt: control.interrupt(),
        })
    }

    fn unseen_credits(&self, context: SendContext) -> Option<WaitsFor> {
        let regs = self.chip.regs;
        let sent = self.chip.pio.first_credits_spent(context)?;
        let returned =
            Some(regs.get(SEND_CTXT_CREDIT_STATUS, context).reported()).filter(|&blocks| blocks != 0)?;
        let credit_word = regs.get(SEND_CTXT_CREDIT_RETURN_ADDR, context) + 8 * (context.index() % 8);
        Some(WaitsFor::SenderToSeeCredits { sent, returned, credit_word })
    }

    fn engine(&self, engine: Engine) -> Option<snapshot::Engine> {
        let regs = self.chip.regs;
        let sender = Sender::Sdma(engine);
        let descriptors = Ring {
            head: regs.get(SEND_DMA_HEAD, engine) as usize,
            tail: regs.get(SEND_DMA_TAIL, engine) as usize,
            entries: Some(regs.get(SEND_DMA_LEN_GEN, engine).length() * 64)
                .filter(|&entries| entries != 0)?,
        };
        let sources = [Source::sdma_descriptor, Source::sdma_progress, Source::sdma_idle];
        let waits_for = if regs.frozen() {
            Some(WaitsFor::Unfreeze)
        } else if regs.get(SEND_DMA_STATUS, engine).halted() {
            Some(WaitsFor::EngineCleanUp)
        } else if let Some(stall) = self.at_port(sender) {
            Some(stall)
        } else if descriptors.level().used == 0 {
            sources.into_iter().find_map(|source| self.unanswered(source(engine)))
        } else if regs.get(SEND_DMA_CTRL, engine).enable() {
            let mut faults = [Kind::PauseEngine, Kind::SlowEngine].into_iter();
            let fault = faults.find_map(|kind| self.fault(kind, |fault| fault.picks_engine(engine)));
            fault.or(Some(WaitsFor::HostMemory))
        } else {
            Some(WaitsFor::EngineEnable)
        };
        let activity = Activity::new(engine.index(), waits_for, self.headers.sent(self.hfi, sender));
        Some(snapshot::Engine { activity, descriptors })
    }

    fn receive_context(&self, context: RcvContext) -> Option<snapshot::ReceiveContext> {
        let regs = self.chip.regs;
        let control = Some(regs.get(RCV_CTXT_CTRL, context)).filter(|control| control.enable())?;
        let entry_dwords = regs.header_entry_dwords(context).max(1);
        let headers = Ring {
            head: regs.get(RCV_HDR_HEAD, context).dwords() / entry_dwords,
            tail: regs.get(RCV_HDR_TAIL, context) as usize / entry_dwords,
            entries: regs.header_entries(context),
        };
        let eager_buffers = Ring {
            head: regs.get(RCV_EGR_INDEX_HEAD, context) as usize,
            tail: regs.get(RCV_EGR_INDEX_TAIL, context) as usize,
            entries: regs.get(RCV_EGR_CTRL, context).entries(),
        };
        let unread = headers.level().used;
        let queue_full = headers.level().free() <= 1;
        let waits_for = if regs.get(RCV_CTXT_STATUS, context) != 0 {
            Some(if queue_full { WaitsFor::HeaderQueueRoom } else { WaitsFor::EagerRingRoom })
        } else if queue_full && !control.hold_on_queue_full() {
            Some(WaitsFor::HeaderQueueRoomDropping)
        } else if control.interrupt() && unread != 0 {
            let unanswered = self.unanswered(Source::receive_available(context));
            unanswered.or(Some(WaitsFor::HeaderConsumption { unread }))
        } else {
            // Software that polls moves the head only now and then.
            None
        };
        let last_header = self.headers.received(self.hfi, context);
        Some(snapshot::ReceiveContext {
            activity: Activity::new(context.index(), waits_for, last_header),
            headers,
            eager_buffers,
            overflows: regs.get(RCV_HDR_OVFL_CNT, context),
        })
    }

    fn at_port(&self, sender: Sender) -> Option<WaitsFor> {
        Some(match self.chip.link.stall_reason(self.chip.regs, sender)? {
            StallReason::LinkDown => WaitsFor::LinkUp,
            StallReason::SendingOff => WaitsFor::SendEnable,
            StallReason::LinkCredits(vl, needed) => {
                WaitsFor::LinkCredits { vl, needed, available: self.chip.link.credits(vl) }
            }
            StallReason::NoWeight(vl) => WaitsFor::VlWeight(vl),
            StallReason::Traffic => WaitsFor::Arbitration,
        })
    }

    fn fault(&self, kind: Kind, picks: impl Fn(&Fault) -> bool) -> Option<WaitsFor> {
        let (id, fault) =
            self.chip.faults.in_force().find(|(_, fault)| fault.kind() == kind && picks(fault))?;
        Some(WaitsFor::EndOfFault(id, fault.clone()))
    }

    /// The wait for an interrupt that was sent and has not been cleared.
    fn unanswered(&self, source: Source) -> Option<WaitsFor> {
        let (word, bit) = source.position();
        (self.chip.regs.get(CCE_INT_BLOCKED, word) & bit != 0).then_some(WaitsFor::InterruptHandler(source))
    }
}
