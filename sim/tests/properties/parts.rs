//! A fabric that is cut into parts, with a slow network between them.

use hfi1_model::lab::{Backend, Driver, Error, Header, Hosts, PioOptions, ReceiveOptions, SdmaOptions};
use hfi1_model::parts::Partition;
use hfi1_model::{BusAddr, End, Fabric, HfiId, Setup, Simulation, Span, Time, Vector};

/// How long a batch takes. A port's own credits last for a tenth of that.
const LATENCY: Span = Span::micros(100);
const PACKET_BYTES: usize = 4096;

struct Parts {
    each: Vec<Simulation<Hosts>>,
    partition: Partition,
}

impl Parts {
    /// A part for each HFI.
    fn start(mut setup: Setup) -> Driver<Self> {
        if setup.fabric == Fabric::ManagedSwitch {
            setup.fabric = Fabric::UnmanagedSwitch;
        }
        let partition = Partition::new(setup.switches().as_ref(), setup.hfis, 1, setup.hfis);
        let part = |part| Simulation::part(setup.clone(), Hosts::new(setup.hfis), partition.clone(), part);
        Driver::new(Self { each: (0..setup.hfis).map(|index| part(index).unwrap()).collect(), partition })
            .unwrap()
    }

    fn of(&mut self, hfi: HfiId) -> &mut Simulation<Hosts> {
        &mut self.each[self.partition.of_hfi(hfi)]
    }

    fn inject(&mut self, fault: &str) {
        self.each.iter_mut().for_each(|part| _ = part.inject(Time::ZERO, &fault.parse().unwrap()).unwrap());
    }

    /// The first part, with the counts of all.
    fn whole(&mut self) -> &Simulation<Hosts> {
        for part in 1..self.each.len() {
            let tally = self.each[part].tally();
            self.each[0].include_tally(part, tally);
        }
        &self.each[0]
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

fn on_fat_tree(hfis: usize) -> Setup {
    let mut setup = Setup::new(hfis);
    setup.topology = Some("fat-tree:4".parse().unwrap());
    setup
}

fn on_cable() -> Setup {
    let mut setup = Setup::new(2);
    setup.fabric = Fabric::Cable;
    setup
}

#[test]
fn every_kind_of_cable_carries_packets_in_order_and_far_more_than_its_credits_at_a_time() -> Result<(), Error>
{
    for setup in [Setup::new(2), on_fat_tree(2), on_cable()] {
        let mut lab = Parts::start(setup);
        let (here, there) = (lab.hfi(0)?, lab.hfi(1)?);
        let mut engine = lab.open_sdma(here, SdmaOptions::default())?;
        let mut receiver = lab.open_receiver(there, ReceiveOptions::default())?;
        let payload = lab.allocate(here, PACKET_BYTES)?;
        let sent: Vec<_> = (0..PACKET_BYTES).map(|index| (index % 251) as u8).collect();
        payload.store(&mut lab, &sent);
        // 400 KB, of which a port's credits cover a third.
        for psn in 0..100 {
            engine.send(&mut lab, &Header::rc(here, &receiver).psn(psn), payload)?;
        }
        lab.wait(LATENCY * 2);
        for psn in 0..100 {
            let packet = receiver.poll(&lab).expect("a packet");
            assert_eq!((packet.psn(), packet.payload().to_vec(&lab)), (psn, sent.clone()));
        }
        let whole = lab.backend_mut().whole();
        assert_eq!((whole.counters(here).sdma_packets, whole.counters(there).rx_packets), (100, 100));
        for link in whole.links() {
            assert!(
                link.is_up && [0, 100].contains(&(link.sent[0].packets + link.sent[1].packets)),
                "{link:?}"
            );
        }
        assert!(whole.switch_counters().is_none_or(|switches| switches.forwarded == 100));
    }
    Ok(())
}

#[test]
fn a_receiver_that_stops_holds_up_its_sender_and_nothing_is_lost() -> Result<(), Error> {
    for setup in [Setup::new(2), on_fat_tree(2), on_cable()] {
        let mut lab = Parts::start(setup);
        let (here, there) = (lab.hfi(0)?, lab.hfi(1)?);
        let mut sender = lab.open_pio(here, PioOptions::default())?;
        let mut receiver =
            lab.open_receiver(there, ReceiveOptions::default().headers(32).hold_headers(true))?;
        let header = Header::ud(here, &receiver);
        let mut accepted = 0;
        while sender.send(&mut lab, &header.psn(accepted), &[0; 2048]).is_ok() {
            accepted += 1;
            assert!(accepted < 2000, "4 MB have not filled the cable");
            lab.wait(Span::micros(5));
        }
        assert!(accepted > 500, "{accepted}");
        for psn in 0..accepted {
            assert_eq!(
                lab.wait_for(LATENCY * 10, |lab| receiver.poll(lab)).map(|packet| packet.psn()),
                Some(psn)
            );
            receiver.release(&mut lab);
        }
    }
    Ok(())
}

#[test]
fn a_fault_of_a_switch_fires_once_in_its_own_part_and_takes_both_ends_down() -> Result<(), Error> {
    // The third part has a spine, and no port of an HFI.
    let mut lab = Parts::start(on_fat_tree(3));
    lab.backend_mut().inject("link-down,switch=spine0,port=1,for=10ms");
    let down = |lab: &mut Driver<Parts>| -> Vec<[End; 2]> {
        lab.backend_mut().whole().links().iter().filter(|link| !link.is_up).map(|link| link.ends).collect()
    };
    lab.wait(Span::millis(1));
    assert_eq!(down(&mut lab).len(), 1);
    assert_eq!(lab.backend_mut().whole().faults()[0].fired, 1);
    lab.wait(Span::millis(300));
    assert_eq!(down(&mut lab), [] as [[End; 2]; 0]);
    Ok(())
}

#[test]
fn a_batch_that_is_cut_short_or_names_no_cable_is_refused() {
    let mut lab = Parts::start(Setup::new(2));
    for batch in [&[2, 1, 2, 50][..], &[2, 1, 2, 50, 0], &[2, 99, 1, 0], &[9]] {
        assert!(lab.backend_mut().each[0].receive_from_part(batch).is_err(), "{batch:?}");
    }
}
