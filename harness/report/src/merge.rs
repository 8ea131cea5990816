//! One trace from the events of several simulations.
//!
//! Each writes lines that start with their time, in a fixed width, and a letter for their kind. A line with nothing more
//! says that no earlier one will follow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{BufRead, Write};
use std::sync::Arc;

use hfi1_model::Time;

use crate::destination::Destination;

/// The digits of the largest time in picoseconds.
const TIME_BYTES: usize = 20;

#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum LineKind {
    Text = b't',
    Json = b'j',
    Mark = b'm',
}

/// Starts a line.
pub(crate) fn stamp(buffer: &mut Vec<u8>, time: Time, kind: LineKind) {
    write!(buffer, "{:0TIME_BYTES$}{}", time.elapsed().as_picos(), kind as u8 as char)
        .expect("memory takes all that is written");
}

/// The files that the merged lines go to.
#[derive(Clone)]
pub struct TraceFiles {
    pub(crate) text: Arc<Destination>,
    pub(crate) json: Option<Arc<Destination>>,
}

impl TraceFiles {
    /// Writes the lines of all `sources` in the order of their times, until each has ended. It holds one line of each.
    pub fn merge(&self, mut sources: Vec<impl BufRead>) {
        let mut lines = vec![Vec::new(); sources.len()];
        let mut next = |source: usize, line: &mut Vec<u8>| {
            line.clear();
            // A source that fails has ended, and half a line is none.
            let _ = sources[source].read_until(b'\n', line);
            let time = line.first_chunk::<TIME_BYTES>().filter(|_| line.ends_with(b"\n"))?;
            Some(Reverse((*time, source)))
        };
        let mut earliest: BinaryHeap<_> =
            lines.iter_mut().enumerate().filter_map(|(source, line)| next(source, line)).collect();
        while let Some(Reverse((_, source))) = earliest.pop() {
            if let Some((&kind, text)) = lines[source][TIME_BYTES..].split_first() {
                self.write(kind, text);
            }
            earliest.extend(next(source, &mut lines[source]));
        }
    }

    fn write(&self, kind: u8, text: &[u8]) {
        let add = |file: &Arc<Destination>| file.add(|buffer| buffer.extend(text));
        match kind {
            kind if kind == LineKind::Text as u8 => add(&self.text),
            kind if kind == LineKind::Json as u8 => self.json.iter().for_each(add),
            // The next line may be long in coming. Whoever saves the results reports any loss.
            _ => self.json.iter().chain([&self.text]).for_each(|file| drop(file.settle())),
        }
    }
}

#[cfg(test)]
mod tests {
    use hfi1_model::Span;

    use super::*;

    #[test]
    fn lines_come_in_the_order_of_their_times_and_a_source_may_break_off() {
        let source = |lines: &[(u64, LineKind, &str)]| {
            let mut bytes = Vec::new();
            for &(nanos, kind, text) in lines {
                stamp(&mut bytes, Time::ZERO + Span::nanos(nanos), kind);
                bytes.extend(text.bytes());
            }
            std::io::Cursor::new(bytes)
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        let files = TraceFiles { text: Destination::new(file.reopen().unwrap()), json: None };
        files.merge(vec![
            source(&[(9, LineKind::Text, "b\n"), (9, LineKind::Text, "a\n"), (100, LineKind::Text, "d\n")]),
            source(&[(1, LineKind::Mark, "\n"), (10, LineKind::Text, "c\n"), (11, LineKind::Text, "cut")]),
        ]);
        drop(files);
        assert_eq!(std::fs::read_to_string(file).unwrap(), "b\na\nc\nd\n");
    }
}
