//! What crosses the cables between the parts of a fabric.

use hfi1_model::lab::{Driver, Error, Header, Hosts, PioOptions, ReceiveOptions, SdmaOptions};
use hfi1_model::{End, Fabric, Setup, Simulation, Span, Time};

use crate::parted_fabric::{LATENCY, Parts};

const PACKET_BYTES: usize = 4096;

impl Parts {
    fn start(setup: Setup) -> Driver<Self> {
        Driver::new(Self::new(setup)).unwrap()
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
