//! Chips, cables and one clock.

use hfi1_bus::{Counters, Host, Sink, World};
use hfi1_chip::Chip;
use hfi1_csr::{HfiId, Instance, SwitchId};
use hfi1_fabric::{End, LidRange, LinkLoad, Network, SwitchCounters, Topology, default_guid};
use hfi1_time::{ManagerTimer, Time, Wakeup};
use hfi1_trace::{EventSet, Filter};
use hfi1_wire::{LogicalState, PortStatus, Signal};

use crate::journal::{Entry, Journal, JournaledHost};
use crate::parts::{Border, Partition, Tally};
use crate::{Fabric, Fault, Input, OutOfRange, Setup, SetupError, Space};

/// Some HFIs, the fabric between them and the host that they reach by DMA.
///
/// It does no I/O and reads no clock. The same inputs at the same times give the same outputs, however time is
/// stepped in between and whatever is traced.
pub struct Simulation<H> {
    pub(crate) world: World,
    pub(crate) host: JournaledHost<H>,
    pub(crate) chips: Vec<Chip>,
    /// Every fault that has been injected, in order.
    pub(crate) faults: Vec<Fault>,
    /// `None` if the two chips share a cable.
    pub(crate) network: Option<Network>,
    fabric: Fabric,
    /// `None` if this is the whole fabric.
    pub(crate) border: Option<Box<Border>>,
}

/// Each part numbers its packets from a multiple of this, so that no two have the same number.
const SERIALS_OF_A_PART: u64 = 1_000_000_000_000;

impl<H: Host> Simulation<H> {
    /// Powers everything on, at time zero.
    pub fn new(setup: Setup, host: H) -> Result<Self, SetupError> {
        Self::with_switches(setup, host, &|_| true)
    }

    /// The same for one [part](crate::parts) of the fabric. Not part of the stable interface.
    #[doc(hidden)]
    pub fn part(setup: Setup, host: H, partition: Partition, part: usize) -> Result<Self, SetupError> {
        let mut simulation = Self::with_switches(setup, host, &|switch| partition.of_switch(switch) == part)?;
        simulation.world.tracer.last_serial = part as u64 * SERIALS_OF_A_PART;
        let cable = simulation.network.is_none().then(|| [0, 1].map(|hfi| End::Hfi(HfiId::wrapping(hfi))));
        let links = simulation.links().into_iter().map(|link| link.ends).chain(cable);
        simulation.border = Some(Box::new(Border::new(partition, part, links)));
        Ok(simulation)
    }

    fn with_switches(
        setup: Setup,
        mut host: H,
        holds: &dyn Fn(SwitchId) -> bool,
    ) -> Result<Self, SetupError> {
        setup.check()?;
        let topology = setup.switches();
        let mut world = World { timing: setup.timing, ..World::default() };
        let guid = |hfi| topology.as_ref().map_or(default_guid(hfi), |topology| topology.hfi_guid(hfi));
        let port_goal = match setup.fabric {
            Fabric::ManagedSwitch => LogicalState::Active,
            Fabric::UnmanagedSwitch | Fabric::Cable => LogicalState::Init,
        };
        let chips = HfiId::all()
            .take(setup.hfis)
            .map(|hfi| Chip::new(hfi, guid(hfi), setup.identity, port_goal, &mut world, &mut host))
            .collect();
        let lids = if setup.extended_lids { LidRange::Extended } else { LidRange::Standard };
        let lids = (setup.fabric == Fabric::ManagedSwitch).then_some(lids);
        let network = topology.map(|topology| Network::part(&mut world, topology, setup.hfis, lids, holds));
        let host = JournaledHost { inner: host, journal: None, has_untimed_entries: false };
        Ok(Self { world, host, chips, faults: Vec::new(), network, fabric: setup.fabric, border: None })
    }

    /// From now on, gives the `enabled` events to `sink`, in place of the sink of an earlier call.
    pub fn trace(&mut self, enabled: EventSet, sink: impl Sink + 'static) {
        self.world.tracer.trace(enabled.into(), Box::new(sink));
    }

    /// Changes which events the sink of [`Self::trace`] is given.
    pub fn select(&mut self, filter: impl Into<Filter>) {
        self.world.tracer.select(filter.into());
    }

