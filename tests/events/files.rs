//! The trace files, and what happens when they cannot be written.

use hfi1_model::EventKind;
use hfi1_report::field_names;

use crate::Run;

#[test]
fn json_has_each_line_of_the_text_with_the_fields_that_are_listed() {
    for scenario in ["first-packet", "expected-receive", "rsm-spread", "link-bounce", "send-check-halt"] {
        let run = Run::of(scenario, "*");
        let text = run.read("device.trace");
        let json = run.json();
        assert_eq!(text.lines().count(), json.len());
        for (line, object) in text.lines().zip(&json) {
            let name = object["event"].as_str().unwrap();
            let nanos = object["time_ns"].as_u64().unwrap();
            let time = format!("{:4}.{:09}", nanos / 1_000_000_000, nanos % 1_000_000_000);
            assert_eq!(line, format!("{time}: {name}: {}", object["text"].as_str().unwrap()));
            assert_eq!(object["version"], 1);
            let kind = *EventKind::ALL.iter().find(|kind| kind.name() == name).unwrap();
            let fields = object["fields"].as_object().unwrap();
            assert!(!fields.is_empty(), "{object}");
            assert!(fields.keys().all(|key| field_names(kind).any(|listed| listed == key)), "{object}");
        }
    }
}

#[test]
fn a_header_has_named_fields() {
    let run = Run::of("first-packet", "input_ibhdr");
    assert_eq!(run.column("input_ibhdr", "op"), [0x64, 0x04]);
    assert_eq!(run.column("input_ibhdr", "psn")[0], 7);
    assert_eq!(run.column("input_ibhdr", "bytes")[1], 8 + 12 + 4000 + 4);
    assert_eq!(run.json()[0]["node"], "hfi1_1");
}

#[test]
fn tracing_changes_nothing() {
    for scenario in ["slow-receiver", "tid-flow-errors", "link-bounce"] {
        let few = Run::of(scenario, "packet_received");
        let all = Run::of(scenario, "*");
        let trace = all.read("device.trace");
        let received = trace.lines().filter(|line| line.contains(": packet_received: "));
        assert!(!few.lines().is_empty() && received.eq(few.read("device.trace").lines()), "{scenario}");
        assert_eq!(few.counters(), all.counters());
    }
}

#[test]
fn a_full_disk_loses_counted_events_and_stops_nothing() {
    let whole = Run::of("slow-receiver", "*");
    assert_eq!(whole.counters()["events_lost"], 0);
    let run = Run::with_file_limit(whole.read("device.jsonl").len() * 3 / 4, "slow-receiver", "*");
    let lost = whole.json().len() - run.read("device.jsonl").matches('\n').count();
    assert_eq!((run.code, run.messages.lines().count()), (Some(125), 1), "{}", run.messages);
    for part in ["device.jsonl", "File too large", &format!("events lost: {lost};")] {
        assert!(run.messages.contains(part), "{}", run.messages);
    }
    assert_eq!(run.counters()["events_lost"], lost);
    assert_eq!(run.counters()["hfis"], whole.counters()["hfis"]);
    assert_eq!(run.read("device.trace"), whole.read("device.trace"));
}
