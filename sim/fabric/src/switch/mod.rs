//! A switch, assembled.

mod faults;
mod links;
mod management;
mod packets;

use hfi1_bus::Faults;
use hfi1_time::{PacketTiming, SwitchTimer};
use hfi1_wire::{Signal, Width};

use crate::agent::{Agent, Trap};
use crate::forwarding::Forwarding;
use crate::port::{PortNumber, Ports};
use crate::site::{Peer, Site};
use crate::topology::SwitchPlan;

/// A cut-through switch of 48 ports.
///
/// Until a manager takes it over by setting SwitchInfo, it forwards by the tables that it was made with, and each port
/// follows its HFI to Armed and to Active.
pub(crate) struct Switch {
    pub(crate) ports: Ports,
    pub(crate) faults: Faults<SwitchTimer>,
    /// Whether another part of the fabric simulates it. It then does nothing here.
    pub(crate) is_elsewhere: bool,
    forwarding: Forwarding,
    agent: Agent,
    trap: Trap,
}

impl Switch {
    /// Powers a switch on. Of two switches on a cable, the one with the lower number starts to train it.
    pub(crate) fn new(
        site: &mut Site,
        plan: SwitchPlan,
        peers: [Peer; PortNumber::COUNT],
        forwarding: Forwarding,
        is_elsewhere: bool,
    ) -> Self {
        let mut switch = Self {
            ports: Ports::new(peers),
            faults: Faults::new(SwitchTimer::Fault),
            is_elsewhere,
            forwarding,
            agent: Agent::new(plan),
            trap: Trap::default(),
        };
        for (port, peer) in PortNumber::all().zip(peers).filter(|_| !is_elsewhere) {
            if matches!(peer, Peer::Switch(far) if (site.switch, port) < (far.switch, far.port)) {
                switch.start_polling(site, port);
            }
        }
        switch
    }

    /// Accepts a signal that has just entered the far end of the cable of `port`.
    #[inline(always)]
    pub(crate) fn receive(&mut self, site: &mut Site, port: PortNumber, signal: Signal) {
        let mut due = site.now() + site.world.timing.cable_latency + site.world.timing.switch_hop;
        let width = self.ports[port].link.width;
        if width != Width::FULL
            && let Signal::Packet(packet) = &signal
        {
            due = due + PacketTiming::of(packet, &site.world.timing).catch_up(width);
        }
        self.ports[port].incoming.push(&mut site.clock(), due, signal);
    }

    /// Handles an expired timer.
    #[inline(always)]
    pub(crate) fn wake(&mut self, site: &mut Site, timer: SwitchTimer) {
        match timer {
            SwitchTimer::Input(number) => {
                let port = PortNumber(number);
                while let Some(signal) = self.ports[port].incoming.pop(&mut site.clock()) {
                    self.signal_arrived(site, port, signal);
                }
            }
            SwitchTimer::Output(number) => {
                self.ports[PortNumber(number)].egress.alarm.expire(&mut site.clock());
                self.send_next(site, PortNumber(number));
            }
            SwitchTimer::Training(number) => self.training_due(site, PortNumber(number)),
            SwitchTimer::Trap => self.repeat_trap(site),
            SwitchTimer::Fault => self.faults.wake(&mut site.clock()),
        }
    }

    #[inline]
    fn signal_arrived(&mut self, site: &mut Site, port: PortNumber, signal: Signal) {
        match signal {
            Signal::Packet(packet) if port == PortNumber::OWN => self.manager_sent(site, packet),
            Signal::Packet(packet) => self.packet_arrived(site, port, packet),
            Signal::Credits(refund) => {
                self.ports[port].egress.ledger.refund(refund.vl(), refund.blocks());
                self.send_next(site, port);
            }
            Signal::Idle(message) => self.idle_message_arrived(site, port, message),
            Signal::Line(line) => self.line_changed(site, port, *line),
        }
    }

    #[inline]
    fn transmit(&self, site: &mut Site, port: PortNumber, signal: Signal) {
        site.transmit(self.ports[port].peer, signal);
    }
}
