//! The way of an event from the model, through `tracing`, to a line of text.

use std::fmt::Display;
use std::sync::Arc;

use hfi1_model::{Event, Node, Sink, Time};
use tracing::{Dispatch, Level};

use crate::destination::Destination;

/// An event as a trace shows it: `TIME: EVENT: TEXT`.
pub fn line(time: Time, node: Node, event: &Event) -> impl Display {
    std::fmt::from_fn(move |f| write!(f, "{time:4}: {}: {}", event.kind().name(), event.text(node)))
}

/// A sink that emits each event through `tracing`, to a subscriber that writes to `destination`.
pub(crate) fn sink(destination: Arc<Destination>) -> impl Sink {
    let subscriber = tracing_subscriber::fmt().with_max_level(Level::TRACE).with_writer(destination);
    // No event holds text of the guest's, and looking for escape sequences would double the cost of each.
    let subscriber = subscriber.with_ansi_sanitization(false);
    let dispatch = Dispatch::new(subscriber.without_time().with_level(false).with_target(false).finish());
    move |time: Time, node: Node, event: &Event| {
        tracing::dispatcher::with_default(&dispatch, || {
            tracing::trace!(target: "hfi1_sim::device", "{}", line(time, node, event));
        });
    }
}
