//! Which events of which HFIs a trace was set to collect, as its header says.

use std::collections::{BTreeMap, BTreeSet};

/// The start of the comment that the twin and its guests put in their traces.
pub(crate) const HEADER: &str = "# hfi1-sim collects ";

/// The HFIs at which an event is collected.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Hfis {
    All,
    Only(BTreeSet<u8>),
}

impl Hfis {
    fn add(&mut self, more: &Self) {
        match (&mut *self, more) {
            (Self::All, _) => {}
            (Self::Only(_), Self::All) => *self = Self::All,
            (Self::Only(units), Self::Only(more)) => units.extend(more),
        }
    }
}

/// Some of the mirrored events, each perhaps of only some HFIs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    events: BTreeMap<String, Hfis>,
    /// The HFIs that are known to exist.
    units: BTreeSet<u8>,
}

impl Coverage {
    /// Reads lists of whole names, as in `hfis=2;input_ibhdr,hfi1_rcvhdr;hfi1_piofree,hfi=1`.
    ///
    /// `hfi=N` narrows its list, and `hfis=N` says how many HFIs there are.
    pub fn parse(lists: &str) -> Option<Self> {
        let mut coverage = Self::default();
        for list in lists.to_lowercase().split(';') {
            let mut events = Vec::new();
            let mut units = BTreeSet::new();
            for word in list.split(',').map(str::trim) {
                match word.split_once('=') {
                    Some(("hfi", unit)) => units.extend([unit.parse::<u8>().ok()?]),
                    Some(("hfis", count)) => coverage.units.extend(0..count.parse().ok()?),
                    Some(_) => return None,
                    None => events.push(word),
                }
            }
            coverage.units.extend(&units);
            let hfis = if units.is_empty() { Hfis::All } else { Hfis::Only(units) };
            for event in events.into_iter().filter(|event| crate::is_mirrored(event)) {
                coverage.add_event(event, &hfis);
            }
        }
        Some(coverage)
    }

    fn add_event(&mut self, event: &str, hfis: &Hfis) {
        self.events.entry(event.to_owned()).or_insert_with(|| hfis.clone()).add(hfis);
    }

    pub(crate) fn add(&mut self, more: &Self) {
        self.units.extend(&more.units);
        more.events.iter().for_each(|(event, hfis)| self.add_event(event, hfis));
    }

    pub(crate) fn units(&self) -> &BTreeSet<u8> {
        &self.units
    }

    /// Whether `event` is covered for any HFI.
    pub(crate) fn has_event(&self, event: &str) -> bool {
        self.events.contains_key(event)
    }

    /// Whether any event of this HFI is covered.
    pub(crate) fn has_hfi(&self, unit: u8) -> bool {
        self.events.keys().any(|event| self.has(event, Some(unit)))
    }

    /// Whether `event` is covered for this HFI. Without a `unit`, it must be covered for all HFIs.
    pub(crate) fn has(&self, event: &str, unit: Option<u8>) -> bool {
        match self.events.get(event) {
            Some(Hfis::All) => true,
            Some(Hfis::Only(units)) => unit.is_some_and(|unit| units.contains(&unit)),
            None => false,
        }
    }
}
