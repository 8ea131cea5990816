//! What a simulation that is one of several [parts](crate::parts) exchanges with the others.

use hfi1_bus::Host;
use hfi1_csr::Instance;
use hfi1_fabric::{End, Network};
use hfi1_time::{Span, Time};

use crate::Simulation;
use crate::parts::{Crossing, FaultTally, Garbled, LinkTally, Tally};

#[doc(hidden)]
impl<H: Host> Simulation<H> {
    /// Adds what has left for each part to its batch. The caller delivers the batches of a part in order.
    pub fn send_to_parts(&mut self, batches: &mut [Vec<u8>]) {
        let now = self.now().elapsed().as_picos();
        let start = |batch: &mut Vec<u8>| {
            if batch.is_empty() {
                Crossing::Time(now).write(batch);
            }
        };
        while let Some(border) = &mut self.border
            && let Some((to, signal)) =
                border.departures.pop_front().or_else(|| self.network.as_mut()?.next_departure())
        {
            let number = border.cable_to[&to];
            let cable = border.cables.get_mut(&number).expect("a cable to each far end");
            cable.extender.transmit(&signal, &mut self.world.pool);
            start(&mut batches[cable.far_part]);
            Crossing::write_signal(number, signal, &mut batches[cable.far_part], &mut self.world.pool);
            self.serve_port(number);
        }
        if let Some(border) = self.border.as_mut().filter(|border| !border.has_announced_coming_up)
            && self.network.as_ref().is_some_and(Network::has_come_up)
        {
            border.has_announced_coming_up = true;
            for (_, batch) in batches.iter_mut().enumerate().filter(|&(part, _)| part != border.part) {
                start(batch);
                Crossing::CameUp.write(batch);
            }
        }
    }

    /// Takes a batch from another part. Nothing arrives before it has left, so this part's time may jump ahead.
    pub fn receive_from_part(&mut self, mut batch: &[u8]) -> Result<(), Garbled> {
        while !batch.is_empty() {
            match Crossing::read(&mut batch)? {
                Crossing::Time(picos) => self.run_until(self.now().max(Time::ZERO + Span::picos(picos))),
                Crossing::CameUp => self.with_network(Network::come_up),
                Crossing::Signal(number, symbol) => {
                    let signal = symbol.into_signal(&mut batch, &mut self.world.pool)?;
                    let cable = self.border.as_mut().and_then(|border| border.cables.get_mut(&number));
                    cable.ok_or(Garbled)?.extender.receive(signal, &mut self.world.pool);
                    self.serve_port(number);
                }
            }
        }
        Ok(())
    }

    /// Gives the port on this cable what its extender has for it.
    fn serve_port(&mut self, cable: usize) {
        let Some(cable) = self.border.as_mut().and_then(|border| border.cables.get_mut(&cable)) else {
            return;
        };
        while let Some(signal) = cable.extender.next_for_port() {
            match (cable.near, &mut self.network) {
                (End::Hfi(hfi), _) => self.chips[hfi.index()].receive(&mut self.world, signal),
                (End::Switch(switch, port), Some(network)) => {
                    network.arrive(&mut self.world, switch, port, signal)
                }
                (End::Switch(..), None) => {}
            }
        }
    }

    /// What this part has counted. It must not have been given any other's.
    pub fn tally(&self) -> Tally {
        let of_fault =
            |report: &crate::FaultReport| FaultTally { progress: report.progress, fired: report.fired };
        Tally {
            hfis: self.held_hfis().map(|hfi| (hfi.index(), self.counters(hfi).clone())).collect(),
            switches: self.switch_counters().cloned().unwrap_or_default(),
            links: self.links().iter().map(LinkTally::of).collect(),
            faults: self.faults().iter().map(of_fault).collect(),
        }
    }

    /// Makes the counters, links and faults of this simulation include the latest of another `part`.
    pub fn include_tally(&mut self, part: usize, tally: Tally) {
        let Some(border) = &mut self.border else { return };
        if let Some(network) = &mut self.network {
            network.count_rise(&border.tallies[part].switches, &tally.switches);
        }
        border.tallies[part] = tally;
    }
}
