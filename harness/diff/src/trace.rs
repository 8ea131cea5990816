//! One side's events, read from its files.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::Error;
use crate::budget::Budget;
use crate::coverage::Coverage;
use crate::limits::{MAX_EVENT_NAMES, MAX_LINE_BYTES, MAX_LINES, MAX_OWNERS, MAX_TEXT_BYTES};
use crate::line::Line;

/// The most memory that an event takes besides its text: its record, its key and its places in the tables that pair it.
const BYTES_PER_RECORD: usize = 384;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Device,
    Guest,
}

impl Side {
    /// Who writes `name` in the brackets that start a text: the twin an HFI's name, the kernel its PCI address.
    fn naming(name: &str) -> Option<Self> {
        let is_address =
            || name.split([':', '.']).map(|part| u32::from_str_radix(part, 16).is_ok()).eq([true; 4]);
        match unit(name) {
            Some(_) => Some(Self::Device),
            None => is_address().then_some(Self::Guest),
        }
    }

    fn possessive(self) -> &'static str {
        match self {
            Self::Device => "device's",
            Self::Guest => "guest's",
        }
    }
}

fn unit(name: &str) -> Option<u8> {
    name.strip_prefix("hfi1_")?.parse().ok()
}

/// An HFI, as one side calls it. They sort as the driver numbers them.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Owner {
    pub(crate) file_number: usize,
    /// The number in the twin's name for it. A PCI address has none.
    pub(crate) unit: Option<u8>,
    pub(crate) name: String,
    pub(crate) file: Arc<str>,
}

/// Where an event stands.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) file: Arc<str>,
    pub(crate) line: u64,
}

impl Display for Place {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Debug)]
pub(crate) struct Record {
    pub(crate) place: Place,
    pub(crate) owner: Option<Arc<Owner>>,
    /// The event's text, without the HFI's name.
    pub(crate) text: Box<str>,
}

impl Record {
    /// Whether trace-cmd or perf printed it raw, for want of a function of the driver's.
    pub(crate) fn is_unformatted(&self) -> bool {
        self.text.starts_with("[FAILED TO PARSE]")
    }
}

impl Display for Record {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.place)?;
        self.owner.iter().try_for_each(|owner| write!(f, "[{}] ", owner.name))?;
        f.write_str(&self.text)
    }
}

#[derive(Default)]
pub(crate) struct Trace {
    /// The records of each event by its name, in the order of the files.
    pub(crate) events: BTreeMap<String, Vec<Record>>,
    /// What each file says that it collects, if it does.
    pub(crate) headers: Vec<Option<Coverage>>,
    pub(crate) owners: Vec<Arc<Owner>>,
    pub(crate) warnings: Vec<String>,
    lines: usize,
    text_bytes: usize,
}

impl Trace {
    pub(crate) fn read(side: Side, paths: &[impl AsRef<Path>], budget: &Budget) -> Result<Self, Error> {
        let mut trace = Self::default();
        for (number, path) in paths.iter().map(AsRef::as_ref).enumerate() {
            let name = path.display().to_string().into();
            Reader { trace: &mut trace, budget, side, path, number, name, owners: BTreeMap::new() }.read()?;
        }
        match paths.first() {
            Some(path) if trace.events.is_empty() => return Err(Error::NoEvents(path.as_ref().to_owned())),
            _ => trace.owners.sort(),
        }
        Ok(trace)
    }

    /// Adds to the device's owners those of `units` that none of its events names.
    pub(crate) fn add_silent_hfis(&mut self, units: &BTreeSet<u8>) {
        for &unit in units {
            if self.owners.iter().all(|owner| owner.unit != Some(unit)) {
                let name = format!("hfi1_{unit}");
                self.owners.push(Arc::new(Owner { file_number: 0, unit: Some(unit), name, file: "".into() }));
            }
        }
        self.owners.sort();
    }
}

/// Whether a regular file is beyond the limits, which is found without holding any of it.
fn is_too_large(mut file: &File) -> io::Result<bool> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok(false);
    } else if metadata.len() > MAX_TEXT_BYTES as u64 {
        return Ok(true);
    }
    let (mut chunk, mut lines) = (vec![0; 1 << 16], 0);
    while let length @ 1.. = file.read(&mut chunk)? {
        lines += memchr::memchr_iter(b'\n', &chunk[..length]).count();
    }
    file.rewind()?;
    Ok(lines > MAX_LINES)
}

/// Appends one line with its end, which is LF, CRLF or CR. Returns its length.
fn read_line(source: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<usize> {
    loop {
        let waiting = source.fill_buf()?;
        let (taken, ended) = match (line.last(), memchr::memchr2(b'\n', b'\r', waiting)) {
            (Some(b'\r'), _) => (usize::from(waiting.starts_with(b"\n")), true),
            (_, Some(end)) => (end + 1, waiting[end] == b'\n'),
            (_, None) => (waiting.len(), waiting.is_empty()),
        };
        line.extend(&waiting[..taken]);
        source.consume(taken);
        if ended {
            return Ok(line.len());
        }
    }
}

/// What ftrace says that it lost.
struct Lost {
    /// The number of the line with the first notice.
    line: u64,
    /// Unless some notice does not tell.
    count: Option<u64>,
}

impl Lost {
    fn at(line: u64) -> Self {
        Self { line, count: Some(0) }
    }

    fn add(&mut self, more: Option<u64>) {
        self.count = self.count.zip(more).and_then(|(count, more)| count.checked_add(more));
    }
}

struct Reader<'a> {
    trace: &'a mut Trace,
    budget: &'a Budget,
    side: Side,
    path: &'a Path,
    number: usize,
    name: Arc<str>,
    owners: BTreeMap<String, Arc<Owner>>,
}

