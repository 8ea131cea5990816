//! The way of an event from the model, through `tracing`, to a line of text.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hfi1_model::{Event, Node, Sink, Time};
use tracing::{Dispatch, Level};

/// An event as a trace shows it: `TIME: EVENT: TEXT`.
pub fn line(time: Time, node: Node, event: &Event) -> impl Display {
    std::fmt::from_fn(move |f| write!(f, "{time:4}: {}: {}", event.kind().name(), event.text(node)))
}

/// Where the lines go. It keeps the first failure, for `tracing` has no way to return one.
pub(crate) struct Destination(Mutex<io::Result<BufWriter<Box<dyn Write + Send>>>>);

impl Destination {
    pub(crate) fn new(writer: impl Write + Send + 'static) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Ok(BufWriter::with_capacity(1 << 16, Box::new(writer))))))
    }

    /// A sink that emits each event through `tracing`, to a subscriber that writes here.
    pub(crate) fn sink(self: &Arc<Self>) -> impl Sink + use<> {
        let subscriber = tracing_subscriber::fmt().with_max_level(Level::TRACE).with_writer(Arc::clone(self));
        let dispatch = Dispatch::new(subscriber.without_time().with_level(false).with_target(false).finish());
        move |time: Time, node: Node, event: &Event| {
            tracing::dispatcher::with_default(&dispatch, || {
                tracing::trace!(target: "hfi1_sim::device", "{}", line(time, node, event));
            });
        }
    }

    /// Writes out what is buffered, and reports any failure so far.
    pub(crate) fn flush(&self) -> io::Result<()> {
        let state = self.attempt(|writer| writer.flush());
        state.as_ref().map(drop).map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }

    fn attempt(
        &self,
        action: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> MutexGuard<'_, io::Result<BufWriter<Box<dyn Write + Send>>>> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(writer) = &mut *state
            && let Err(error) = action(writer)
        {
            *state = Err(error);
        }
        state
    }
}

impl Write for &Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        drop(self.attempt(|writer| writer.write_all(bytes)));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Destination::flush(self)
    }
}
