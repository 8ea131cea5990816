//! Named streams of bytes between two ranks, for results and for the guests' own cables.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, ErrorKind, Read, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::message::Message;
use super::outbox::{Outbox, locked};

/// A writer waits while so much of its data is unread.
pub(super) const WINDOW_BYTES: usize = 4 << 20;
const MAX_LETTER_BYTES: usize = 256 << 10;

/// All streams of a rank. Each exists from its first mention, by either end.
pub(super) struct Streams {
    outbox: Outbox,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    streams: BTreeMap<(usize, String), Stream>,
    closed_ranks: BTreeSet<usize>,
}

/// This rank's end of a stream, which carries bytes both ways. A stream to the rank itself is a pipe.
#[derive(Clone)]
pub(crate) struct Stream(Arc<End>);

struct End {
    outbox: Outbox,
    rank: usize,
    name: String,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    arrived: VecDeque<u8>,
    /// Bytes that have been read here, of which the writer has not been told.
    taken: usize,
    /// Bytes that have been written here, and not yet reported as read.
    unread: usize,
    has_ended: bool,
    is_closed: bool,
}

impl Streams {
    pub(super) fn new(outbox: Outbox) -> Self {
        Self { outbox, known: Mutex::default() }
    }

    pub(super) fn get(&self, rank: usize, name: &str) -> Stream {
        let Known { streams, closed_ranks } = &mut *locked(&self.known);
        let create = || {
            let state = Mutex::new(State { is_closed: closed_ranks.contains(&rank), ..State::default() });
            let (outbox, name) = (self.outbox.clone(), name.to_owned());
            Stream(Arc::new(End { outbox, rank, name, state, changed: Condvar::new() }))
        };
        streams.entry((rank, name.to_owned())).or_insert_with(create).clone()
    }

    /// Ends all streams with `rank`. What has arrived can still be read.
    pub(super) fn close(&self, rank: usize) {
        let Known { streams, closed_ranks } = &mut *locked(&self.known);
        closed_ranks.insert(rank);
        for stream in streams.values().filter(|stream| stream.0.rank == rank) {
            stream.change(|state| state.is_closed = true);
        }
    }
}

impl Stream {
    /// Takes what the other end has written, or with no `data` its end.
    pub(super) fn data_arrived(&self, data: &[u8]) {
        self.change(|state| {
            state.has_ended |= data.is_empty();
            state.arrived.extend(data);
        });
    }

    pub(super) fn data_taken(&self, bytes: usize) {
        self.change(|state| state.unread = state.unread.saturating_sub(bytes));
    }

    /// Tells the other end that nothing more will be written.
    pub(super) fn end(&self) {
        self.send(&[]);
    }

    fn send(&self, data: &[u8]) {
        let End { outbox, rank, name, .. } = &*self.0;
        if *rank == outbox.own_rank {
            self.data_arrived(data);
        } else {
            outbox.send_with(*rank, &Message::Data(name.clone()), data);
        }
    }

    fn report_taken(&self, bytes: usize) {
        let End { outbox, rank, name, .. } = &*self.0;
        if *rank == outbox.own_rank {
            self.data_taken(bytes);
        } else {
            outbox.send(*rank, &Message::Taken(name.clone(), bytes));
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut locked(&self.0.state));
        self.0.changed.notify_all();
    }

    fn wait_while(&self, must_wait: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited =
            self.0.changed.wait_while(locked(&self.0.state), |state| must_wait(state) && !state.is_closed);
        waited.unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut state = self.wait_while(|state| state.arrived.is_empty() && !state.has_ended);
        let bytes = state.arrived.read(into)?;
        state.taken += bytes;
        if state.taken >= WINDOW_BYTES / 4 {
            let taken = std::mem::take(&mut state.taken);
            drop(state);
            self.report_taken(taken);
        }
        Ok(bytes)
    }
}

impl Write for Stream {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let data = &data[..data.len().min(MAX_LETTER_BYTES)];
        let mut state = self.wait_while(|state| state.unread >= WINDOW_BYTES);
        if state.is_closed {
            return Err(ErrorKind::BrokenPipe.into());
        }
        state.unread += data.len();
        drop(state);
        if !data.is_empty() {
            self.send(data);
        }
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Copies `source` to `sink`. It reads on after a failed write, so that the source's writer is not held up for ever.
pub(super) fn drain(mut source: impl Read, mut sink: impl Write) -> io::Result<()> {
    io::copy(&mut source, &mut sink).map(drop).inspect_err(|_| drop(io::copy(&mut source, &mut io::sink())))
}
