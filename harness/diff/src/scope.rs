//! Which events must have a partner: all, unless the other side's header or the user says otherwise.

use std::collections::BTreeSet;

use crate::coverage::Coverage;
use crate::trace::{Side, Trace};

const NOT_CHOSEN: &str = "--only does not name them";

pub(crate) struct Scope<'a> {
    device: &'a Trace,
    guest: &'a Trace,
    only: Option<&'a Coverage>,
    /// Every HFI that is known to exist.
    units: BTreeSet<u8>,
}

/// The HFIs that a header, an event of the device or the user names.
pub(crate) fn known_units(device: &Trace, guest: &Trace, only: Option<&Coverage>) -> BTreeSet<u8> {
    let coverages = device.headers.iter().chain(&guest.headers).flatten().chain(only);
    let named = device.owners.iter().filter_map(|owner| owner.unit);
    coverages.flat_map(Coverage::units).copied().chain(named).collect()
}

impl<'a> Scope<'a> {
    pub(crate) fn new(device: &'a Trace, guest: &'a Trace, only: Option<&'a Coverage>) -> Self {
        Self { device, guest, only, units: known_units(device, guest, only) }
    }

    pub(crate) fn guests_have_headers(&self) -> bool {
        self.guest.headers.iter().all(Option::is_some)
    }

    /// Whether a file of the side that is not `side` has no header, or one that `covers`.
    fn other_side(&self, side: Side, covers: impl Fn(&Coverage) -> bool) -> bool {
        let other = match side {
            Side::Device => self.guest,
            Side::Guest => self.device,
        };
        other.headers.iter().any(|header| header.as_ref().is_none_or(&covers))
    }

    fn excuse(&self, side: Side, covers: impl Fn(&Coverage) -> bool) -> Option<&'static str> {
        if !self.only.is_none_or(&covers) {
            return Some(NOT_CHOSEN);
        }
        (!self.other_side(side, covers)).then_some(match side {
            Side::Device => "--ftrace did not name them, or their guest's trace is not given",
            Side::Guest => "--trace did not name them",
        })
    }

    /// Why none of the lines that `side` has of an event needs a partner.
    pub(crate) fn excuse_event(&self, side: Side, event: &str) -> Option<&'static str> {
        self.excuse(side, |coverage| coverage.has_event(event))
    }

    /// Why those of one HFI need none. It has no `unit` if it is a PCI address that stands for no known HFI.
    pub(crate) fn excuse_hfi(&self, side: Side, event: &str, unit: Option<u8>) -> Option<&'static str> {
        self.excuse(side, |coverage| coverage.has(event, unit))
    }

    /// Whether a line of `side` that names no HFI needs a partner, whichever HFI it belongs to.
    pub(crate) fn has_all_hfis(&self, side: Side, event: &str) -> bool {
        let has = |unit| self.other_side(side, |coverage| coverage.has(event, unit));
        let has_each = !self.units.is_empty() && self.units.iter().all(|&unit| has(Some(unit)));
        self.only.is_none_or(|only| only.has(event, None)) && (has(None) || has_each)
    }
}
