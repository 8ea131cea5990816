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

pub(crate) struct HfiMap<'a> {
    hfis: BTreeMap<&'a Owner, &'a Owner>,
    /// HFIs that no address stands for, as those of another guest.
    strangers: BTreeSet<&'a Owner>,
}

impl<'a> HfiMap<'a> {
    /// Takes the best pairs first. Where the events cannot tell, it follows the order in which the driver probes.
    pub(crate) fn new(device: &'a Trace, guest: &'a Trace, scores: &Scores<'a>) -> Self {
        let mut pairs = Vec::new();
        for (position, address) in guest.owners.iter().map(|owner| &**owner).enumerate() {
            for (unit, hfi) in device.owners.iter().map(|owner| &**owner).enumerate() {
                let score = scores.0.get(&(address, hfi)).copied().unwrap_or_default();
                pairs.push((Reverse(score), position.abs_diff(unit), address, hfi));
            }
        }
        pairs.sort();
        let mut map =
            Self { hfis: BTreeMap::new(), strangers: device.owners.iter().map(|owner| &**owner).collect() };
        for (.., address, hfi) in pairs {
            if !map.hfis.contains_key(address) && map.strangers.remove(hfi) {
                map.hfis.insert(address, hfi);
            }
        }
        // A guest whose events name no device may have any of the HFIs.
        if guest.owners.is_empty() {
            map.strangers.clear();
        }
        map
    }

    /// The twin's name for the owner of a kernel event, or failing that the kernel's.
    pub(crate) fn translate<'b>(&self, record: &'b Record) -> Option<&'b Owner>
    where
        'a: 'b,
    {
        record.owner.as_deref().map(|address| self.hfis.get(address).copied().unwrap_or(address))
    }

    pub(crate) fn has_strangers(&self) -> bool {
        !self.strangers.is_empty()
    }

    /// Whether an event of the device belongs to an HFI that the guest's trace never names.
    pub(crate) fn is_strangers(&self, record: &Record) -> bool {
        record.owner.as_deref().is_some_and(|hfi| self.strangers.contains(hfi))
    }

    pub(crate) fn describe(&self, report: &mut Report) {
        for (address, hfi) in &self.hfis {
            report.hfis.push(format!("{} is {} in {}", hfi.name, address.name, address.file));
        }
        for hfi in &self.strangers {
            report.leave_out(
                &hfi.name,
                "no guest's trace names this HFI; if another guest has it, add its trace",
            );
        }
    }
}
