//! The lines of `device.trace`.

use std::fmt::Display;
use std::io::Write;

use hfi1_model::{Event, Node, Selection, Time};

/// The comment that tells `trace diff` which of the kernel's events a twin with so many `hfis` collects, if any.
///
/// It is in capitals, so that a search for an event finds only events.
pub(crate) fn header(selection: &Selection, hfis: usize) -> Option<String> {
    let lists = selection.mirrored().to_uppercase();
    (!lists.is_empty()).then(|| format!("# hfi1-sim collects HFIS={hfis};{lists}\n"))
}

/// An event as a trace shows it: `TIME: EVENT: TEXT`.
pub fn line(time: Time, node: Node, event: &Event) -> impl Display {
    std::fmt::from_fn(move |f| write!(f, "{time:4}: {}: {}", event.kind().name(), event.text(node)))
}

pub(crate) fn write(buffer: &mut Vec<u8>, time: Time, node: Node, event: &Event) {
    writeln!(buffer, "{}", line(time, node, event)).expect("memory takes all that is written");
}
