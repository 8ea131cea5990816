//! The port and all that brings it up: the card's EPROM, cable and SerDes, the 8051 that trains the link, and the
//! two directions of the link itself, with their checks, credits and arbitration.
#![forbid(unsafe_code)]

mod board;
mod cable;
mod controller;
mod egress;
mod ingress;

use hfi1_bus::{Bus, Release};
use hfi1_csr::fields::{CceDcCtrl, DccErrors};
use hfi1_csr::reg::DC_DC8051_CFG_LOCAL_GUID;
use hfi1_csr::{Block, Csr, RegisterFile, Sender, Write};
use hfi1_fault::{FaultId, Kind};
use hfi1_time::{Clock, LinkTimer, Timing};
use hfi1_wire::{Guid, Packet, Signal, Vl, Width};
use hfi1_wire::{LogicalState, PortStatus};

use crate::board::Board;
use crate::cable::{Cable, Control};
use crate::controller::Controller;
use crate::egress::Egress;
pub use crate::egress::stall::StallReason;
use crate::ingress::Ingress;

/// The link unit.
pub struct Link {
    guid: Guid,
    board: Board,
    controller: Controller,
    egress: Egress,
    ingress: Ingress,
    cable: Cable,
}

impl Link {
    /// A port that needs [`Self::reset`] before it is used.
    pub fn new(guid: Guid) -> Self {
        Self {
            guid,
            board: Board::default(),
            controller: Controller::default(),
            egress: Egress::default(),
            ingress: Ingress::default(),
            cable: Cable::default(),
        }
    }

    /// Follows a reset of the function. Its senders have withdrawn their packets, and its registers are reset.
    pub fn reset(&mut self, bus: &mut Bus) {
        self.egress = Egress::default();
        self.board.reset(bus);
        self.reset_controller(bus);
        self.follow_cable(bus);
    }

    fn reset_controller(&mut self, bus: &mut Bus) {
        self.controller.reset(bus);
        self.cable.looped = false;
        bus.regs.reset(|block| block == Block::Dc);
        bus.regs.set(DC_DC8051_CFG_LOCAL_GUID, (), self.guid.0);
        self.controller.start_built_in_firmware(bus);
    }

    /// Acts on a write to a register.
    #[inline]
    pub fn written(&mut self, bus: &mut Bus, write: &Write) {
        self.with_state_update(bus, |link, bus| match write.csr {
            Csr::CCE_DC_CTRL(()) if write.rising::<CceDcCtrl>().reset() => link.reset_controller(bus),
            // An optical cable's lasers are switched over I2C.
            Csr::ASIC_QSFP1_OE(()) | Csr::ASIC_QSFP1_OUT(()) => {
                link.board.cage.pins_changed(bus);
                link.follow_cable(bus);
            }
            _ => {
                link.board.written(bus, write);
                link.controller.written(bus, write);
                link.egress.written(bus, &mut link.cable, write);
            }
        });
    }

    /// Brings a counter of time up to date. The chip calls this before each access to a register.
    #[inline]
    pub fn before_access(&mut self, bus: &mut Bus, csr: Csr) {
        match csr {
            Csr::SEND_COUNTER_ARRAY64(_) => self.egress.count_waits(bus),
            Csr::DC_LCB_PRF_GOOD_LTP_CNT(())
            | Csr::DC_LCB_PRF_ACCEPTED_LTP_CNT(())
            | Csr::DC_LCB_PRF_CLK_CNTR(()) => self.controller.count_time(bus),
            _ => {}
        }
    }

    /// The value of a register that a read changes, or that is worked out only when it is read.
    #[inline]
    pub fn read(&mut self, bus: &mut Bus, csr: Csr) -> Option<u64> {
        match csr {
            Csr::ASIC_EEP_DATA(()) => Some(self.board.eprom.next_dword().into()),
            Csr::DC_DC8051_DBG_ERR_INFO_SET_BY_8051(()) => Some(self.controller.take_messages(bus).bits()),
            Csr::SEND_CM_CREDIT_USED_STATUS(()) => Some(self.egress.overdrawn_lanes()),
            _ => None,
        }
    }

    /// Handles a wakeup of one of the link's timers.
    #[inline]
    pub fn wake(&mut self, bus: &mut Bus, timer: LinkTimer) {
        match timer {
            LinkTimer::EgressFree => self.egress.wake(bus, &mut self.cable),
            LinkTimer::CablePacket => {
                self.ingress.wake(bus, &mut self.cable, self.controller.logical_state())
            }
            LinkTimer::HeldPacket => {
                self.ingress.wake_held(bus, &mut self.cable, self.controller.logical_state())
            }
            LinkTimer::CableSignal => {
                while let Some(signal) = self.cable.next_control(&mut bus.clock) {
                    self.signal_arrived(bus, signal);
                }
            }
            LinkTimer::Controller(timer) => {
                self.with_state_update(bus, |link, bus| link.controller.wake(bus, &mut link.cable, timer))
            }
        }
    }

