//! A sink that streams events to a file, in some format.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hfi1_model::{Event, EventKind, EventSet, HfiId, Node, Sink, Time};

use crate::capture::spool::{Output, Spool};

/// The part of a limit that is kept for [`Format::cut`].
const CUT_BYTES: u64 = 256;

/// A kind of file. Each method appends whole records to `out`.
pub trait Format: Default + Send {
    /// The events that this format shows.
    const EVENTS: &[EventKind];
    /// The most bytes of a file, unless another limit is set.
    const LIMIT: u64;

    /// Starts a file.
    fn begin(&mut self, out: &mut Vec<u8>);

    /// Prepares to encode the events of one `part` of a fabric with these `hfis`, for a file that all parts share. It
    /// appends what that file needs once, after its start.
    fn share(&mut self, part: usize, hfis: &[HfiId], out: &mut Vec<u8>);

    /// Adds one of [`Self::EVENTS`].
    fn encode(&mut self, time: Time, node: Node, event: &Event, out: &mut Vec<u8>);

    /// Ends a file that has reached its limit, in 256 bytes at most.
    fn cut(&mut self, _time: Time, _out: &mut Vec<u8>) {}
}

/// What is missing from a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// Events lost to a failed write, and all that came after it.
    pub unwritten: u64,
    /// Events left out because the file had reached its limit.
    pub over_limit: u64,
    /// When the file reached its limit.
    pub limit_reached: Option<Time>,
}

/// A file that is being recorded. Clones share it: give one to the simulation, and keep one to flush.
///
/// It takes only its own [`Self::events`], whatever else it is given.
pub struct FileSink<F> {
    events: EventSet,
    state: Arc<Mutex<State<F>>>,
}

struct State<F> {
    format: F,
    spool: Spool,
    limit: u64,
    over_limit: u64,
    limit_reached: Option<Time>,
}

impl<F: Format> FileSink<F> {
    /// The most bytes of the file, unless [`Self::with_limit`] sets another.
    pub const LIMIT: u64 = F::LIMIT;

    /// Creates or empties the file at `path`, which is valid from then on.
    pub fn create(path: &Path) -> io::Result<Self> {
        File::create(path).map(Self::to_file)
    }

    /// Records to an empty `file`, which is valid from then on.
    pub fn to_file(file: File) -> Self {
        Self::start(Output::File(file))
    }

    /// Records to `writer`, which needs no buffer of its own.
    pub fn new(writer: impl Write + Send + 'static) -> Self {
        Self::start(Output::Stream(Box::new(writer)))
    }

    fn start(output: Output) -> Self {
        let mut format = F::default();
        let mut spool = Spool::new(output);
        spool.add_framing(|out| format.begin(out));
        // The next flush reports a failure again.
        spool.flush().ok();
        let state = State { format, spool, limit: F::LIMIT, over_limit: 0, limit_reached: None };
        Self { events: Self::events(), state: Arc::new(Mutex::new(state)) }
    }

    /// Ends the file before it outgrows `bytes`.
    #[must_use]
    pub fn with_limit(self, bytes: u64) -> Self {
        self.lock().limit = bytes;
        self
    }

    /// The events to enable for this sink.
    pub fn events() -> EventSet {
        F::EVENTS.iter().copied().collect()
    }

    /// Brings the file up to date, and reports any failure so far. The file is valid between flushes too.
    pub fn flush(&self) -> io::Result<()> {
        self.lock().spool.flush()
    }

    /// What is missing so far.
    pub fn losses(&self) -> Losses {
        let state = self.lock();
        Losses {
            unwritten: state.spool.lost(),
            over_limit: state.over_limit,
            limit_reached: state.limit_reached,
        }
    }

    /// Makes this the file that the parts of a fabric with these `hfis` share.
    pub(crate) fn share(&self, hfis: &[HfiId]) {
        let State { format, spool, .. } = &mut *self.lock();
        spool.add_framing(|out| format.share(0, hfis, out));
    }

    /// Adds an event that one of those parts has encoded.
    pub(crate) fn add_encoded(&self, time: Time, bytes: &[u8]) {
        self.add(time, |_, out| out.extend(bytes));
    }

    #[inline]
    fn add(&self, time: Time, encode: impl FnOnce(&mut F, &mut Vec<u8>)) {
        let State { format, spool, limit, over_limit, limit_reached } = &mut *self.lock();
        if limit_reached.is_none() {
            if spool.add_event(limit.saturating_sub(CUT_BYTES), |out| encode(format, out)) {
                return;
            }
            *limit_reached = Some(time);
            spool.add_framing(|out| format.cut(time, out));
        }
        *over_limit += 1;
    }

    pub(crate) fn adjust(self, change: impl FnOnce(&mut F)) -> Self {
        change(&mut self.lock().format);
        self
    }

    fn lock(&self) -> MutexGuard<'_, State<F>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<F> Clone for FileSink<F> {
    fn clone(&self) -> Self {
        Self { events: self.events, state: Arc::clone(&self.state) }
    }
}

impl<F: Format> Sink for FileSink<F> {
    fn record(&mut self, time: Time, node: Node, event: &Event) {
        if self.events.contains(event.kind()) {
            self.add(time, |format, out| format.encode(time, node, event, out));
        }
    }
}
