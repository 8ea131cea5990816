//! The switches of a topology, cabled to each other and to the built-in manager.

use std::collections::VecDeque;
use std::sync::Arc;

use hfi1_bus::{Faults, World};
use hfi1_csr::{HfiId, Instance, SwitchId};
use hfi1_fault::{Fault, FaultId};
use hfi1_time::{ManagerTimer, SwitchTimer, Time};
use hfi1_wire::{LogicalState, Signal};

use crate::forwarding::Forwarding;
use crate::lids::LidRange;
use crate::manager::Manager;
use crate::port::{Load, PortNumber};
use crate::site::{Peer, Shared, Site, SwitchCounters};
use crate::switch::Switch;
use crate::topology::{PortId, Topology};

/// One end of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum End {
    /// An HFI's port.
    Hfi(HfiId),
    /// The port of a switch that has this number.
    Switch(SwitchId, u8),
}

/// A link, and what it has carried.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LinkLoad {
    /// Its ends. The first is a switch's.
    pub ends: [End; 2],
    /// What each end has sent.
    pub sent: [Load; 2],
    /// Whether it is up now.
    pub is_up: bool,
}

/// All that lies between the HFIs.
pub struct Network {
    topology: Topology,
    switches: Vec<Switch>,
    /// The port that each HFI is on.
    hfi_ports: Vec<PortId>,
    manager: Option<Box<Manager>>,
    shared: Shared,
    /// The state in which an HFI counts as up.
    port_goal: LogicalState,
    /// Whether any HFI has come up yet. The triggers of `link-down` count from then.
    has_come_up: bool,
    /// Signals for the switches that another part simulates.
    departures: VecDeque<(End, Signal)>,
}

impl Network {
    /// Powers on the switches, with a cable to each of the first `hfis` HFIs of the `topology`.
    ///
    /// With `lids`, the built-in manager gives those out. Without, the switches start with its routes.
    pub fn new(world: &mut World, topology: Topology, hfis: usize, lids: Option<LidRange>) -> Self {
        Self::part(world, topology, hfis, lids, &|_| true)
    }

    /// The same, but only the switches that it `holds` work. The manager is where the first switch is.
    pub fn part(
        world: &mut World,
        topology: Topology,
        hfis: usize,
        lids: Option<LidRange>,
        holds: &dyn Fn(SwitchId) -> bool,
    ) -> Self {
        let graph = topology.graph(hfis);
        let tree = graph.tree();
        let hfi_ports: Vec<_> = graph.hfis.iter().copied().flatten().collect();
        let mut peers = vec![[Peer::Nothing; PortNumber::COUNT]; graph.trunks.len()];
        let mut floods = tree.ports.clone();
        for (hfi, place) in HfiId::all().zip(&hfi_ports) {
            peers[place.switch.index()][usize::from(place.port.0)] = Peer::Hfi(hfi);
            floods[place.switch.index()] |= place.port.bit();
        }
        for (peers, trunks) in peers.iter_mut().zip(&graph.trunks) {
            trunks.iter().for_each(|&(port, far)| peers[usize::from(port.0)] = Peer::Switch(far));
        }
        let mut presets = match lids {
            Some(_) => {
                peers[0][0] = Peer::Manager;
                Vec::new()
            }
            None => graph.unicast_tables(&tree),
        }
        .into_iter()
        .zip(floods);

        let mut shared = Shared::default();
        let switches = topology.switches().zip(peers).map(|(switch, peers)| {
            let forwarding = presets.next().map(|(table, flood)| Forwarding::preset(table, flood));
            let site = &mut Site { world, shared: &mut shared, switch };
            let plan = topology.plan_of(switch).clone();
            Switch::new(site, plan, peers, forwarding.unwrap_or_default(), !holds(switch))
        });
        let switches = switches.collect();
        let port_goal = if lids.is_some() { LogicalState::Active } else { LogicalState::Init };
        let lids = lids.filter(|_| holds(SwitchId::default()));
        let manager = lids.map(|lids| Box::new(Manager::new(world, &topology, hfis, lids)));
        let departures = VecDeque::new();
        Self { topology, switches, hfi_ports, manager, shared, port_goal, has_come_up: false, departures }
    }

    /// How the switches and the HFIs are cabled.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The counters of all switches together.
    pub fn counters(&self) -> &SwitchCounters {
        &self.shared.counters
    }

    /// Every link that has a cable, as it is at the time `now`.
    pub fn links(&self, now: Time) -> Vec<LinkLoad> {
        let sent_by = |place: PortId| {
            let port = &self.switches[place.switch.index()].ports[place.port];
            let [sent, received] = port.counters.loads();
            [Load { wait: sent.wait + port.egress.uncounted_wait(now), ..sent }, received]
        };
        let end = |place: PortId| End::Switch(place.switch, place.port.0);
        let places = self
            .topology
            .switches()
            .flat_map(|switch| PortNumber::all().map(move |port| PortId { switch, port }));
        let link = |near: PortId| {
            let port = &self.switches[near.switch.index()].ports[near.port];
            let (far, sent) = match port.peer {
                Peer::Hfi(hfi) => (End::Hfi(hfi), sent_by(near)),
                Peer::Switch(far) if near < far => (end(far), [near, far].map(|place| sent_by(place)[0])),
                Peer::Switch(_) | Peer::Manager | Peer::Nothing => return None,
            };
            Some(LinkLoad { ends: [end(near), far], sent, is_up: port.link.is_up() })
        };
        places.filter_map(link).collect()
    }

