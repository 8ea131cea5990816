//! What must be equal for two events to pair, reduced to a hash.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::Error;
use crate::budget::Budget;
use crate::events::Shared;
use crate::fields::Field;
use crate::hfis::{HfiMap, Scores};
use crate::mirror::Mirror;
use crate::parallel::side_by_side;
use crate::report::Report;
use crate::trace::{Owner, Record, Side};

/// A bound on the sets of unknown fields, each of which costs a key for each kernel event. The twin has two or three.
const MAX_UNKNOWN_SETS: usize = 16;
/// What a further key takes, with its count in [`Keyed::score`].
const BYTES_PER_KEY: usize = 80;
/// How many of the fields that the twin adds are named in the report.
const MAX_ADDED_NAMES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(u64);

impl Key {
    pub(crate) fn of(value: impl Hash) -> Self {
        Self(FixedState::default().hash_one(value))
    }

    fn without(fields: &[Field], unknown: &[&str]) -> Self {
        let mut hasher = FixedState::default().build_hasher();
        unknown.hash(&mut hasher);
        fields
            .iter()
            .filter(|field| !unknown.contains(&field.name))
            .for_each(|field| field.hash(&mut hasher));
        Self(hasher.finish())
    }
}

/// Both sides of an event, with their keys.
pub(crate) struct Keyed<'a> {
    pub(crate) name: &'a str,
    pub(crate) mirror: Mirror,
    pub(crate) device: Vec<(&'a Record, Key)>,
    /// The kernel's events, each with a key for every set of fields that some event of the device does not know.
    pub(crate) guest: Vec<(&'a Record, Vec<Key>)>,
    /// Whether the kernel's text says which HFI the event belongs to.
    pub(crate) names_hfi: bool,
}

impl<'a> Keyed<'a> {
    pub(crate) fn new(
        Shared { name, mirror, device, guest }: Shared<'a>,
        budget: &Budget,
        report: &mut Report,
    ) -> Result<Self, Error> {
        let mut unknown_sets = Vec::new();
        let mut added = BTreeSet::new();
        let mut excuses = BTreeSet::new();
        let key_device = |record: &'a Record| {
            let (mut fields, own) = mirror.format.split(&record.text);
            added.extend(fields.drain(own..).map(|field| field.name).take(MAX_ADDED_NAMES - added.len()));
            excuses.extend(mirror.excuse(&mut fields));
            let unknown: Vec<_> =
                fields.iter().filter(|field| field.is_unknown()).map(|field| field.name).collect();
            let key = Key::without(&fields, &unknown);
            if !unknown_sets.contains(&unknown) && unknown_sets.len() < MAX_UNKNOWN_SETS {
                unknown_sets.push(unknown);
            }
            (record, key)
        };
        let device = device.into_iter().map(key_device).collect();
        // A partner that knows more is the better one.
        unknown_sets.sort_by_key(Vec::len);

        let unknown: BTreeSet<_> = unknown_sets.iter().flatten().copied().collect();
        budget.take(unknown.iter().chain(&added).map(|name| 4 * name.len()).sum())?;
        let list = |names: BTreeSet<&str>| Vec::from_iter(names).join(", ");
        if !unknown.is_empty() {
            report.leave_out(
                name,
                format!("{}, where the twin prints ?: only the kernel knows", list(unknown)),
            );
        }
        if !added.is_empty() {
            report.leave_out(name, format!("{}: the kernel does not print this", list(added)));
        }
        excuses.into_iter().for_each(|excuse| report.leave_out(name, excuse));
        let (visible, why) = mirror.visible(&guest);
        report.leave_out_events(name, guest.len() - visible.len(), why);

        budget.take(visible.len() * unknown_sets.len().saturating_sub(1) * BYTES_PER_KEY)?;
        let names_hfi = visible.iter().any(|record| record.owner.is_some());
        let key_guest = |&record: &&'a Record| {
            let fields = compared_fields(&mirror, Side::Guest, record);
            (record, unknown_sets.iter().map(|unknown| Key::without(&fields, unknown)).collect())
        };
        let key_all = |records: &[&'a Record]| records.iter().map(key_guest).collect::<Vec<_>>();
        let (early, late) = visible.split_at(visible.len() / 2);
        let (mut guest, late) = side_by_side(|| key_all(early), || key_all(late));
        guest.extend(late);
        Ok(Self { name, mirror, device, guest, names_hfi })
    }

    /// The HFI that a record's partner must belong to.
    pub(crate) fn hfi(&self, hfis: &HfiMap<'a>, side: Side, record: &'a Record) -> Option<&'a Owner> {
        match side {
            Side::Device => record.owner.as_deref().filter(|_| self.names_hfi),
            Side::Guest => hfis.translate(record),
        }
    }

    /// Counts the events that would pair, for each PCI address and each HFI.
    pub(crate) fn score(&self, scores: &mut Scores<'a>) {
        let (device, guest) = side_by_side(
            || tally(self.device.iter().copied()),
            || tally(self.guest.iter().flat_map(|(record, keys)| keys.iter().map(|&key| (*record, key)))),
        );
        for (address, kernels) in &guest {
            for (hfi, twins) in &device {
                let common = kernels.iter().filter_map(|(key, count)| Some(count.min(twins.get(key)?)));
                scores.add(address, hfi, common.sum());
            }
        }
    }
}

/// The fields of a record that take part, unknown ones included.
pub(crate) fn compared_fields<'a>(mirror: &Mirror, side: Side, record: &'a Record) -> Vec<Field<'a>> {
    let (mut fields, own) = mirror.format.split(&record.text);
    if side == Side::Device {
        fields.truncate(own);
    }
    mirror.excuse(&mut fields);
    fields
}

fn tally<'a>(keyed: impl Iterator<Item = (&'a Record, Key)>) -> HashMap<&'a Owner, HashMap<Key, usize>> {
    let mut counts = HashMap::<_, HashMap<_, _>>::default();
    for (record, key) in keyed {
        if let Some(owner) = record.owner.as_deref() {
            *counts.entry(owner).or_default().entry(key).or_default() += 1;
        }
    }
    counts
}
