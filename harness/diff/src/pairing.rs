//! Gives each event its partner: an equal one, or else one that is nearly so.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Write;

use foldhash::{HashMap, HashSet};

use crate::events::Narrowing;
use crate::fields::Field;
use crate::hfis::HfiMap;
use crate::keys::{Key, Keyed, compared_fields};
use crate::mirror::POWER_OFF;
use crate::report::{Finding, Report};
use crate::span::Span;
use crate::trace::{Owner, Record, Side};

/// How many unpaired events on each side of its expected place may be a changed event's partner.
const NEIGHBOURS: usize = 8;
/// The hashes of so many of the device's events are kept for the next search among neighbours.
const KEPT_HASHES: usize = 1024;
const UNOWNED: &str = "they name no HFI, and may belong to one that is not compared";

pub(crate) fn compare<'a>(
    event: &'a Keyed<'a>,
    narrowing: &Narrowing<'a>,
    span: &Span,
    partial: bool,
    report: &mut Report,
) {
    let Narrowing { hfis, scope } = narrowing;
    let name = event.name;
    let mut pairing = Pairing { event, hfis, taken: vec![false; event.device.len()] };
    let unequal = pairing.pair_equal(span);
    report.matched(name, event.guest.len() - unequal.len());

    let mut unowned = 0;
    let has_all_hfis = scope.has_all_hfis(Side::Guest, name);
    for record in pairing.pair_similar(&unequal, report) {
        if record.owner.is_none() && !has_all_hfis {
            unowned += 1;
        } else {
            report.found(name, Finding::NotInDevice, || record.to_string());
        }
    }

    let last_paired = pairing.taken.iter().rposition(|&taken| taken);
    let has_all_hfis = scope.has_all_hfis(Side::Device, name);
    let mut outside = 0;
    let mut stops = 0;
    for (index, record) in pairing.unpaired() {
        if Some(index) > last_paired && event.mirror.stops_engine(record) {
            stops += 1;
        } else if record.owner.is_none() && !has_all_hfis {
            unowned += 1;
        } else if partial && !span.contains(record) {
            outside += 1;
        } else {
            report.outside_span |= !span.contains(record);
            report.found(name, Finding::NotInGuest, || record.to_string());
        }
    }
    report.leave_out_events(name, stops, POWER_OFF);
    report.leave_out_events(name, outside, "they come before or after what the guest's trace covers");
    report.leave_out_events(name, unowned, UNOWNED);
}

struct Pairing<'a> {
    event: &'a Keyed<'a>,
    hfis: &'a HfiMap<'a>,
    /// For each of the device's events, whether it has a partner.
    taken: Vec<bool>,
}

/// A kernel event without an equal, and the index of the device's event that was paired last before it.
type Unequal<'a> = (&'a Record, usize);

impl<'a> Pairing<'a> {
    fn unpaired(&self) -> impl Iterator<Item = (usize, &'a Record)> {
        let records = self.event.device.iter().map(|&(record, _)| record).enumerate();
        records.filter(|&(index, _)| !self.taken[index])
    }

    fn hfi(&self, side: Side, record: &'a Record) -> Option<&'a Owner> {
        self.event.hfi(self.hfis, side, record)
    }

    fn pair_equal(&mut self, span: &Span) -> Vec<Unequal<'a>> {
        let (inside, outside): (Vec<_>, Vec<_>) =
            self.unpaired().partition(|(_, record)| span.contains(record));
        let mut waiting = HashMap::<_, VecDeque<_>>::default();
        for (index, record) in inside.into_iter().chain(outside) {
            let key = Key::of((self.hfi(Side::Device, record), self.event.device[index].1));
            waiting.entry(key).or_default().push_back(index);
        }

        let mut unequal = Vec::new();
        let mut latest = 0;
        for (record, keys) in &self.event.guest {
            let hfi = self.hfi(Side::Guest, record);
            let mut keys = keys.iter().map(|key| Key::of((hfi, key)));
            if self.event.mirror.is_repeat(record) {
                unequal.extend((!keys.any(|key| waiting.contains_key(&key))).then_some((*record, latest)));
            } else if let Some(index) = keys.find_map(|key| waiting.get_mut(&key)?.pop_front()) {
                self.taken[index] = true;
                latest = index;
            } else {
                unequal.push((*record, latest));
            }
        }
        unequal
    }

