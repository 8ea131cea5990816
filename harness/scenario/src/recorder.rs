//! The events that are kept for a script.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hfi1_model::{Event, EventKind, EventSet, Node, Sink, Time, Value, visit_fields};

/// The value of an event's field, which outlives the event.
pub(crate) enum Field {
    Number(u64),
    Text(Box<str>),
}

impl From<Value<'_>> for Field {
    fn from(value: Value) -> Self {
        match value {
            Value::Number(number) | Value::Bits(number) => Self::Number(number),
            Value::Text(text) => Self::Text(text.to_string().into()),
        }
    }
}

pub(crate) struct Recorded {
    pub(crate) time: Time,
    pub(crate) node: Node,
    pub(crate) kind: EventKind,
    pub(crate) text: String,
    pub(crate) fields: Vec<(&'static str, Field)>,
}

/// The events that the script has asked to see.
#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) wanted: EventSet,
    pub(crate) events: Vec<Recorded>,
}

/// A sink whose clones share one [`Recording`].
#[derive(Clone, Default)]
pub(crate) struct Recorder(Arc<Mutex<Recording>>);

impl Recorder {
    pub(crate) fn recording(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sink for Recorder {
    fn record(&mut self, time: Time, node: Node, event: &Event) {
        let kind = event.kind();
        let mut recording = self.recording();
        if recording.wanted.contains(kind) {
            let mut fields = Vec::new();
            visit_fields(event, &mut |name, value| fields.push((name, value.into())));
            recording.events.push(Recorded { time, node, kind, text: event.text(node).to_string(), fields });
        }
    }
}
