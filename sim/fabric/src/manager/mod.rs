//! The built-in subnet manager and administrator. They learn and set the fabric by management packets alone.
//!
//! A sweep reads all switches, routes them, and arms the ports that have come up. It is made whenever a switch sends a
//! trap. Each HFI is activated apart from that, since its driver answers slowly or not at all.

mod activation;
mod administrator;
mod discovery;
mod policy;
mod smp;
mod subnet;

use hfi1_bus::World;
use hfi1_csr::{HfiId, Instance};
use hfi1_time::{Alarm, ManagerTimer, Span};
use hfi1_wire::Packet;
use hfi1_wire::mad::{Envelope, MadHeader, class, method};

use self::activation::Activation;
use self::administrator::{Directory, Groups};
use self::discovery::{AddressPlan, Discovery, Requests, Sighting};
use self::smp::{data_of, send_datagram};
use self::subnet::Subnet;
use crate::agent::{Refusal, is_link_change};
use crate::site::Site;
use crate::{LidRange, Topology};

pub(crate) struct Manager {
    plan: AddressPlan,
    hfis: Vec<Activation>,
    groups: Groups,
    /// What the last sweep found.
    subnet: Option<Subnet>,
    /// What the present sweep has found, until it has read all.
    discovery: Option<Discovery>,
    /// The first has been sent.
    requests: Requests,
    transaction: u32,
    is_sweep_wanted: bool,
    /// Starts a sweep. While a request is out, that gives it up.
    alarm: Alarm<ManagerTimer>,
}

impl Manager {
    pub(crate) fn new(world: &mut World, topology: &Topology, hfis: usize, lids: LidRange) -> Self {
        let (mut alarm, now) = (Alarm::new(ManagerTimer::Sweep), world.scheduler.now());
        alarm.set(&mut world.scheduler.manager_clock(), now);
        Self {
            plan: AddressPlan::new(topology, hfis, lids),
            hfis: HfiId::all().take(hfis).map(|hfi| Activation::new(hfi, lids.lid_of(hfi))).collect(),
            groups: Groups::default(),
            subnet: None,
            discovery: None,
            requests: Requests::new(),
            transaction: 0,
            is_sweep_wanted: true,
            alarm,
        }
    }

    pub(crate) fn wake(&mut self, site: &mut Site, timer: ManagerTimer) {
        match timer {
            ManagerTimer::Activation(hfi) => self.hfis[hfi.index()].wake(site),
            ManagerTimer::Sweep if self.alarm.expire(&mut site.world.scheduler.manager_clock()) => {
                self.requests.clear();
                self.discovery = Some(Discovery::new(&self.plan, &mut self.requests));
                self.is_sweep_wanted = false;
                self.go_on(site);
            }
            ManagerTimer::Sweep => {}
        }
    }

    pub(crate) fn receive(&mut self, site: &mut Site, packet: &Packet) {
        let Some((envelope, header, body)) = Envelope::open(packet) else { return };
        let answer = match (header.class, header.method) {
            (class::DIRECTED_SUBNET, method::GET_RESPONSE) => {
                let (transaction, data) = (header.transaction, data_of(header, body));
                return match Activation::owner_of(transaction).and_then(|hfi| self.hfis.get_mut(hfi)) {
                    Some(hfi) => hfi.answered(site, transaction, data),
                    None => self.switch_answered(site, transaction, data),
                };
            }
            (_, method) if method & method::RESPONSE != 0 => return site.report_gap(header),
            // A trap is repeated until it is repressed.
            (class::SUBNET, method::TRAP) => {
                if is_link_change(body) {
                    self.want_sweep(site);
                }
                Some((MadHeader { method: method::TRAP_REPRESS, ..header }, body.to_vec()))
            }
            (class::ADMINISTRATION, _) => {
                let directory = Directory { hfis: &self.hfis, subnet: self.subnet.as_ref() };
                administrator::answer(&directory, &mut self.groups, envelope.slid, header, body)
            }
            _ => None,
        };
        let (header, body) = answer.unwrap_or_else(|| {
            site.report_gap(header);
            site.shared.counters.refused_queries += 1;
            (header.response(Refusal::NotModelled as u16), body.to_vec())
        });
        send_datagram(site, envelope.reversed(), header, &body);
        if self.requests.is_empty() && !self.is_sweep_wanted {
            self.go_on(site);
        }
    }