impl Reader<'_> {
    fn read(mut self) -> Result<(), Error> {
        let path = self.path;
        let failed = |cause| Error::Read { path: path.to_owned(), cause };
        let file = File::open(path).map_err(failed)?;
        if is_too_large(&file).map_err(failed)? {
            return Err(Error::TooLarge(path.to_owned()));
        }
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let mut source = BufReader::with_capacity(1 << 16, decoded);
        let mut bytes = Vec::new();
        let mut lost = None;
        let mut unreadable = None;
        let mut header = None::<Coverage>;
        for line in 1.. {
            bytes.clear();
            let length = read_line(&mut (&mut source).take(MAX_LINE_BYTES), &mut bytes).map_err(failed)?;
            self.trace.text_bytes += length;
            if length == 0 {
                break;
            } else if bytes.contains(&0) {
                return Err(Error::Binary(path.to_owned()));
            } else if length as u64 == MAX_LINE_BYTES {
                return Err(Error::LongLine { path: path.to_owned(), line });
            } else if self.trace.lines >= MAX_LINES || self.trace.text_bytes > MAX_TEXT_BYTES {
                return Err(Error::TooLarge(path.to_owned()));
            }
            self.trace.lines += 1;
            // A task's name may be any bytes, and text copied from a web page has no-break spaces.
            let text: Cow<str> = match str::from_utf8(&bytes) {
                Ok(text) if text.is_ascii() => text.into(),
                _ => String::from_utf8_lossy(&bytes).replace('\u{a0}', " ").into(),
            };
            match Line::parse(&text) {
                Line::Event { name, text } => self.add(line, name, text)?,
                Line::Lost(count) => lost.get_or_insert(Lost::at(line)).add(count),
                Line::Unreadable => unreadable.get_or_insert((line, 0_u64)).1 += 1,
                Line::Header(coverage) => header.get_or_insert_default().add(&coverage),
                Line::Remark => {}
            }
        }

        let name = &self.name;
        if let Some(Lost { line, count }) = lost {
            self.trace.warnings.push(format!(
                "{name}:{line}: ftrace lost {} events, so some may be missing that did happen; \
                 collect fewer events or enlarge buffer_size_kb",
                count.map_or("some".to_owned(), |count| count.to_string())
            ));
        }
        if let Some((line, count)) = unreadable {
            self.trace
                .warnings
                .push(format!("{name}:{line}: skipped as no event; such lines in all: {count}"));
        }
        let header = header.filter(|header| self.is_true(header));
        self.trace.headers.push(header);
        self.trace.owners.extend(self.owners.into_values());
        Ok(())
    }

    /// A header that lacks an event of its file is another file's, as when two were joined.
    fn is_true(&self, header: &Coverage) -> bool {
        let is_here = |record: &Record| Arc::ptr_eq(&record.place.file, &self.name);
        let mut events = self.trace.events.iter().filter(|(_, records)| records.last().is_some_and(is_here));
        events.all(|(event, _)| header.has_event(event) || !crate::is_mirrored(event))
    }

    fn add(&mut self, line: u64, event: &str, text: &str) -> Result<(), Error> {
        self.budget.take(BYTES_PER_RECORD + text.len())?;
        let bracketed = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let (owner, text) = match bracketed.and_then(|(name, rest)| Some((Side::naming(name)?, name, rest))) {
            Some((side, name, rest)) if side == self.side => (Some(self.owner(name)), rest.trim_start()),
            // Some kernel events that the twin lacks name the device as the twin does.
            Some((side, ..)) if side == Side::Guest || crate::is_mirrored(event) => {
                return Err(Error::WrongSide { path: self.path.to_owned(), whose: side.possessive() });
            }
            _ => (None, text),
        };
        let record = Record { place: Place { file: Arc::clone(&self.name), line }, owner, text: text.into() };
        match self.trace.events.get_mut(event) {
            Some(records) => records.push(record),
            None => drop(self.trace.events.insert(event.to_owned(), vec![record])),
        }
        if self.trace.events.len() > MAX_EVENT_NAMES
            || self.trace.owners.len() + self.owners.len() > MAX_OWNERS
        {
            return Err(Error::TooVaried(self.path.to_owned()));
        }
        Ok(())
    }

    fn owner(&mut self, name: &str) -> Arc<Owner> {
        if !self.owners.contains_key(name) {
            let file = Arc::clone(&self.name);
            let owner = Owner { file_number: self.number, unit: unit(name), name: name.to_owned(), file };
            self.owners.insert(name.to_owned(), Arc::new(owner));
        }
        Arc::clone(&self.owners[name])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn losses_add_up_while_every_count_is_known() {
        let total = |counts: [Option<u64>; 2]| {
            let mut lost = Lost::at(1);
            counts.into_iter().for_each(|count| lost.add(count));
            lost.count
        };
        assert_eq!(total([Some(2), Some(3)]), Some(5));
        assert_eq!(total([None, Some(3)]), None);
        assert_eq!(total([Some(u64::MAX), Some(1)]), None);
    }
}
