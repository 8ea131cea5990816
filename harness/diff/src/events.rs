//! Both sides of each event, and the lines of it that take part.

use std::collections::{BTreeMap, BTreeSet};

use crate::hfis::HfiMap;
use crate::is_mirrored;
use crate::mirror::Mirror;
use crate::report::{Finding, Report};
use crate::scope::Scope;
use crate::trace::{Record, Side, Trace};

/// An event that both traces should have. One of them may have no line of it.
pub(crate) struct Shared<'a> {
    pub(crate) name: &'a str,
    pub(crate) mirror: Mirror,
    pub(crate) device: Vec<&'a Record>,
    pub(crate) guest: Vec<&'a Record>,
}

/// Returns the events to compare, and reports the others as left out.
pub(crate) fn shared<'a>(
    device: &'a Trace,
    guest: &'a Trace,
    scope: &Scope,
    report: &mut Report,
) -> Vec<Shared<'a>> {
    let names: BTreeSet<_> = device.events.keys().chain(guest.events.keys()).collect();
    let mut shared = Vec::new();
    for name in names {
        let [twins, kernels] = [device, guest].map(|trace| trace.events.get(name).map_or(&[][..], |all| all));
        let side = if twins.is_empty() { Side::Guest } else { Side::Device };
        let is_lone = twins.is_empty() || kernels.is_empty();
        let excuse = match side {
            Side::Device if is_lone && !is_mirrored(name) => Some("only the twin has this event"),
            Side::Guest if !is_mirrored(name) => Some("only the kernel has this event"),
            Side::Device | Side::Guest => scope.excuse_event(side, name),
        };
        if let Some(excuse) = excuse {
            report.leave_out_events(name, twins.len().max(kernels.len()), excuse);
        } else if !twins.is_empty() && kernels.iter().any(|record| record.is_unformatted()) {
            let why = "trace-cmd could not format them, nor can perf; read trace or trace_pipe instead";
            report.leave_out_events(name, kernels.len(), why);
        } else {
            let [device, guest] = [twins, kernels].map(Vec::from_iter);
            shared.push(Shared { name, mirror: Mirror::of(name), device, guest });
        }
    }
    shared
}

/// Knows which HFI a line belongs to, and whether that HFI's lines need partners.
pub(crate) struct Narrowing<'a> {
    pub(crate) hfis: &'a HfiMap<'a>,
    pub(crate) scope: &'a Scope<'a>,
}

impl Narrowing<'_> {
    /// Takes out of `lines` those that need no partner, and reports them as left out.
    pub(crate) fn apply<T>(
        &self,
        event: &str,
        side: Side,
        lines: &mut Vec<T>,
        record: impl Fn(&T) -> &Record,
        report: &mut Report,
    ) {
        if self.scope.excuse_hfi(side, event, None).is_none() {
            return;
        }
        let mut excused = BTreeMap::<_, usize>::new();
        lines.retain(|line| {
            let Some(hfi) = self.hfis.translate(record(line)) else { return true };
            let Some(why) = self.scope.excuse_hfi(side, event, hfi.unit) else { return true };
            *excused.entry((hfi.name.clone(), why)).or_default() += 1;
            false
        });
        for ((hfi, why), count) in excused {
            report.leave_out_events(&format!("{event} of {hfi}"), count, why);
        }
    }
}

/// For an event whose lines do not pair: reports each of `lines` whose HFI has none among `others`.
pub(crate) fn require_some<'a>(
    event: &str,
    finding: Finding,
    lines: impl Iterator<Item = &'a Record>,
    others: &[&'a Record],
    hfis: &HfiMap<'a>,
    report: &mut Report,
) {
    let present: BTreeSet<_> = others.iter().map(|record| hfis.translate(record)).collect();
    for record in lines.filter(|record| !present.contains(&hfis.translate(record))) {
        report.found(event, finding, || record.to_string());
    }
}
