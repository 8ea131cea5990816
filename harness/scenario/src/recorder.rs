//! The events that are kept for a script.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hfi1_model::{Event, EventKind, EventSet, Node, Sink, Time};

pub(crate) struct Recorded {
    pub(crate) time: Time,
    pub(crate) node: Node,
    pub(crate) kind: EventKind,
    pub(crate) text: String,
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
        let (kind, mut recording) = (event.kind(), self.recording());
        if recording.wanted.contains(kind) {
            recording.events.push(Recorded { time, node, kind, text: event.text(node).to_string() });
        }
    }
}
