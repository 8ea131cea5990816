//! The physical and logical states of the port.

use hfi1_bus::Bus;
use hfi1_csr::banks;
use hfi1_csr::fields::DccErrors;
use hfi1_csr::flags::HostMessages;
use hfi1_csr::reg::{DC_DC8051_STS_CUR_STATE, DCC_CFG_PORT_CONFIG};
use hfi1_fault::Kind;
use hfi1_time::{Alarm, ControllerTimer, LinkTimer, Timer};
use hfi1_trace::{Event, Gap, Mistake};
use hfi1_wire::{IdleMessage, Line, Signal, Width};
use hfi1_wire::{LogicalState, PhysicalState, PortStatus};

use super::lcb::Lcb;
use super::messages::{self, IdleInbox};
use super::neighbour::{self, DownReason, TrainingFailure};
use super::ram::Ram;

const NO_SIGNAL: Line = Line::Quiet(None);

/// The request for a link-up in loopback, with no offer for the host to look at.
const QUICK_LINK_UP: u8 = 0xe2;

/// Whom the port trains with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Partner {
    Neighbour,
    Itself,
    ItselfQuickly,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Offline,
    Disabled,
    /// Polling, but not visible to the neighbour yet.
    Tuning,
    Offering,
    /// The host is looking at the neighbour's offer.
    Verifying,
    Accepted,
    /// The link is up, in a logical state other than Down.
    Up(LogicalState),
}

pub(super) struct Training {
    phase: Phase,
    /// Whom the port trains with. `None` until the host first starts the link.
    partner: Option<Partner>,
    /// The line state that each end has last sent, whether or not the other could receive it.
    own_line: Line,
    neighbour_line: Line,
    /// Whether a fault keeps the two ends from receiving each other's line states.
    pub(super) cable_cut: bool,
    /// The lanes that no fault has taken.
    usable: Width,
    /// The widths in this port's last offer.
    offered_widths: u16,
    /// The width that the two offers give, less the lanes lost since. `None` if they have none in common.
    pub(super) width: Option<Width>,
    pub(super) lcb: Lcb,
    alarm: Alarm,
    pub(super) furthest: LogicalState,
    pub(super) inbox: IdleInbox,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            phase: Phase::Offline,
            partner: None,
            own_line: NO_SIGNAL,
            neighbour_line: NO_SIGNAL,
            cable_cut: false,
            usable: Width::FULL,
            offered_widths: 0,
            width: None,
            lcb: Lcb::default(),
            alarm: Alarm::new(Timer::Link(LinkTimer::Controller(ControllerTimer::Training))),
            furthest: LogicalState::Down,
            inbox: IdleInbox::default(),
        }
    }
}

impl Training {
    #[inline]
    pub(super) fn logical(&self) -> LogicalState {
        if let Phase::Up(state) = self.phase { state } else { LogicalState::Down }
    }

    #[inline]
    pub(super) fn is_looped(&self) -> bool {
        matches!(self.partner, Some(Partner::Itself | Partner::ItselfQuickly))
    }

    pub(super) fn status(&self) -> PortStatus {
        match self.phase {
            Phase::Offline if self.partner.is_none() => PortStatus::NoDriver,
            Phase::Offline => PortStatus::Offline,
            Phase::Disabled => PortStatus::Disabled,
            Phase::Tuning | Phase::Verifying | Phase::Accepted => PortStatus::Training,
            Phase::Offering => PortStatus::NoNeighbour,
            Phase::Up(LogicalState::Active) => PortStatus::Active,
            Phase::Up(_) if self.is_looped() => PortStatus::Looped,
            Phase::Up(_) => PortStatus::NoManager,
        }
    }

    fn physical(&self) -> PhysicalState {
        match self.phase {
            Phase::Offline => PhysicalState::Offline,
            Phase::Disabled => PhysicalState::Disabled,
            Phase::Tuning | Phase::Offering => PhysicalState::Polling,
            Phase::Verifying | Phase::Accepted => PhysicalState::VerifyCap,
            Phase::Up(_) => PhysicalState::LinkUp,
        }
    }

    fn enter(&mut self, bus: &mut Bus, phase: Phase) {
        let before = (self.physical(), self.logical());
        self.phase = phase;
        self.lcb.set_width(bus, self.width.filter(|_| matches!(phase, Phase::Up(_))));
        let physical = self.physical();
        let logical = self.logical();
        self.furthest = self.furthest.max(logical);
        bus.regs.update(DC_DC8051_STS_CUR_STATE, (), |state| state.with_physical(physical as u8));
        bus.regs.update(DCC_CFG_PORT_CONFIG, (), |config| config.with_link_state(logical as u8));
        if (physical, logical) != before {
            bus.trace(Event::LinkState(physical, logical));
        }
    }