    /// Adds a further sink, which keeps its events whatever is traced.
    pub fn add_sink(&mut self, filter: impl Into<Filter>, sink: impl Sink + 'static) {
        self.world.tracer.add(filter.into(), Box::new(sink));
    }

    /// Passes all inputs and outputs to `journal`, for `--record`. Not part of the stable interface.
    #[doc(hidden)]
    pub fn keep_journal(&mut self, journal: Journal) {
        self.host.journal = Some(journal);
    }

    /// The simulation's HFIs, in order.
    pub fn hfis(&self) -> impl Iterator<Item = HfiId> + use<H> {
        HfiId::all().take(self.chips.len())
    }

    /// The HFIs that no other [part](crate::parts) simulates. Not part of the stable interface.
    #[doc(hidden)]
    pub fn held_hfis(&self) -> impl Iterator<Item = HfiId> {
        self.hfis().filter(|&hfi| self.border.as_ref().is_none_or(|border| border.holds(hfi)))
    }

    /// What the other parts have reported.
    pub(crate) fn tallies(&self) -> impl Iterator<Item = &Tally> {
        self.border.iter().flat_map(|border| &border.tallies)
    }

    /// The host that serves DMA and takes interrupts.
    pub fn host(&self) -> &H {
        &self.host.inner
    }

    /// The host, to change its memory.
    pub fn host_mut(&mut self) -> &mut H {
        &mut self.host.inner
    }

    /// The counters of `hfi`. Panics if it is not one of [`Self::hfis`].
    pub fn counters(&self, hfi: HfiId) -> &Counters {
        let reported = self.tallies().find_map(|tally| tally.hfis.get(&hfi.index()));
        reported.unwrap_or_else(|| self.chips[hfi.index()].counters())
    }

    /// Whether an HFI's port is Active, and if not, why. Panics if it is not one of [`Self::hfis`].
    pub fn port_status(&self, hfi: HfiId) -> PortStatus {
        match self.chips[hfi.index()].port_status() {
            PortStatus::NoManager if self.fabric == Fabric::ManagedSwitch => PortStatus::BeingActivated,
            status => status,
        }
    }

