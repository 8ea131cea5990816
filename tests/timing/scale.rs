//! What the time scale slows, and what it leaves alone.

use hfi1_model::lab::{self, Header, Lab, PioContext, PioOptions, ReceiveOptions, reg};
use hfi1_model::{Setup, Span};

use crate::assert_near;
use crate::traffic::{await_packets, stream_time};

const SCALE: u32 = 10_000;

fn scaled(scale: u32) -> Setup {
    let mut setup = Setup::new(2);
    setup.timing.time_scale = scale.try_into().unwrap();
    setup
}

/// A send context on the first HFI, and a header for the second.
fn connect(lab: &mut Lab) -> (PioContext, Header) {
    let here = lab.hfi(0).unwrap();
    let there = lab.hfi(1).unwrap();
    let receiver = lab.open_receiver(there, ReceiveOptions::default()).unwrap();
    (lab.open_pio(here, PioOptions::default()).unwrap(), Header::eager(here, &receiver))
}

#[test]
fn a_stream_takes_that_many_times_longer() {
    let time = |scale| stream_time(scaled(scale), &[(0, 1)]);
    assert_near(time(SCALE) / time(1), SCALE.into(), 0.05);
}

#[test]
fn credits_come_back_that_many_times_later() {
    let time = |scale| {
        let mut lab = lab::start(scaled(scale)).unwrap();
        let (mut sender, header) = connect(&mut lab);
        let start = lab.now();
        let all = sender.credits(&lab);
        sender.send(&mut lab, &header, &[]).unwrap();
        lab.wait_for(Span::millis(100), |lab| (sender.credits(lab) == all).then_some(())).unwrap();
        (lab.now() - start).as_picos() as f64
    };
    assert_near(time(SCALE) / time(1), SCALE.into(), 0.05);
}

#[test]
fn bring_up_keeps_its_speed() {
    let time = |scale| lab::start(scaled(scale)).unwrap().now();
    assert_eq!(time(SCALE), time(1));
}

#[test]
fn a_context_drains_at_once_and_loses_nothing() {
    let mut lab = lab::start(scaled(SCALE)).unwrap();
    let (mut sender, header) = connect(&mut lab);
    for _ in 0..10 {
        sender.send(&mut lab, &header, &[0; 1024]).unwrap();
    }
    lab.wait(Span::micros(5));
    assert_eq!(lab.backend().counters(sender.hfi()).pio_packets, 1);
    assert_eq!(lab.read(sender.hfi(), reg::SEND_EGRESS_CTXT_STATUS, sender.context()), 0);

    sender.restart(&mut lab).unwrap();
    await_packets(&mut lab, 10);
    assert_eq!(sender.credit_word(&lab).freed(), 0, "the new ring is owed nothing");
}

#[test]
fn management_packets_pass_slowed_data() {
    let mut lab = lab::start(scaled(SCALE)).unwrap();
    let (mut data, header) = connect(&mut lab);
    let here = data.hfi();
    let there = lab.hfi(1).unwrap();
    let mut agent = lab.open_receiver(there, ReceiveOptions::default().number(Some(0))).unwrap();
    let mut manager = lab.open_pio(here, PioOptions::default()).unwrap();
    lab.write(here, reg::SEND_CTXT_CHECK_VL, manager.context(), 0);

    data.send(&mut lab, &header, &[0; 8192]).unwrap();
    lab.wait(Span::micros(5));
    manager.send(&mut lab, &Header::ud(here, &agent).vl(15), &[0; 256]).unwrap();
    lab.wait(Span::micros(2));
    assert!(agent.poll(&lab).is_some());
    assert_eq!(lab.backend().counters(there).rx_packets, 0);
}
