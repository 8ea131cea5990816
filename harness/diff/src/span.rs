//! The part of the device's trace that the guest's covers.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use crate::hfis::HfiMap;
use crate::keys::{Key, Keyed};
use crate::trace::{Record, Side};

/// The lines of the device's trace from the first to the last event that the guest's surely has too.
pub(crate) struct Span(Option<RangeInclusive<u64>>);

impl Span {
    pub(crate) fn shared_by(events: &[Keyed], hfis: &HfiMap) -> Self {
        Self(between_unique_events(events).or_else(|| shortest_with_every_event(events, hfis)))
    }

    pub(crate) fn contains(&self, record: &Record) -> bool {
        self.0.as_ref().is_none_or(|lines| lines.contains(&record.place.line))
    }
}

/// An event that recurs does not say when, so this takes two that do not.
fn between_unique_events(events: &[Keyed]) -> Option<RangeInclusive<u64>> {
    let mut lines = Vec::new();
    for event in events {
        let mut unique = HashMap::default();
        for &(record, key) in &event.device {
            unique.entry(key).and_modify(|line| *line = None).or_insert(Some(record.place.line));
        }
        lines.extend(event.guest.iter().flat_map(|(_, keys)| keys).filter_map(|key| *unique.get(key)?));
    }
    let (&first, &last) = lines.iter().min().zip(lines.iter().max())?;
    (first < last).then_some(first..=last)
}

/// How often an event occurs in the device's whole trace, in the guest's, and in the lines at hand.
#[derive(Default)]
struct Counts {
    device: u32,
    guest: u32,
    held: u32,
}

/// The shortest run of lines with a partner for each of the guest's events that has one anywhere.
fn shortest_with_every_event(events: &[Keyed], hfis: &HfiMap) -> Option<RangeInclusive<u64>> {
    let mut lines = Vec::new();
    let mut counts = HashMap::<Key, Counts>::default();
    let mut lacking = 0_usize;
    for event in events {
        let key_of = |side, record, key| Key::of((event.name, event.hfi(hfis, side, record), key));
        for &(record, key) in &event.device {
            let key = key_of(Side::Device, record, key);
            counts.entry(key).or_default().device += 1;
            lines.push((record.place.line, key));
        }
        for (record, keys) in event.guest.iter().filter(|(record, _)| !event.mirror.is_repeat(record)) {
            let mut keys = keys.iter().map(|&key| key_of(Side::Guest, record, key));
            let free = keys.find(|key| counts.get(key).is_some_and(|counts| counts.guest < counts.device));
            if let Some(counts) = free.and_then(|key| counts.get_mut(&key)) {
                counts.guest += 1;
                lacking += 1;
            }
        }
    }
    lines.retain(|(_, key)| counts[key].guest > 0);
    lines.sort_unstable_by_key(|&(line, _)| line);

    let mut start = 0;
    let mut shortest = None::<RangeInclusive<u64>>;
    for &(last, key) in &lines {
        let gained = counts.get_mut(&key)?;
        gained.held += 1;
        lacking -= usize::from(gained.held <= gained.guest);
        while lacking == 0 {
            let (first, key) = lines[start];
            if shortest.as_ref().is_none_or(|lines| last - first < lines.end() - lines.start()) {
                shortest = Some(first..=last);
            }
            let lost = counts.get_mut(&key)?;
            lacking += usize::from(lost.held <= lost.guest);
            lost.held -= 1;
            start += 1;
        }
    }
    shortest
}