    /// Pairs each unmatched event with the closest one. Returns the kernel's events that are still alone.
    fn pair_similar(&mut self, unequal: &[Unequal<'a>], report: &mut Report) -> Vec<&'a Record> {
        let name = self.event.name;
        let mut candidates: BTreeSet<_> = self.unpaired().map(|(index, _)| index).collect();
        let mut kept = HashMap::default();
        let mut alone = Vec::new();
        // Where a run of changed events has got to, since no equal pair marks the place.
        let mut run = None;
        for &(record, latest) in unequal {
            let place = run.filter(|&(start, _)| start == latest).map_or(latest, |(_, reached)| reached);
            let kernel = self.fields(Side::Guest, record);
            let nearest = self.nearest(&candidates, &mut kept, place, &hashes(&kernel));
            let Some(index) = nearest else {
                alone.push(record);
                continue;
            };
            candidates.remove(&index);
            self.taken[index] = true;
            run = Some((latest, index));
            let partner = self.event.device[index].0;
            report.found(name, Finding::Differing, || {
                format!(
                    "{} and {}{}",
                    partner.place,
                    record.place,
                    differences(&self.fields(Side::Device, partner), &kernel)
                )
            });
        }
        alone
    }

    /// The candidate near `place` that differs least, if in no more than a third of its fields.
    fn nearest(
        &self,
        candidates: &BTreeSet<usize>,
        kept: &mut HashMap<usize, Hashes>,
        place: usize,
        kernel: &Hashes,
    ) -> Option<usize> {
        if kept.len() > KEPT_HASHES {
            kept.clear();
        }
        let after = candidates.range(place..).take(NEIGHBOURS);
        let near = after.chain(candidates.range(..place).rev().take(NEIGHBOURS));
        let distances = near.map(|&index| {
            let fields = || hashes(&self.fields(Side::Device, self.event.device[index].0));
            let twin = kept.entry(index).or_insert_with(fields);
            let changed =
                twin.iter().zip(kernel).filter(|(twin, kernel)| twin.is_some() && twin != kernel).count();
            (index, changed + twin.len().abs_diff(kernel.len()))
        });
        let (index, distance) = distances.min_by_key(|&(_, distance)| distance)?;
        (distance <= kernel.len().div_ceil(3)).then_some(index)
    }

    fn fields(&self, side: Side, record: &'a Record) -> Vec<Field<'a>> {
        let mut fields = compared_fields(&self.event.mirror, side, record);
        if self.event.names_hfi {
            let value = self.hfi(side, record).map_or("none", |hfi| &hfi.name).into();
            fields.insert(0, Field { name: "hfi", value });
        }
        fields
    }
}

/// A hash of each field of an event, or `None` for one that is unknown.
type Hashes = Vec<Option<Key>>;

fn hashes(fields: &[Field]) -> Hashes {
    fields.iter().map(|field| (!field.is_unknown()).then(|| Key::of(field))).collect()
}

/// A line for each field that differs. Fields of one name pair in their order.
fn differences(twin: &[Field], kernel: &[Field]) -> String {
    let mut text = String::new();
    let mut seen = HashSet::default();
    for name in twin.iter().chain(kernel).map(|field| field.name).filter(|&name| seen.insert(name)) {
        let [mut twin, mut kernel] =
            [twin, kernel].map(|side| side.iter().filter(|field| field.name == name));
        while let pair @ ((Some(_), _) | (_, Some(_))) = (twin.next(), kernel.next()) {
            if pair.0 != pair.1 && !pair.0.is_some_and(Field::is_unknown) {
                let [twin, kernel] = [pair.0, pair.1].map(|field| field.map_or("none", |field| &field.value));
                let _ = write!(text, "\n    {name}: device {twin}, guest {kernel}");
            }
        }
    }
    text
}
