//! One set of results from the events of several simulations, each of which has a part of the fabric.
//!
//! Each part encodes its own events, and sends them as records: a [`Header`], and then the bytes for one file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hfi1_model::{Span, Time};
use zerocopy::little_endian::U64;
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

use crate::capture::{Capture, Timeline};
use crate::destination::Destination;

/// The file that a record is for.
#[derive(Clone, Copy, TryFromBytes, IntoBytes, Immutable)]
#[repr(u8)]
pub(crate) enum RecordKind {
    Text,
    Json,
    Timeline,
    Capture,
    /// Has no bytes, and says that no earlier record will follow.
    Mark,
}

#[derive(TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    picos: U64,
    bytes: U64,
    kind: RecordKind,
}

/// One part's way to the merging.
#[derive(Clone)]
pub(crate) struct Unmerged {
    records: Arc<Destination>,
    bytes_since_mark: Arc<AtomicU64>,
}

impl Unmerged {
    pub(crate) fn new(writer: impl Write + Send + 'static) -> Self {
        Self { records: Destination::new(writer), bytes_since_mark: Arc::default() }
    }

    /// Adds a record with the bytes that `fill` appends, and returns their number.
    pub(crate) fn add(&self, time: Time, kind: RecordKind, fill: impl FnOnce(&mut Vec<u8>)) -> u64 {
        let mut bytes = 0;
        self.records.add(|buffer| {
            let place = buffer.len()..buffer.len() + size_of::<Header>();
            buffer.resize(place.end, 0);
            fill(buffer);
            bytes = (buffer.len() - place.end) as u64;
            let header = Header { picos: time.elapsed().as_picos().into(), bytes: bytes.into(), kind };
            buffer[place].copy_from_slice(header.as_bytes());
        });
        self.bytes_since_mark.fetch_add(size_of::<Header>() as u64 + bytes, Ordering::Relaxed);
        bytes
    }

    pub(crate) fn bytes_since_mark(&self) -> u64 {
        self.bytes_since_mark.load(Ordering::Relaxed)
    }

    /// Passes on all records up to `now`, so that the merging can go so far.
    pub(crate) fn release(&self, now: Time) {
        self.add(now, RecordKind::Mark, |_| {});
        self.bytes_since_mark.store(0, Ordering::Relaxed);
        // Records are lost only with a rank, and that ends the run.
        self.records.settle();
    }
}

/// The files that the merged records go to.
pub struct MergedFiles {
    pub(crate) text: Arc<Destination>,
    pub(crate) json: Option<Arc<Destination>>,
    pub(crate) timeline: Option<Timeline>,
    pub(crate) capture: Option<Capture>,
}

impl MergedFiles {
    /// Writes the records of all `sources` in the order of their times, until each has ended. It holds one of each.
    pub fn merge(&self, mut sources: Vec<impl Read>) {
        let mut held: Vec<_> = sources.iter().map(|_| (RecordKind::Mark, Vec::new())).collect();
        let mut next = |source: usize, (kind, bytes): &mut (RecordKind, Vec<u8>)| {
            let header = read_record(&mut sources[source], bytes)?;
            *kind = header.kind;
            Some(Reverse((header.picos.get(), source)))
        };
        let mut earliest: BinaryHeap<_> =
            held.iter_mut().enumerate().filter_map(|(source, record)| next(source, record)).collect();
        while let Some(Reverse((picos, source))) = earliest.pop() {
            let (kind, bytes) = &held[source];
            self.write(Time::ZERO + Span::picos(picos), *kind, bytes);
            earliest.extend(next(source, &mut held[source]));
        }
    }

    fn write(&self, time: Time, kind: RecordKind, bytes: &[u8]) {
        let add_line = |file: &Arc<Destination>| file.add(|buffer| buffer.extend(bytes));
        match kind {
            RecordKind::Text => add_line(&self.text),
            RecordKind::Json => self.json.iter().for_each(add_line),
            RecordKind::Timeline => self.timeline.iter().for_each(|file| file.add_encoded(time, bytes)),
            RecordKind::Capture => self.capture.iter().for_each(|file| file.add_encoded(time, bytes)),
            // The next record may be long in coming. Whoever saves the results reports any loss.
            RecordKind::Mark => {
                self.json.iter().chain([&self.text]).for_each(|file| drop(file.settle()));
                self.timeline.iter().for_each(|file| drop(file.flush()));
                self.capture.iter().for_each(|file| drop(file.flush()));
            }
        }
    }
}

/// A source that fails has ended, and half a record is none.
fn read_record(source: &mut impl Read, bytes: &mut Vec<u8>) -> Option<Header> {
    let mut header = [0; size_of::<Header>()];
    source.read_exact(&mut header).ok()?;
    let header = Header::try_read_from_bytes(&header).ok()?;
    bytes.clear();
    let read = source.take(header.bytes.get()).read_to_end(bytes).ok()?;
    (read as u64 == header.bytes.get()).then_some(header)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Cursor;

    use tempfile::NamedTempFile;

    use super::*;

    fn source(records: &[(u64, RecordKind, &str)], cut_bytes: usize) -> Cursor<Vec<u8>> {
        let file = NamedTempFile::new().unwrap();
        let unmerged = Unmerged::new(file.reopen().unwrap());
        for &(nanos, kind, text) in records {
            unmerged.add(Time::ZERO + Span::nanos(nanos), kind, |buffer| buffer.extend(text.bytes()));
        }
        drop(unmerged);
        let bytes = fs::read(file).unwrap();
        Cursor::new(bytes[..bytes.len() - cut_bytes].to_vec())
    }

    #[test]
    fn records_come_in_the_order_of_their_times_and_a_source_may_break_off() {
        use RecordKind::{Mark, Text};
        let file = NamedTempFile::new().unwrap();
        let text = Destination::new(file.reopen().unwrap());
        MergedFiles { text, json: None, timeline: None, capture: None }.merge(vec![
            source(&[(9, Text, "b\n"), (9, Text, "a\n"), (100, Text, "d\n")], 0),
            source(&[(1, Mark, ""), (10, Text, "c\n"), (11, Text, "cut\n")], 1),
            source(&[(2, Text, "cut\n")], 6),
        ]);
        assert_eq!(fs::read_to_string(file).unwrap(), "b\na\nc\nd\n");
    }
}
