//! A fabric that is cut into parts, with a slow network between them, for the small driver.

use hfi1_model::lab::{Backend, Error, Hosts};
use hfi1_model::parts::Partition;
use hfi1_model::{BusAddr, Fabric, HfiId, Setup, Simulation, Span, Time, Vector};

/// How long a batch takes. A port's own credits last for a tenth of that.
pub(crate) const LATENCY: Span = Span::micros(100);

pub(crate) struct Parts {
    pub(crate) each: Vec<Simulation<Hosts>>,
    partition: Partition,
}

impl Parts {
    /// A part for each HFI.
    pub(crate) fn new(mut setup: Setup) -> Self {
        if setup.fabric == Fabric::ManagedSwitch {
            setup.fabric = Fabric::UnmanagedSwitch;
        }
        let partition = Partition::new(setup.switches().as_ref(), setup.hfis, 1, setup.hfis);
        let part = |part| Simulation::part(setup.clone(), Hosts::new(setup.hfis), partition.clone(), part);
        Self { each: (0..setup.hfis).map(|index| part(index).unwrap()).collect(), partition }
    }

    pub(crate) fn of(&mut self, hfi: HfiId) -> &mut Simulation<Hosts> {
        &mut self.each[self.partition.of_hfi(hfi)]
    }
}

impl Backend for Parts {
    fn hfi_count(&self) -> usize {
        self.each.len()
    }

    fn read_bar(&mut self, hfi: HfiId, offset: u64) -> u64 {
        self.of(hfi).read_bar(hfi, offset)
    }

    fn write_bar(&mut self, hfi: HfiId, offset: u64, data: &[u8]) {
        self.of(hfi).write_bar(hfi, offset, data);
    }

    fn read_config(&mut self, hfi: HfiId, offset: u64, into: &mut [u8]) {
        self.of(hfi).read_config(hfi, offset, into);
    }

    fn write_config(&mut self, hfi: HfiId, offset: u64, data: &[u8]) {
        self.of(hfi).write_config(hfi, offset, data);
    }

    fn reset(&mut self, hfi: HfiId) {
        self.of(hfi).reset(hfi);
    }

    fn grow_memory(&mut self, hfi: HfiId, bytes: usize) -> Result<(), Error> {
        self.of(hfi).grow_memory(hfi, bytes)
    }

    fn load(&self, hfi: HfiId, address: BusAddr, into: &mut [u8]) {
        self.each[self.partition.of_hfi(hfi)].load(hfi, address, into);
    }

    fn store(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) {
        self.of(hfi).store(hfi, address, data);
    }

    fn messages(&mut self, hfi: HfiId, vector: Vector) -> u64 {
        self.of(hfi).messages(hfi, vector)
    }

    fn time(&self) -> Time {
        self.each[0].now()
    }

    /// A part sends every microsecond, and what it has sent arrives at the end of the pause.
    fn pause(&mut self, limit: Time) -> bool {
        let (start, count) = (self.time(), self.each.len());
        let end = limit.min(start + LATENCY);
        let mut sent = Vec::new();
        for part in &mut self.each {
            let mut batches = vec![Vec::new(); count];
            part.send_to_parts(&mut batches);
            while part.next_due().is_some_and(|due| due <= end) {
                part.run_until(end.min(part.now() + Span::micros(1)));
                part.send_to_parts(&mut batches);
            }
            part.run_until(end);
            sent.extend(batches.into_iter().enumerate());
        }
        sent.iter().for_each(|(to, batch)| self.each[*to].receive_from_part(batch).unwrap());
        end < limit
    }
}
