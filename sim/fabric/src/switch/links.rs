//! Links going up and down, and ports going on to Active.

use hfi1_trace::DropReason;
use hfi1_wire::attributes::PortInfo;
use hfi1_wire::{IdleMessage, Line, LogicalState, Signal, Width};

use super::Switch;
use crate::agent::Action;
use crate::port::{PortNumber, Training};
use crate::site::Site;

// Reasons for taking a link down, as `opa_port_info.h` numbers them.
const DISABLED_BY_MANAGER: u8 = 61;
const BOUNCED_BY_MANAGER: u8 = 39;
const WIDTH_POLICY: u8 = 41;

impl Switch {
    pub(super) fn line_changed(&mut self, site: &mut Site, port: PortNumber, line: Line) {
        let link = &mut self.ports[port].link;
        link.heard = line;
        if let Line::Offering(neighbor) = line {
            link.hear_offer(neighbor);
        }
        match (link.training, line) {
            (None, _) => {
                let answer = link.follow(self.agent.plan.guid());
                self.transmit(site, port, Signal::from(answer));
                self.set_up(site, port, answer == Line::Up);
            }
            (Some(Training::Offered), Line::Offering(_)) if link.trained_width.is_some() => {
                self.lead(site, port, Training::Accepted, Line::Accepted)
            }
            (Some(Training::Accepted), Line::Accepted) => {
                link.training = Some(Training::Configuring);
                let due = site.now() + site.world.timing.link_configuration;
                link.training_alarm.set(&mut site.clock(), due);
            }
            (Some(Training::Finished), Line::Up) => self.set_up(site, port, true),
            // An offer stands until the neighbour can answer it.
            (Some(Training::Accepted | Training::Configuring | Training::Finished), Line::Quiet(_)) => {
                self.take_down(site, port, None)
            }
            (Some(_), _) => {}
        }
    }

    pub(super) fn start_polling(&mut self, site: &mut Site, port: PortNumber) {
        let link = &mut self.ports[port].link;
        link.training = Some(Training::Polling);
        let due = site.now() + site.world.timing.polling;
        link.training_alarm.set(&mut site.clock(), due);
    }

    pub(super) fn training_due(&mut self, site: &mut Site, port: PortNumber) {
        let link = &mut self.ports[port].link;
        if !link.training_alarm.expire(&mut site.clock()) || !link.may_train() {
            return;
        }
        let offer = link.offer(self.agent.plan.guid());
        match link.training {
            Some(Training::Polling) => self.lead(site, port, Training::Offered, offer),
            Some(Training::Configuring) => self.lead(site, port, Training::Finished, Line::Up),
            Some(Training::Offered | Training::Accepted | Training::Finished) | None => {}
        }
    }

    fn lead(&mut self, site: &mut Site, port: PortNumber, step: Training, line: Line) {
        self.ports[port].link.training = Some(step);
        self.transmit(site, port, Signal::from(line));
    }

    /// Ends the signal of a link, which trains again as soon as it may.
    pub(super) fn take_down(&mut self, site: &mut Site, port: PortNumber, reason: Option<u8>) {
        self.transmit(site, port, Signal::from(Line::Quiet(reason)));
        self.set_up(site, port, false);
        if self.ports[port].link.training.is_some() {
            self.start_polling(site, port);
        }
    }

    /// Goes on with the training of a link that was disabled or broken.
    pub(super) fn resume_training(&mut self, site: &mut Site, port: PortNumber) {
        let link = &self.ports[port].link;
        match (link.training, link.heard) {
            (Some(_), _) => self.start_polling(site, port),
            (None, offer @ Line::Offering(_)) => self.line_changed(site, port, offer),
            (None, Line::Quiet(_) | Line::Accepted | Line::Up) => {}
        }
    }

    /// Follows the faults that take lanes of a port. Lost lanes return only by training.
    pub(super) fn set_usable_width(&mut self, site: &mut Site, port: PortNumber, usable: Width) {
        let link = &mut self.ports[port].link;
        if std::mem::replace(&mut link.usable, usable) == usable {
            return;
        }
        if link.trained_width.is_none() {
            self.resume_training(site, port);
        } else if usable < link.width {
            self.transmit(site, port, Signal::Idle(IdleMessage::downgrade(usable)));
            self.downgrade(site, port, usable);
        }
    }

    /// Goes on with fewer lanes if the manager allows that width, or else trains again.
    fn downgrade(&mut self, site: &mut Site, number: PortNumber, width: Width) {
        let port = &mut self.ports[number];
        port.link.width = port.link.width.min(width);
        if port.link.is_up()
            && port.settings.info.width_downgrade.enabled.get() & port.link.width.alone() == 0
        {
            self.take_down(site, number, Some(WIDTH_POLICY));
        }
    }

    pub(super) fn idle_message_arrived(&mut self, site: &mut Site, number: PortNumber, message: IdleMessage) {
        if let Some(width) = message.downgraded_width() {
            return self.downgrade(site, number, width);
        }
        let (follows, port) = (!self.agent.is_taken_over, &mut self.ports[number]);
        let optimizes = port.settings.info.port_mode.get() & PortInfo::ACTIVE_OPTIMIZE != 0;
        let was_normal = port.link.neighbor_normal;
        port.link.neighbor_normal |= message == IdleMessage::ARMED && port.link.is_up();
        let next = match (message, port.link.state) {
            (_, LogicalState::Down) => return,
            (IdleMessage::ARMED, _) if follows => LogicalState::Armed,
            // Assumed: a port says it again, since a driver discards what it hears before it is in Init.
            (IdleMessage::ARMED, LogicalState::Armed) if !was_normal => LogicalState::Armed,
            (IdleMessage::ACTIVE, state) if follows || optimizes && state == LogicalState::Armed => {
                LogicalState::Active
            }
            _ => return,
        };
        let answer = port.link.enter(next);
        self.transmit(site, number, Signal::Idle(answer));
    }

    /// Does what a manager has asked of a port.
    pub(super) fn act(&mut self, site: &mut Site, port: PortNumber, action: Action) {
        let link = &mut self.ports[port].link;
        match action {
            Action::Tell(message) => self.transmit(site, port, Signal::Idle(message)),
            Action::Resume => self.send_next(site, port),
            Action::Disable => {
                link.is_disabled = true;
                self.take_down(site, port, Some(DISABLED_BY_MANAGER));
            }
            Action::Poll if link.is_up() => self.take_down(site, port, Some(BOUNCED_BY_MANAGER)),
            Action::Poll if link.is_disabled => {
                link.is_disabled = false;
                self.resume_training(site, port);
            }
            Action::Poll if link.trained_width.is_none() => self.resume_training(site, port),
            Action::Poll => {}
        }
    }

    fn set_up(&mut self, site: &mut Site, number: PortNumber, is_up: bool) {
        let port = &mut self.ports[number];
        if port.link.is_up() == is_up {
            return;
        }
        port.link.set_up(is_up);
        port.buffered_blocks = 0;
        port.counters.link_downs += u64::from(!is_up);
        // opa-fm quarantines an HFI whose LID differs from the one that its switch port remembers.
        port.settings.info.lid = 0.into();
        port.egress.count_waits(site.now(), &mut port.counters);
        for (packet, origin) in port.egress.restart(port.link.neighbor_vl15_blocks()) {
            let reason = packet.destination().map_or(DropReason::TooShort, |to| DropReason::NoRoute(to.lid));
            self.release_buffer(site, number, &packet, origin);
            self.discard(site, number, packet, reason);
        }
        self.agent.has_port_changed = true;
        self.trap.raise(site);
    }
}