    #[inline(always)]
    fn signal_arrived(&mut self, bus: &mut Bus, signal: Control) {
        match signal {
            Control::Credits(refund) => {
                self.egress.refund(bus, &mut self.cable, refund.vl(), refund.blocks())
            }
            Control::Idle(message) => {
                self.with_state_update(bus, |link, bus| link.controller.idle_message_arrived(bus, message))
            }
            Control::Line(line) => {
                self.with_state_update(bus, |link, bus| link.controller.line_changed(bus, *line))
            }
        }
    }

    /// Applies the faults of the board and the cable, after one may have begun or ended.
    pub fn faults_changed(&mut self, bus: &mut Bus) {
        self.board.faults_changed(bus);
        let losses: Vec<_> = bus.faults().lane_losses().map(|(id, _, left)| (id, left)).collect();
        losses.iter().for_each(|(id, left)| bus.fire(*id, &format_args!("the link, which has {left} left")));
        let usable = losses.iter().map(|&(_, left)| left).min().unwrap_or(Width::FULL);
        self.with_state_update(bus, |link, bus| {
            link.follow_cable(bus);
            link.controller.set_usable_width(bus, usable);
        });
    }

    fn follow_cable(&mut self, bus: &mut Bus) {
        let cuts = [Kind::LinkDown, Kind::CablePull].map(|kind| bus.try_fire(kind, |_, _| true, "the cable"));
        let cut = cuts.iter().any(Option::is_some) || self.board.cage.is_dark();
        if cut != self.controller.is_cable_cut() {
            self.controller.set_cable_cut(bus, cut);
        }
    }

    /// Raises a bit of `DCC_ERR_FLG`, with the code for its info register if it has one.
    pub fn raise_link_layer_error(&mut self, bus: &mut Bus, bit: u8, code: u8) {
        ingress::errors::raise(bus, DccErrors::from_bits(1 << bit), code);
    }

    /// Raises a bit of `DC_DC8051_ERR_FLG`. With the bit of its messages, the firmware reports the error `code`.
    pub fn raise_8051_error(&mut self, bus: &mut Bus, bit: u8, code: u8) {
        controller::raise_error(bus, bit, code);
    }

    /// Raises a bit of the cable's alarms.
    pub fn raise_cable_alarm(&mut self, bus: &mut Bus, bit: u8) {
        self.board.cage.raise_alarm(bus, bit);
    }

    /// Releases the packets that `fault` holds back, or those of all faults if it is `None`.
    pub fn release_held(&mut self, bus: &mut Bus, fault: Option<FaultId>) {
        self.ingress.release_held(bus, &mut self.cable, self.controller.logical_state(), fault);
    }

    /// Runs `action`, and then tells egress and ingress of any change that it made to the port's state.
    #[inline]
    fn with_state_update(&mut self, bus: &mut Bus, action: impl FnOnce(&mut Self, &mut Bus)) {
        action(self, bus);
        self.cable.looped = self.controller.is_looped();
        self.cable.width = self.controller.width();
        let state = self.controller.logical_state();
        self.egress.follow_state(bus, &mut self.cable, state);
        if state == LogicalState::Down {
            self.ingress.release_held(bus, &mut self.cable, state, None);
        }
    }

    /// Takes a signal that the neighbour has just put into the cable.
    #[inline(always)]
    pub fn receive(&mut self, clock: &mut Clock, timing: &Timing, signal: Signal) {
        self.cable.receive(clock, timing, signal);
    }

    /// Whether the port is Active, and if not, why. The link does not know whether the fabric has a manager.
    pub fn status(&self) -> PortStatus {
        self.controller.status()
    }

    /// The highest logical state that the port has reached since its reset.
    pub fn furthest_state(&self) -> LogicalState {
        self.controller.furthest_state()
    }

    /// What holds up the sender's oldest packet, if one waits at the port.
    pub fn stall_reason(&self, regs: &RegisterFile, sender: Sender) -> Option<StallReason> {
        self.egress.stall_reason(regs, sender)
    }

    /// The blocks that `vl` may send now.
    pub fn credits(&self, vl: Vl) -> u32 {
        self.egress.affordable_blocks(vl)
    }

    /// Queues a sender's packet.
    #[inline]
    pub fn launch(&mut self, bus: &mut Bus, sender: Sender, packet: Packet, release: Release) {
        self.egress.launch(bus, &mut self.cable, sender, packet, release);
    }

    /// Drops the packets that a sender has queued.
    pub fn withdraw(&mut self, bus: &mut Bus, sender: Sender) {
        self.egress.withdraw(bus, &mut self.cable, sender);
    }

    /// Frees the room that a packet took in the receive buffer.
    #[inline]
    pub fn consumed(&mut self, bus: &mut Bus, packet: Packet) {
        self.ingress.release(bus, &mut self.cable, self.controller.logical_state(), packet);
    }

    /// Resumes the training and sending that a freeze held up.
    pub fn unfreeze(&mut self, bus: &mut Bus) {
        self.controller.unfreeze(bus);
        self.egress.send_next(bus, &mut self.cable);
    }
}
