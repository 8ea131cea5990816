//! Choosing events by where they happen, and changing the choice.

use std::sync::mpsc::{self, Sender};

use hfi1_model::lab::{self, Header, PioOptions, ReceiveOptions};
use hfi1_model::{Event, EventKind, EventSet, Node, Setup, Sink, Span, Time};

use crate::Run;

/// Each PSN goes one way of its own.
const CROSSING: &str = "
    let hfi = fabric(2);
    let rx = [hfi[1].receiver(#{ number: 3 }), hfi[1].receiver(#{ number: 4 }), hfi[0].receiver(#{ number: 3 })];
    let tx = [hfi[0].pio(#{ number: 150 }), hfi[0].sdma(#{ number: 3 }), hfi[1].sdma(#{ number: 5 })];
    for psn in 0..3 { tx[psn].send(ud(rx[psn], #{ psn: psn })); settle(); }";

#[test]
fn a_list_is_narrowed_to_hfis_contexts_and_engines() {
    for (events, expected) in [
        ("*_ibhdr,hfi=0", "pio0 sdma1 input2"),
        ("*_ibhdr,ctxt=3", "input0 input2"),
        ("hfi=hfi1_1, ctxt=3, *_ibhdr", "input0"),
        ("*_ibhdr,ctxt=9,engine=5", "pio0 sdma2"),
        ("input_ibhdr,ctxt=4;*_output_ibhdr,hfi=1;input_ibhdr,ctxt=4", "input1 sdma2"),
    ] {
        let seen = Run::of(CROSSING, events).json().into_iter().map(|line| {
            format!("{}{}", line["event"].as_str().unwrap().split('_').next().unwrap(), line["fields"]["psn"])
        });
        assert_eq!(seen.collect::<Vec<_>>().join(" "), expected, "{events}");
    }
}

#[test]
fn an_hfi_that_is_not_there_is_refused() {
    let run = Run::within(tempfile::tempdir().unwrap(), CROSSING, "rx,hfi=2");
    assert!(run.code != Some(0) && run.messages.contains("the number of HFIs is 2"), "{}", run.messages);
}

struct Names(Sender<&'static str>);

impl Sink for Names {
    fn record(&mut self, _: Time, _: Node, event: &Event) {
        self.0.send(event.kind().name()).unwrap();
    }
}

#[test]
fn a_new_selection_leaves_further_sinks_alone() {
    let mut lab = lab::start(Setup::new(2)).unwrap();
    let here = lab.hfi(0).unwrap();
    let there = lab.hfi(1).unwrap();
    let mut sender = lab.open_pio(here, PioOptions::default()).unwrap();
    let header = Header::ud(here, &lab.open_receiver(there, ReceiveOptions::default()).unwrap());
    let (trace, traced) = mpsc::channel();
    let (further, seen) = mpsc::channel();
    lab.backend_mut().trace(EventSet::of(&[EventKind::InputIbhdr]), Names(trace));
    lab.backend_mut().add_sink(EventSet::of(&[EventKind::PacketSent]), Names(further));
    for next in [&[][..], &[EventKind::PioOutputIbhdr], &[]] {
        sender.send(&mut lab, &header, b"").unwrap();
        lab.wait(Span::millis(1));
        lab.backend_mut().select(EventSet::of(next));
    }
    drop(lab);
    assert_eq!(Vec::from_iter(traced), ["input_ibhdr", "pio_output_ibhdr"]);
    assert_eq!(Vec::from_iter(seen), ["packet_sent", "packet_sent", "packet_sent"]);
}