    /// Accepts a signal that `hfi` has just transmitted.
    #[inline(always)]
    pub fn receive(&mut self, world: &mut World, hfi: HfiId, signal: Signal) {
        self.deliver(world, self.hfi_ports[hfi.index()], signal);
    }

    #[inline(always)]
    fn deliver(&mut self, world: &mut World, PortId { switch, port }: PortId, signal: Signal) {
        let receiver = &mut self.switches[switch.index()];
        if receiver.is_elsewhere {
            return self.depart(End::Switch(switch, port.0), signal);
        }
        receiver.receive(&mut Site { world, shared: &mut self.shared, switch }, port, signal);
    }

    #[cold]
    fn depart(&mut self, to: End, signal: Signal) {
        self.departures.push_back((to, signal));
    }

    /// The oldest signal for a switch of another part.
    pub fn next_departure(&mut self) -> Option<(End, Signal)> {
        self.departures.pop_front()
    }

    /// Accepts a signal from another part, at this `port` of a switch.
    pub fn arrive(&mut self, world: &mut World, switch: SwitchId, port: u8, signal: Signal) {
        self.deliver(world, PortId { switch, port: PortNumber(port) }, signal);
    }

    /// Adds what the switches of another part have counted between `before` and `after`.
    pub fn count_rise(&mut self, before: &SwitchCounters, after: &SwitchCounters) {
        self.shared.counters.add_rise(before, after);
    }

    /// The oldest signal that a switch has transmitted to an HFI. The caller must take all before time moves on.
    #[inline(always)]
    pub fn next_transmitted(&mut self, world: &mut World) -> Option<(HfiId, Signal)> {
        loop {
            match self.shared.transmitted.pop_front()? {
                (Peer::Hfi(hfi), signal) => return Some((hfi, signal)),
                (peer, signal) => self.carry(world, peer, signal),
            }
        }
    }

    #[inline(never)]
    fn carry(&mut self, world: &mut World, to: Peer, signal: Signal) {
        match (to, signal, &mut self.manager) {
            (Peer::Switch(place), signal, _) => self.deliver(world, place, signal),
            (Peer::Manager, Signal::Packet(packet), Some(manager)) => {
                manager.receive(
                    &mut Site { world, shared: &mut self.shared, switch: SwitchId::default() },
                    &packet,
                );
                world.pool.recycle(packet);
            }
            (Peer::Hfi(_) | Peer::Manager | Peer::Nothing, ..) => {}
        }
    }

    /// Handles an expired timer of a switch.
    #[inline(always)]
    pub fn wake(&mut self, world: &mut World, id: SwitchId, timer: SwitchTimer) {
        let switch = &mut self.switches[id.index()];
        switch.wake(&mut Site { world, shared: &mut self.shared, switch: id }, timer);
        if switch.faults.need_poll() || !self.has_come_up {
            self.poll_faults(world, id);
        }
    }

    /// Handles an expired timer of the built-in manager.
    pub fn wake_manager(&mut self, world: &mut World, timer: ManagerTimer) {
        if let Some(manager) = &mut self.manager {
            manager.wake(&mut Site { world, shared: &mut self.shared, switch: SwitchId::default() }, timer);
        }
    }

    /// The faults of a switch.
    pub fn faults(&self, switch: SwitchId) -> &Faults<SwitchTimer> {
        &self.switches[switch.index()].faults
    }

    /// Adds a fault to a switch.
    pub fn inject(&mut self, world: &mut World, switch: SwitchId, id: FaultId, fault: Arc<Fault>) {
        self.switches[switch.index()].inject(
            &mut Site { world, shared: &mut self.shared, switch },
            id,
            fault,
        );
        self.poll_faults(world, switch);
    }

    /// Ends the fault `id`, or all faults.
    pub fn lift(&mut self, world: &mut World, id: Option<FaultId>) {
        for (switch, each) in SwitchId::all().zip(&mut self.switches) {
            each.lift(&mut Site { world, shared: &mut self.shared, switch }, id);
        }
    }

    /// Polls the faults of the switch `id`, and those of all if it has just brought up the first HFI.
    #[cold]
    fn poll_faults(&mut self, world: &mut World, id: SwitchId) {
        let mut ports = PortNumber::all().map(|port| &self.switches[id.index()].ports[port]);
        let comes_up = !self.has_come_up
            && ports.any(|port| matches!(port.peer, Peer::Hfi(_)) && port.link.state >= self.port_goal);
        if comes_up { self.come_up(world) } else { self.poll_switch(world, id) }
    }

    fn poll_switch(&mut self, world: &mut World, id: SwitchId) {
        let switch = &mut self.switches[id.index()];
        if switch.faults.need_poll() {
            switch.poll_faults(&mut Site { world, shared: &mut self.shared, switch: id }, self.has_come_up);
        }
    }

    /// Whether any HFI has come up yet.
    pub fn has_come_up(&self) -> bool {
        self.has_come_up
    }

    /// Starts the triggers that count from the first HFI's coming up.
    pub fn come_up(&mut self, world: &mut World) {
        self.has_come_up = true;
        self.topology.switches().for_each(|switch| self.poll_switch(world, switch));
    }
}