    /// The inner state of `hfi`, for `hfi1-sim status`. Not part of the stable interface.
    #[doc(hidden)]
    pub fn inspect(&self, hfi: HfiId) -> hfi1_chip::Inspection<'_> {
        self.chips[hfi.index()].inspect()
    }

    /// The counters of all switches together, or `None` if the fabric has no switch.
    pub fn switch_counters(&self) -> Option<&SwitchCounters> {
        self.network.as_ref().map(Network::counters)
    }

    /// How the switches are cabled, or `None` if the fabric has no switch.
    pub fn topology(&self) -> Option<&Topology> {
        self.network.as_ref().map(Network::topology)
    }

    /// Every link of a switch, with the traffic that it has carried.
    pub fn links(&self) -> Vec<LinkLoad> {
        let mut links = self.network.as_ref().map(|network| network.links(self.now())).unwrap_or_default();
        for tally in self.tallies() {
            tally.links.iter().zip(&mut links).for_each(|(reported, link)| reported.add_to(link));
        }
        links
    }

    /// The current model time.
    pub fn now(&self) -> Time {
        self.world.scheduler.now()
    }

    /// The time of the next scheduled event, or `None` if nothing happens without an input.
    pub fn next_due(&self) -> Option<Time> {
        self.world.scheduler.next_due()
    }

    /// Runs the next event, unless it is due after `limit`. Returns whether it ran one.
    #[inline]
    pub fn step(&mut self, limit: Time) -> bool {
        self.has_work_by(limit) && self.run_events(limit, 1) == 1
    }

    /// Whether there is an event to run, or an entry to make in the journal.
    #[inline]
    fn has_work_by(&self, limit: Time) -> bool {
        self.host.has_untimed_entries || self.world.scheduler.is_due_by(limit)
    }

    /// Like [`Self::step`] for up to `most` events, and quicker. Returns how many it ran. Not part of the stable
    /// interface.
    #[doc(hidden)]
    #[inline(never)]
    pub fn run_events(&mut self, limit: Time, most: usize) -> usize {
        let mut count = 0;
        while count < most && self.run_event(limit) {
            count += 1;
        }
        count
    }

    #[inline(always)]
    fn run_event(&mut self, limit: Time) -> bool {
        if self.host.has_untimed_entries && self.next_due().is_none_or(|due| due > self.now()) {
            self.host.record(Entry::Reached(self.world.scheduler.now()));
        }
        match self.world.scheduler.pop(limit) {
            Some(Wakeup::Hfi(hfi, timer)) => {
                let chip = &mut self.chips[hfi.index()];
                chip.wake(&mut self.world, &mut self.host, timer);
                if chip.has_transmitted() {
                    self.carry_all(hfi);
                }
            }
            Some(Wakeup::Switch(switch, timer)) => {
                self.with_network(|network, world| network.wake(world, switch, timer))
            }
            Some(Wakeup::Manager(timer)) => self.wake_manager(timer),
            None => return false,
        }
        true
    }

    #[cold]
    fn wake_manager(&mut self, timer: ManagerTimer) {
        self.with_network(|network, world| network.wake_manager(world, timer));
    }

    /// Lets `act` change the switches, and delivers what they transmit.
    #[inline(always)]
    pub(crate) fn with_network(&mut self, act: impl FnOnce(&mut Network, &mut World)) {
        let Some(network) = &mut self.network else { return };
        act(network, &mut self.world);
        while let Some((hfi, signal)) = network.next_transmitted(&mut self.world) {
            deliver(&mut self.chips, &mut self.border, &mut self.world, hfi, signal);
        }
    }

    /// Runs all that is due by `limit`, and moves the clock there. A time in the past changes nothing.
    #[inline]
    pub fn run_until(&mut self, limit: Time) {
        if self.has_work_by(limit) {
            self.run_events(limit, usize::MAX);
        }
        self.world.scheduler.idle_until(limit);
    }

    /// Runs until `at`, and then applies `input` to `hfi`. A time in the past means now.
    #[inline]
    pub fn apply(&mut self, at: Time, hfi: HfiId, mut input: Input) -> Result<(), OutOfRange> {
        if at > self.now() || self.has_work_by(self.now()) {
            self.run_until(at.max(self.now()));
        }
        let chip = self.chips.get_mut(hfi.index()).ok_or(OutOfRange)?;
        let world = &mut self.world;
        let host = &mut self.host;
        match input {
            Input::Read { space, offset, ref mut into } => {
                space.check(offset, into.len())?;
                match space {
                    Space::Config => chip.read_config(offset, into),
                    Space::Bar => chip.read_bar(world, host, offset, into),
                }
            }
            Input::Write { space, offset, data } => {
                space.check(offset, data.len())?;
                match space {
                    Space::Config => chip.write_config(world, host, offset, data),
                    Space::Bar => chip.write_bar(world, host, offset, data),
                }
            }
            Input::Reset => chip.reset(world, host),
        }
        self.carry_from(hfi);
        self.host.record(Entry::of(self.world.scheduler.now(), hfi, input));
        Ok(())
    }

    /// Delivers the signals that `hfi` has transmitted to the other end of its cable.
    #[inline(always)]
    pub(crate) fn carry_from(&mut self, hfi: HfiId) {
        if self.chips[hfi.index()].has_transmitted() {
            self.carry_all(hfi);
        }
    }

    #[inline(always)]
    fn carry_all(&mut self, hfi: HfiId) {
        let Some(network) = &mut self.network else { return self.carry_to_peer(hfi) };
        let chip = &mut self.chips[hfi.index()];
        while let Some(signal) = chip.next_transmitted() {
            network.receive(&mut self.world, hfi, signal);
        }
    }

    fn carry_to_peer(&mut self, hfi: HfiId) {
        while let Some(signal) = self.chips[hfi.index()].next_transmitted() {
            let peer = HfiId::wrapping(hfi.index() ^ 1);
            deliver(&mut self.chips, &mut self.border, &mut self.world, peer, signal);
        }
    }
}

#[inline(always)]
fn deliver(
    chips: &mut [Chip],
    border: &mut Option<Box<Border>>,
    world: &mut World,
    to: HfiId,
    signal: Signal,
) {
    match border {
        Some(border) if !border.holds(to) => border.departures.push_back((End::Hfi(to), signal)),
        _ => chips[to.index()].receive(world, signal),
    }
}