    /// The host asks for the physical state with this `code`, and gives the neighbour `reason` if it leaves.
    pub(super) fn request(&mut self, bus: &mut Bus, ram: &mut Ram, code: u8, reason: u8) {
        let is = |state: PhysicalState| code == state as u8;
        match self.phase {
            // No message to the host: handled late, it would bounce the next attempt.
            _ if is(PhysicalState::Offline) => self.go_offline(bus, ram, DownReason::HostAsked, Some(reason)),
            Phase::Offline | Phase::Disabled if is(PhysicalState::Disabled) => {
                self.enter(bus, Phase::Disabled)
            }
            Phase::Offline | Phase::Disabled if is(PhysicalState::Polling) || code == QUICK_LINK_UP => {
                self.partner = Some(match code {
                    QUICK_LINK_UP => Partner::ItselfQuickly,
                    _ if neighbour::serdes_looped(ram) => Partner::Itself,
                    _ => Partner::Neighbour,
                });
                neighbour::publish_outcome(ram, None);
                self.enter(bus, Phase::Tuning);
                self.schedule_offer(bus);
            }
            Phase::Verifying if is(PhysicalState::LinkUp) => {
                self.advance(bus, ram, Phase::Accepted, Line::Accepted)
            }
            // The neighbour left while the host was looking at its offer.
            Phase::Offline if is(PhysicalState::LinkUp) => {}
            _ if is(PhysicalState::Disabled) || is(PhysicalState::Polling) || is(PhysicalState::LinkUp) => {
                bus.mistake(Mistake::LinkTransition(code, self.physical()))
            }
            _ => bus.not_modelled(Gap::PhysicalState(code)),
        }
    }

    /// Takes the next logical state only. The field shares a register with the MTU, so the host also writes stale ones.
    pub(super) fn logical_state_written(&mut self, bus: &mut Bus, code: u8) {
        let next = match self.logical() {
            LogicalState::Init => LogicalState::Armed,
            LogicalState::Armed => LogicalState::Active,
            LogicalState::Down | LogicalState::Active => return,
        };
        if code == next as u8 {
            self.enter(bus, Phase::Up(next));
        }
    }

    /// Polls anew if a freeze has held the training up.
    pub(super) fn unfreeze(&mut self, bus: &mut Bus) {
        if self.phase == Phase::Tuning {
            self.schedule_offer(bus);
        }
    }

    fn schedule_offer(&mut self, bus: &mut Bus) {
        let due = bus.now() + bus.timing.polling;
        self.alarm.set(&mut bus.clock, due);
    }

    /// Follows the faults that take lanes. The neighbour learns of a loss, and lost lanes return only by training.
    pub(super) fn set_usable_width(&mut self, bus: &mut Bus, ram: &mut Ram, usable: Width) {
        self.usable = usable;
        if self.width > Some(usable) && !self.is_looped() {
            bus.transmit(Signal::Idle(IdleMessage::downgrade(usable)));
        }
        self.downgrade(bus, ram, usable);
    }

    /// Goes on with `width`, if the link is wider.
    pub(super) fn downgrade(&mut self, bus: &mut Bus, ram: &mut Ram, width: Width) {
        if self.width <= Some(width) {
            return;
        }
        self.width = Some(width);
        if let Phase::Up(_) = self.phase {
            self.lcb.set_width(bus, self.width);
            neighbour::publish_lanes(ram, width);
            messages::post(bus, HostMessages::LINK_WIDTH_DOWNGRADED);
        }
    }

    pub(super) fn line_changed(&mut self, bus: &mut Bus, ram: &mut Ram, line: Line) {
        self.neighbour_line = line;
        if !self.is_looped() {
            self.receive_line(bus, ram, self.through_cable(line));
        }
    }

    /// Cuts or mends the cable. Both ends see the change.
    pub(super) fn set_cable_cut(&mut self, bus: &mut Bus, ram: &mut Ram, cut: bool) {
        self.cable_cut = cut;
        bus.transmit(Signal::from(self.through_cable(self.own_line)));
        self.line_changed(bus, ram, self.neighbour_line);
    }

    /// What one end receives while the other sends `line`.
    fn through_cable(&self, line: Line) -> Line {
        if self.cable_cut { NO_SIGNAL } else { line }
    }

