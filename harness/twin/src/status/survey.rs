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

const UNFREEZE: &str = "the driver to unfreeze the chip";
/// The credit counters have 11 bits.
const CREDIT_COUNTER_MASK: u64 = 0x7ff;

impl Status {
    /// Looks at every enabled context and engine.
    pub fn of(simulation: &Simulation<impl Host>, headers: &LastHeaders) -> Self {
        let hfis = simulation.hfis().map(|hfi| {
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
            _ if regs.frozen() => Some(UNFREEZE.to_owned()),
            None => Some(format!(
                "the driver to restart it after a halt ({})",
                regs.get(SEND_CTXT_ERR_STATUS, context)
            )),
            Some(_) if withheld.is_some() && unreported != 0 => withheld,
            Some((1.., _)) => {
                Some(self.at_port(sender).unwrap_or_else(|| "its last packet to leave".to_owned()))
            }
            Some((0, parts @ 1..)) => {
                Some(format!("the rest of a packet's stores; {parts} blocks hold parts of one"))
            }
            Some((0, 0)) => self
                .unanswered(Source::send_credit(context))
                .or_else(|| self.unseen_credits(context))
                .or_else(|| {
                    let stuck = control
                        .interrupt()
                        .then_some("nothing, but software waits for its credit interrupt")?;
                    Some(format!("{stuck}, and only a forced return or more traffic would raise that"))
                }),
        };
        Some(snapshot::SendContext {
            activity: Activity {
                number: context.index(),
                waits_for,
                last_header: self.headers.sent(self.hfi, sender),
            },
            credits: depth,
            free_credits: in_use.map_or(0, |(whole, parts)| depth.saturating_sub(whole + parts)),
            unreported_credits: unreported,
            threshold: control.threshold(),
            credit_interrupt: control.interrupt(),
        })
    }

    fn unseen_credits(&self, context: SendContext) -> Option<String> {
        let regs = self.chip.regs;
        let sent = self.chip.pio.first_credits_spent(context)?;
        let returned =
            Some(regs.get(SEND_CTXT_CREDIT_STATUS, context).reported()).filter(|&blocks| blocks != 0)?;
        let word = regs.get(SEND_CTXT_CREDIT_RETURN_ADDR, context) + 8 * (context.index() % 8);
        Some(format!(
            "its sender, which stopped after {sent} blocks, where its first credits ran out. \
             The chip has returned {returned} to the word at {word}; the sender may be reading another"
        ))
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
            Some(UNFREEZE.to_owned())
        } else if regs.get(SEND_DMA_STATUS, engine).halted() {
            Some("the driver to clean it up after a halt".to_owned())
        } else if let Some(obstacle) = self.at_port(sender) {
            Some(obstacle)
        } else if descriptors.level().used == 0 {
            sources.into_iter().find_map(|source| self.unanswered(source(engine)))
        } else if regs.get(SEND_DMA_CTRL, engine).enable() {
            let mut faults = [Kind::PauseEngine, Kind::SlowEngine].into_iter();
            let fault = faults.find_map(|kind| self.fault(kind, |fault| fault.picks_engine(engine)));
            fault.or_else(|| Some("its reads of host memory, or the last descriptor of a packet".to_owned()))
        } else {
            Some("the driver to enable it, which it does when the port is Active".to_owned())
        };
        let activity =
            Activity { number: engine.index(), waits_for, last_header: self.headers.sent(self.hfi, sender) };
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
            let queue = if queue_full { "header queue" } else { "eager ring" };
            Some(format!("software to make room in its full {queue}; until then it holds up the whole port"))
        } else if queue_full && !control.hold_on_queue_full() {
            Some("software to make room in its full header queue; until then it drops its packets".to_owned())
        } else if control.interrupt() && unread != 0 {
            let unanswered = self.unanswered(Source::receive_available(context));
            unanswered.or_else(|| Some(format!("software to consume {unread} headers")))
        } else {
            // Software that polls moves the head only now and then.
            None
        };
        let last_header = self.headers.received(self.hfi, context);
        Some(snapshot::ReceiveContext {
            activity: Activity { number: context.index(), waits_for, last_header },
            headers,
            eager_buffers,
            overflows: regs.get(RCV_HDR_OVFL_CNT, context),
        })
    }

    fn at_port(&self, sender: Sender) -> Option<String> {
        Some(match self.chip.link.stall_reason(self.chip.regs, sender)? {
            StallReason::LinkDown => "the link to come up".to_owned(),
            StallReason::SendingOff => "the driver to enable sending in SEND_CTRL".to_owned(),
            StallReason::LinkCredits(vl, needed) => format!(
                "link credits on {vl}: it needs {needed} blocks and has {}. A receiver is slow, or the VL has no share",
                self.chip.link.credits(vl)
            ),
            StallReason::NoWeight(vl) => {
                format!("the manager to give {vl} a weight in the arbitration lists")
            }
            StallReason::Traffic => "its turn on the link".to_owned(),
        })
    }

    fn fault(&self, kind: Kind, picks: impl Fn(&Fault) -> bool) -> Option<String> {
        let (id, fault) =
            self.chip.faults.in_force().find(|(_, fault)| fault.kind() == kind && picks(fault))?;
        Some(format!("the end of fault {id} ({fault})"))
    }

    /// An interrupt that was sent and has not been cleared.
    fn unanswered(&self, source: Source) -> Option<String> {
        let (word, bit) = source.position();
        (self.chip.regs.get(CCE_INT_BLOCKED, word) & bit != 0)
            .then(|| format!("the driver to handle and clear interrupt source {source}"))
    }
}
