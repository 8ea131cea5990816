//! What a timeline shows.

use hfi1_model::lab::{Header, ReceiveOptions, SdmaOptions, Source, reg};
use hfi1_model::{Instance, Rate, Setup};

use crate::perfetto::{Mark, Trace};
use crate::rig::Rig;

fn arrows(trace: &Trace) -> Vec<String> {
    let describe = |(from, to): (&Mark, &Mark)| {
        assert!(from.time < to.time && from.arguments["packet"] == to.arguments["packet"], "{from:?} {to:?}");
        format!("{} -> {}: {}", from.track, to.track, to.name)
    };
    trace.arrows().into_iter().map(describe).collect()
}

#[test]
fn an_arrow_leads_from_each_send_to_its_receive() {
    let mut rig = Rig::new();
    rig.send(Header::rc(rig.here, &rig.receiver).psn(0x77), &[0; 1226]);
    let rhf = rig.receiver.poll(&rig.lab).unwrap().rhf();
    let back = rig.lab.open_receiver(rig.here, ReceiveOptions::default().number(Some(5))).unwrap();
    let mut engine = rig.lab.open_sdma(rig.there, SdmaOptions::default()).unwrap();
    let source = rig.lab.allocate(rig.there, 4096).unwrap();
    engine.send(&mut rig.lab, &Header::eager(rig.there, &back), source).unwrap();
    rig.settle();
    rig.send(Header::eager(rig.here, &rig.receiver).qp(0x80_0009), &[]);

    let trace = rig.trace();
    assert_eq!(
        arrows(&trace),
        [
            "hfi1_0/send context 0 -> hfi1_1/receive context 1: RC_SEND_ONLY",
            "hfi1_1/SDMA engine 0 -> hfi1_0/receive context 5: opcode 0xc3",
            "hfi1_0/send context 0 -> hfi1_1/link: dropped",
        ]
    );
    let (sent, received) = trace.arrows()[0];
    assert_eq!(["bytes", "dlid", "psn"].map(|name| &sent.arguments[name]), ["1252", "0x3", "0x77"]);
    assert_eq!(received.arguments["rhf"], format!("{:#x}", rhf.into_bits()));
    assert_eq!(trace.arrows()[2].1.arguments["text"], "context 9 is disabled");
}

#[test]
fn a_multicast_packet_has_an_arrow_to_each_copy() {
    let mut rig = Rig::with(Setup::new(3), |capture, timeline| (capture, timeline));
    let third = rig.lab.hfi(2).unwrap();
    let receiver = rig.lab.open_receiver(third, ReceiveOptions::default()).unwrap();
    for hfi in [rig.there, third] {
        rig.lab.write(hfi, reg::RCV_MULTICAST, (), receiver.context().index() as u64);
    }
    rig.send(rig.ud().dlid(0xc001), b"all");
    assert_eq!(
        arrows(&rig.trace()),
        [1, 2].map(|hfi| format!("hfi1_0/send context 0 -> hfi1_{hfi}/receive context 1: UD_SEND_ONLY"))
    );
}

#[test]
fn packets_take_their_time_on_the_link_one_after_another() {
    for (gigabits, nanos) in [(25, 320), (100, 80), (400, 20)] {
        let mut setup = Setup::new(2);
        setup.timing.link_rate = Rate::megabits(gigabits * 1000);
        let mut rig = Rig::with(setup, |capture, timeline| (capture, timeline));
        let header = rig.ud();
        for _ in 0..10 {
            rig.sender.send(&mut rig.lab, &header, &[0; 968]).unwrap();
        }
        rig.settle();
        let trace = rig.trace();
        let lengths = trace.marks("hfi1_0/link").into_iter().filter_map(|mark| Some(mark.end? - mark.time));
        assert_eq!(lengths.collect::<Vec<_>>(), [nanos; 10]);
    }
}

#[test]
fn counters_follow_credits_and_queues() {
    let mut rig = Rig::new();
    rig.send(rig.ud(), &[0; 128]);
    let mut engine = rig.lab.open_sdma(rig.here, SdmaOptions::default()).unwrap();
    let (source, header) = (rig.lab.allocate(rig.here, 4096).unwrap(), rig.ud());
    engine.send(&mut rig.lab, &header, source).unwrap();
    rig.settle();
    while rig.receiver.poll(&rig.lab).is_some() {}
    rig.receiver.release(&mut rig.lab);

    let counters = rig.trace().counters;
    assert_eq!(counters["hfi1_0/send context 0 credits"], [256, 253, 256]);
    assert!(counters["hfi1_0/SDMA engine 0 queue"].ends_with(&[engine.tail() as u64, 0]), "{counters:?}");
    assert!(counters["hfi1_1/receive context 1 queue"].ends_with(&[1, 2, 0]), "{counters:?}");
    let lane = &counters["hfi1_0/link VL0 credits"];
    let all = *lane.last().unwrap();
    assert_eq!(*lane, [all - 3, all, all - 65, all]);
    assert!(!counters.contains_key("hfi1_0/link VL1 credits"));
}

#[test]
fn stalls_errors_interrupts_and_link_states_are_marked() {
    let mut rig = Rig::new();
    let options = ReceiveOptions::default().headers(32).hold_headers(true).interrupt(true);
    let slow = rig.lab.open_receiver(rig.there, options).unwrap();
    rig.lab.watch(rig.there, Source::receive_available(slow.context())).unwrap();
    (0..32).for_each(|_| rig.send(Header::ud(rig.here, &slow), &[]));
    rig.send(rig.ud().dlid(0x99), &[]);
    rig.lab.link_down(rig.here).unwrap();

    let trace = rig.trace();
    for (track, name, text) in [
        ("hfi1_1/receive context 2", "packet_held", "the header queue of context 2 is full"),
        ("switch/errors", "packet_dropped", "no port is ready for LID 0x0099"),
        ("hfi1_1/interrupts", "interrupt", "hfi1_1"),
        ("hfi1_0/link", "link_state", "logical Active"),
        ("hfi1_0/link", "link_state", "physical Offline"),
    ] {
        let marks = trace.marks(track);
        assert!(
            marks.iter().any(|mark| mark.name == name && mark.arguments["text"].contains(text)),
            "{marks:?}"
        );
    }
}