    /// The pause lets one sweep take in the links that change together.
    fn want_sweep(&mut self, site: &mut Site) {
        if !std::mem::replace(&mut self.is_sweep_wanted, true) {
            self.sweep_after(site, site.world.timing.manager_pause);
        }
    }

    fn sweep_after(&mut self, site: &mut Site, delay: Span) {
        let due = site.now() + delay;
        self.alarm.set(&mut site.world.scheduler.manager_clock(), due);
    }

    fn switch_answered(&mut self, site: &mut Site, transaction: u64, data: Option<&[u8]>) {
        let Some(request) = self.requests.pop_front_if(|_| transaction == self.transaction.into()) else {
            return;
        };
        match (data, &mut self.discovery) {
            (Some(data), Some(discovery)) => {
                for (hfi, sighting) in discovery.read(&self.plan, request, data, &mut self.requests) {
                    self.hfi_seen(site, hfi, sighting);
                }
            }
            (Some(_), None) => {}
            // A link has changed since it was read.
            (None, _) => {
                self.requests.clear();
                self.discovery = None;
                return self.want_sweep(site);
            }
        }
        self.go_on(site);
    }

    fn hfi_seen(&mut self, site: &mut Site, hfi: HfiId, sighting: Sighting) {
        let activation = &mut self.hfis[hfi.index()];
        match sighting {
            Sighting::Known(path) => return activation.path = path,
            Sighting::New(path) => {
                activation.path = path;
                activation.start(site);
            }
            Sighting::Down => activation.stop(),
        }
        self.groups.leave_all(hfi);
    }

    /// Sends the next request, if there is anything left to do.
    fn go_on(&mut self, site: &mut Site) {
        if self.requests.is_empty() {
            self.plan_requests(site);
        }
        self.transaction = self.transaction.wrapping_add(1);
        let Some((switch, request)) = self.requests.front() else {
            if !self.is_sweep_wanted {
                self.alarm.cancel();
            }
            return;
        };
        let path = match (&self.discovery, &self.subnet) {
            (Some(discovery), _) => discovery.paths[switch.index()].as_deref(),
            (None, subnet) => subnet.as_ref().map(|subnet| subnet.path_to(*switch)),
        };
        request.send(site, path.unwrap_or_default(), self.transaction.into());
        let timing = &site.world.timing;
        self.sweep_after(
            site,
            if self.is_sweep_wanted { timing.manager_pause } else { timing.manager_timeout },
        );
    }

    /// After a discovery, all that routes and activates the fabric. Else what a change of the groups needs.
    fn plan_requests(&mut self, site: &mut Site) {
        let (discovery, have_groups_changed) = (self.discovery.take(), self.groups.take_change());
        let to = |switch, sets: Vec<_>| sets.into_iter().map(move |set| (switch, set));
        let mut last = Requests::new();
        if let Some(Discovery { graph, paths, arming, activating, has_new_switch }) = discovery {
            let subnet = self.subnet.insert(Subnet::new(graph, paths));
            self.requests.extend(subnet.switches().flat_map(|switch| to(switch, subnet.set_unicast(switch))));
            last.extend(arming.into_iter().chain(activating));
            if has_new_switch {
                self.want_sweep(site);
            }
        }
        if let Some(subnet) =
            self.subnet.as_ref().filter(|_| have_groups_changed || !self.requests.is_empty())
        {
            self.requests.extend(
                subnet.switches().flat_map(|switch| to(switch, subnet.set_multicast(switch, &self.groups))),
            );
        }
        self.requests.append(&mut last);
    }
}
