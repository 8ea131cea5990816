//! Which PCI address is which HFI. Neither trace says, so the events decide.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::report::Report;
use crate::trace::{Owner, Record, Trace};

/// How many events would agree if an address were an HFI.
#[derive(Default)]
pub(crate) struct Scores<'a>(BTreeMap<(&'a Owner, &'a Owner), usize>);

impl<'a> Scores<'a> {
    pub(crate) fn add(&mut self, address: &'a Owner, hfi: &'a Owner, events: usize) {
        *self.0.entry((address, hfi)).or_default() += events;
    }
}

/// The HFI that each address stands for.
pub(crate) struct HfiMap<'a>(BTreeMap<&'a Owner, &'a Owner>);

impl<'a> HfiMap<'a> {
    /// Takes the best pairs first. Where the events cannot tell, it follows the order in which the driver probes.
    pub(crate) fn new(device: &'a Trace, guest: &'a Trace, scores: &Scores<'a>) -> Self {
        let mut pairs = Vec::new();
        for (position, address) in guest.owners.iter().map(|owner| &**owner).enumerate() {
            let header = guest.headers[address.file_number].as_ref();
            for (rank, hfi) in device.owners.iter().map(|owner| &**owner).enumerate() {
                if header.zip(hfi.unit).is_none_or(|(header, unit)| header.has_hfi(unit)) {
                    let score = scores.0.get(&(address, hfi)).copied().unwrap_or_default();
                    pairs.push((Reverse(score), position.abs_diff(rank), address, hfi));
                }
            }
        }
        pairs.sort();
        let mut hfis = BTreeMap::new();
        let mut taken = BTreeSet::new();
        for (.., address, hfi) in pairs {
            if !hfis.contains_key(address) && taken.insert(hfi) {
                hfis.insert(address, hfi);
            }
        }
        Self(hfis)
    }

    /// The twin's name for the owner of an event, or failing that the kernel's.
    pub(crate) fn translate<'b>(&self, record: &'b Record) -> Option<&'b Owner>
    where
        'a: 'b,
    {
        record.owner.as_deref().map(|owner| self.0.get(owner).copied().unwrap_or(owner))
    }

    pub(crate) fn describe(&self, device: &Trace, report: &mut Report) {
        for (address, hfi) in &self.0 {
            report.hfis.push(format!("{} is {} in {}", hfi.name, address.name, address.file));
        }
        // A guest whose events name no device may have any of the HFIs.
        let is_absent = |hfi: &Owner| !self.0.is_empty() && self.0.values().all(|&mapped| mapped != hfi);
        for hfi in device.owners.iter().filter(|hfi| is_absent(hfi)) {
            report.hfis.push(format!("{}: no guest's trace names this HFI", hfi.name));
        }
    }
}