    /// Enters `phase`, sends `line` to the partner, and acts on the partner's own line state.
    fn advance(&mut self, bus: &mut Bus, ram: &mut Ram, phase: Phase, line: Line) {
        self.enter(bus, phase);
        self.send_line(bus, line);
        let partners_line = if self.is_looped() { line } else { self.through_cable(self.neighbour_line) };
        self.receive_line(bus, ram, partners_line);
    }

    /// Sends a line state. A port in loopback sends none to its neighbour.
    fn send_line(&mut self, bus: &mut Bus, line: Line) {
        if !self.is_looped() {
            self.own_line = line;
            bus.transmit(Signal::from(self.through_cable(line)));
        }
    }

    fn receive_line(&mut self, bus: &mut Bus, ram: &mut Ram, line: Line) {
        match (self.phase, line) {
            (Phase::Offering, Line::Offering(offer)) => {
                neighbour::publish_offer(bus, ram, offer);
                self.width = offer.common_width(self.offered_widths);
                self.set_usable_width(bus, ram, self.usable);
                if self.partner == Some(Partner::ItselfQuickly) {
                    return self.advance(bus, ram, Phase::Accepted, Line::Accepted);
                }
                self.enter(bus, Phase::Verifying);
                messages::post(bus, HostMessages::VERIFY_CAP);
            }
            (Phase::Accepted, Line::Accepted | Line::Up) if !self.alarm.is_set() => {
                let due = bus.now() + bus.timing.link_configuration;
                self.alarm.set(&mut bus.clock, due);
            }
            (Phase::Verifying | Phase::Accepted | Phase::Up(_), Line::Quiet(reason)) => {
                let reason = reason.map_or(DownReason::SignalLost, DownReason::NeighbourLeft);
                self.go_offline(bus, ram, reason, None);
                messages::post(bus, HostMessages::LINK_GOING_DOWN);
            }
            _ => {}
        }
    }

    pub(super) fn wake(&mut self, bus: &mut Bus, ram: &mut Ram) {
        if !self.alarm.expire(&mut bus.clock) {
            return;
        }
        match self.phase {
            // Assumed: a frozen chip does not train. A link-up would leave the send contexts disabled for good.
            Phase::Tuning if !bus.regs.frozen() => {
                self.offered_widths = neighbour::own_widths(ram, self.usable);
                let offer = neighbour::own_capabilities(bus, ram, self.offered_widths);
                self.advance(bus, ram, Phase::Offering, Line::Offering(offer));
            }
            Phase::Accepted => match self.trained_width(bus) {
                Ok(width) => {
                    neighbour::publish_link_up(bus, ram, width);
                    self.enter(bus, Phase::Up(LogicalState::Init));
                    self.send_line(bus, Line::Up);
                    messages::post(bus, HostMessages::LINK_UP);
                }
                Err(failure) => {
                    self.go_offline(bus, ram, DownReason::SignalLost, None);
                    neighbour::publish_outcome(ram, Some(failure));
                    messages::post(bus, HostMessages::FAILED_LNI_VERIFY_CAP2);
                }
            },
            _ => {}
        }
    }

    fn trained_width(&self, bus: &mut Bus) -> Result<Width, TrainingFailure> {
        let width = self.width.ok_or(TrainingFailure::NoCommonWidth)?;
        let fault = bus.try_fire(Kind::TrainingFailure, |_, _| true, "the link");
        fault.map_or(Ok(width), |_| Err(TrainingFailure::LanesTimedOut))
    }

    /// Takes the link down as a stop of the 8051 does, with no reason for the neighbour. A disabled port stays so.
    pub(super) fn abort(&mut self, bus: &mut Bus, ram: &mut Ram) {
        if self.phase != Phase::Disabled {
            self.go_offline(bus, ram, DownReason::SignalLost, None);
        }
    }

    pub(super) fn reset(&mut self, bus: &mut Bus, ram: &mut Ram) {
        self.go_offline(bus, ram, DownReason::SignalLost, None);
        self.partner = None;
        self.furthest = LogicalState::Down;
    }

    fn go_offline(
        &mut self,
        bus: &mut Bus,
        ram: &mut Ram,
        reason: DownReason,
        reason_for_neighbour: Option<u8>,
    ) {
        if let Phase::Up(_) = self.phase {
            neighbour::publish_link_down(bus, ram, reason);
            bus.latch_errors(banks::DCC, (), DccErrors::new().with_link_error(true).into_bits());
        }
        if !matches!(self.phase, Phase::Offline | Phase::Disabled | Phase::Tuning) {
            self.send_line(bus, Line::Quiet(reason_for_neighbour));
        }
        messages::take(bus);
        self.inbox = IdleInbox::default();
        self.alarm.cancel();
        self.width = None;
        self.enter(bus, Phase::Offline);
    }
}
