//! An event as a line of `device.trace`.

use std::fmt::Display;
use std::io::Write;

use hfi1_model::{Event, Node, Time};

/// An event as a trace shows it: `TIME: EVENT: TEXT`.
pub fn line(time: Time, node: Node, event: &Event) -> impl Display {
    std::fmt::from_fn(move |f| write!(f, "{time:4}: {}: {}", event.kind().name(), event.text(node)))
}

pub(crate) fn write(buffer: &mut Vec<u8>, time: Time, node: Node, event: &Event) {
    writeln!(buffer, "{}", line(time, node, event)).expect("memory takes all that is written");
}
