//! A reader of Perfetto traces that shares nothing with the writer. Field numbers are `perfetto_trace.proto`'s.
//!
//! It panics on what Perfetto would refuse or drop: a cut record, a track or name that was not introduced, a
//! value on a track that is no counter, and an end without a beginning.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

#[derive(Clone, Copy)]
enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

struct Message<'a>(Vec<(u64, Value<'a>)>);

fn varint(bytes: &mut &[u8]) -> u64 {
    let length = 1 + bytes.iter().position(|byte| byte & 0x80 == 0).expect("a whole number");
    bytes.split_off(..length).unwrap().iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f))
}

impl<'a> Message<'a> {
    fn parse(mut bytes: &'a [u8]) -> Self {
        let mut fields = Vec::new();
        while !bytes.is_empty() {
            let key = varint(&mut bytes);
            let value = match key & 7 {
                0 => Value::Number(varint(&mut bytes)),
                1 => Value::Number(u64::from_le_bytes(bytes.split_off(..8).unwrap().try_into().unwrap())),
                2 => {
                    let length = varint(&mut bytes) as usize;
                    Value::Bytes(bytes.split_off(..length).expect("a whole record"))
                }
                other => panic!("wire type {other}"),
            };
            fields.push((key >> 3, value));
        }
        Self(fields)
    }

    fn numbers(&self, field: u64) -> impl Iterator<Item = u64> {
        self.0.iter().filter(move |(number, _)| *number == field).map(|(_, value)| match value {
            Value::Number(number) => *number,
            Value::Bytes(_) => panic!("a number was expected"),
        })
    }

    fn strings(&self, field: u64) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().filter(move |(number, _)| *number == field).map(|(_, value)| match value {
            Value::Bytes(bytes) => *bytes,
            Value::Number(_) => panic!("bytes were expected"),
        })
    }

    fn number(&self, field: u64) -> Option<u64> {
        self.numbers(field).next()
    }

    fn text(&self, field: u64) -> Option<String> {
        self.strings(field).next().map(|bytes| str::from_utf8(bytes).unwrap().to_owned())
    }

    fn messages(&self, field: u64) -> impl Iterator<Item = Self> {
        self.strings(field).map(Self::parse)
    }
}

/// A slice, or without an end, an instant.
#[derive(Debug)]
pub(crate) struct Mark {
    pub(crate) track: String,
    pub(crate) name: String,
    pub(crate) time: u64,
    pub(crate) end: Option<u64>,
    pub(crate) arguments: BTreeMap<String, String>,
    flows_out: Vec<u64>,
    flows_in: Vec<u64>,
}

/// Tracks go by `HEADING/NAME`.
#[derive(Default)]
pub(crate) struct Trace {
    pub(crate) marks: Vec<Mark>,
    pub(crate) counters: BTreeMap<String, Vec<u64>>,
    tracks: HashMap<u64, String>,
    event_names: HashMap<u64, String>,
    argument_names: HashMap<u64, String>,
    /// The slice that is open on each track, and when the last one ended.
    open: HashMap<String, usize>,
    busy_until: HashMap<String, u64>,
}

impl Trace {
    pub(crate) fn read(path: &Path) -> Self {
        let (bytes, mut trace) = (std::fs::read(path).unwrap(), Self::default());
        for (index, packet) in Message::parse(&bytes).messages(1).enumerate() {
            assert_eq!(packet.number(10), Some(1), "one sequence");
            assert_eq!(packet.number(13) == Some(1), index == 0, "only the first record clears the names");
            for data in packet.messages(12) {
                let entry = |entry: Message| (entry.number(1).unwrap(), entry.text(2).unwrap());
                trace.event_names.extend(data.messages(2).map(entry));
                trace.argument_names.extend(data.messages(3).map(entry));
            }
            packet.messages(60).for_each(|descriptor| trace.describe(&descriptor));
            packet.messages(11).for_each(|event| trace.add(packet.number(8).unwrap(), &event));
        }
        assert!(trace.open.is_empty(), "every slice ends");
        trace
    }

    fn describe(&mut self, descriptor: &Message) {
        let heading = descriptor.number(5).map(|parent| format!("{}/", self.tracks[&parent]));
        let name = heading.unwrap_or_default() + &descriptor.text(2).unwrap();
        if descriptor.messages(8).next().is_some() {
            self.counters.insert(name.clone(), Vec::new());
        }
        assert!(!self.tracks.values().any(|known| *known == name), "{name} is described once");
        assert_eq!(self.tracks.insert(descriptor.number(1).unwrap(), name), None);
    }

    fn add(&mut self, time: u64, event: &Message) {
        let (kind, track) = (event.number(9).unwrap(), self.tracks[&event.number(11).unwrap()].clone());
        assert_eq!(kind == 4, self.counters.contains_key(&track));
        match kind {
            1 => {
                assert!(
                    self.busy_until.get(&track).is_none_or(|&end| end <= time),
                    "slices overlap on {track}"
                );
                assert_eq!(self.open.insert(track.clone(), self.marks.len()), None);
                self.mark(track, time, event);
            }
            2 => {
                self.marks[self.open.remove(&track).unwrap()].end = Some(time);
                self.busy_until.insert(track, time);
            }
            3 => self.mark(track, time, event),
            4 => self.counters.get_mut(&track).unwrap().push(event.number(30).unwrap()),
            other => panic!("event type {other}"),
        }
    }

    fn mark(&mut self, track: String, time: u64, event: &Message) {
        let argument = |argument: Message| {
            let decimal = argument.number(3).map(|value| value.to_string());
            let value =
                decimal.or(argument.number(7).map(|value| format!("{value:#x}"))).or(argument.text(6));
            (self.argument_names[&argument.number(1).unwrap()].clone(), value.unwrap())
        };
        self.marks.push(Mark {
            track,
            name: event.text(23).unwrap_or_else(|| self.event_names[&event.number(10).unwrap()].clone()),
            time,
            end: None,
            arguments: event.messages(4).map(argument).collect(),
            flows_out: event.numbers(47).collect(),
            flows_in: event.numbers(48).collect(),
        });
    }

    pub(crate) fn marks(&self, track: &str) -> Vec<&Mark> {
        self.marks.iter().filter(|mark| mark.track == track).collect()
    }

    /// The two ends of each arrow, in order of arrival.
    pub(crate) fn arrows(&self) -> Vec<(&Mark, &Mark)> {
        let (mut started, mut arrows) = (HashMap::new(), Vec::new());
        for mark in &self.marks {
            for flow in &mark.flows_out {
                assert!(started.insert(flow, mark).is_none(), "an arrow has one start");
            }
            arrows.extend(mark.flows_in.iter().map(|flow| (started.remove(flow).expect("a start"), mark)));
        }
        arrows
    }
}
