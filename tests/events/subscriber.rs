//! `TracingSink`, as a subscriber sees it.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::mpsc::{self, Sender};

use hfi1_model::lab::{self, Header, PioOptions, ReceiveOptions, SdmaOptions};
use hfi1_model::{Event, Node, Selection, Setup, Span, Time, TracingSink, Value, visit_fields};
use tracing::field::{Field, Visit};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

#[derive(Debug, PartialEq)]
enum Recorded {
    Number(u64),
    Text(String),
}

#[derive(Debug, Default, PartialEq)]
struct Fields(BTreeMap<&'static str, Recorded>);

impl Visit for Fields {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name(), Recorded::Number(value));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name(), Recorded::Text(value.into()));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

struct Collector(Sender<Fields>);

impl<S: tracing::Subscriber> Layer<S> for Collector {
    fn on_event(&self, event: &tracing::Event, _: Context<S>) {
        assert_eq!(event.metadata().target(), "hfi1");
        let mut fields = Fields::default();
        event.record(&mut fields);
        self.0.send(fields).unwrap();
    }
}

fn expected_fields(time: Time, node: Node, event: &Event) -> Fields {
    let mut fields = Fields::default();
    fields.0.insert("event", Recorded::Text(event.kind().name().into()));
    fields.0.insert("time_ps", Recorded::Number(time.elapsed().as_picos()));
    fields.0.insert("node", Recorded::Text(node.to_string()));
    visit_fields(event, &mut |name, value| {
        let value = match value {
            Value::Number(number) | Value::Bits(number) => Recorded::Number(number),
            Value::Text(text) => Recorded::Text(text.to_string()),
        };
        assert_eq!(fields.0.insert(name, value), None, "{name} is given twice");
    });
    fields
}

#[test]
fn a_subscriber_gets_every_event_with_typed_fields() -> Result<(), Box<dyn std::error::Error>> {
    let (collector, collected) = mpsc::channel();
    let _default =
        tracing::subscriber::set_default(tracing_subscriber::registry().with(Collector(collector)));
    let (direct, expected) = mpsc::channel();
    let all: Selection = "*".parse()?;
    let mut simulation = lab::simulation(Setup::new(2))?;
    simulation.add_sink(all.clone(), TracingSink::default());
    simulation.add_sink(all, move |time, node, event: &Event| {
        direct.send(expected_fields(time, node, event)).unwrap();
    });

    let mut lab = lab::Driver::new(simulation)?;
    let here = lab.hfi(0)?;
    let receiver = lab.open_receiver(lab.hfi(1)?, ReceiveOptions::default())?;
    let header = Header::rc(here, &receiver).psn(7);
    let payload = lab.allocate(here, 64)?;
    lab.open_pio(here, PioOptions::default())?.send(&mut lab, &header, b"hello")?;
    lab.open_sdma(here, SdmaOptions::default())?.send(&mut lab, &header.dlid(99), payload)?;
    lab.wait(Span::micros(20));

    let collected: Vec<_> = collected.try_iter().collect();
    assert_eq!(collected, expected.try_iter().collect::<Vec<_>>());
    let first = |name: &str| collected.iter().find(|fields| fields.0["event"] == Recorded::Text(name.into()));
    assert_eq!(first("input_ibhdr").unwrap().0["psn"], Recorded::Number(7));
    assert_eq!(first("packet_dropped").unwrap().0["node"], Recorded::Text("switch".into()));
    Ok(())
}
