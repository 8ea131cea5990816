//! Compares the twin's trace with the guest kernel's, as text.
//!
//! The kernel names no queue on most events, and its CPUs race, so events pair by content and not by order.
#![forbid(unsafe_code)]

mod budget;
mod coverage;
mod credits;
mod error;
mod events;
mod fields;
mod hfis;
mod histogram;
mod keys;
mod limits;
mod line;
mod mirror;
mod pairing;
mod parallel;
mod report;
mod scope;
mod span;
mod trace;

use std::path::Path;
use std::sync::Arc;

use crate::budget::Budget;
pub use crate::coverage::Coverage;
pub use crate::error::Error;
use crate::events::{Narrowing, Shared};
use crate::hfis::{HfiMap, Scores};
use crate::keys::Keyed;
use crate::mirror::Method;
pub use crate::mirror::is_mirrored;
use crate::parallel::side_by_side;
use crate::report::Finding;
pub use crate::report::Report;
use crate::scope::Scope;
use crate::span::Span;
use crate::trace::{Side, Trace};

/// How to compare.
#[derive(Clone, Debug)]
pub struct Options {
    /// The guest's trace may have begun later than the device's, or ended sooner.
    pub partial: bool,
    /// The events and HFIs to compare, if not all.
    pub only: Option<Coverage>,
    /// How many differences of each event to spell out.
    pub examples: usize,
}

/// Compares the device's trace with that of each guest.
pub fn compare(device: &Path, guests: &[impl AsRef<Path>], options: &Options) -> Result<Report, Error> {
    let budget = Arc::new(Budget::of_process());
    let (device, guest) = side_by_side(
        || Trace::read(Side::Device, &[device], &budget),
        || Trace::read(Side::Guest, guests, &budget),
    );
    let mut device = device?;
    let guest = guest?;
    device.add_silent_hfis(&scope::known_units(&device, &guest, options.only.as_ref()));
    let scope = Scope::new(&device, &guest, options.only.as_ref());
    let mut report = Report::new(options.examples, Arc::clone(&budget));
    report.warnings = [&device, &guest].iter().flat_map(|trace| trace.warnings.clone()).collect();

    let shared = events::shared(&device, &guest, &scope, &mut report);
    let is_lone = |event: &Shared| event.device.is_empty() || event.guest.is_empty();
    report.may_be_uncollected = device.headers.iter().chain(&guest.headers).any(Option::is_none);
    if shared.iter().all(is_lone) {
        for event in &shared {
            let why = if event.guest.is_empty() {
                "the guest's trace has none, so they never happened there or --ftrace did not name them"
            } else {
                "the device's trace has none, so they never happened there or --trace did not name them"
            };
            report.leave_out_events(event.name, event.device.len() + event.guest.len(), why);
        }
        return Err(Error::NothingToCompare(report.omissions()));
    }
    let (each, mut others): (Vec<_>, Vec<_>) =
        shared.into_iter().partition(|event| event.mirror.method == Method::Each);
    let each = each.into_iter().map(|event| Keyed::new(event, &budget, &mut report));
    let mut each = each.collect::<Result<Vec<_>, _>>()?;

    let mut scores = Scores::default();
    each.iter().for_each(|event| event.score(&mut scores));
    for event in others.iter().filter(|event| event.mirror.method == Method::Credits) {
        budget.take((event.device.len() + event.guest.len()) * credits::BYTES_PER_LINE)?;
        credits::score(event, &mut scores);
    }
    let hfis = HfiMap::new(&device, &guest, &scores);
    hfis.describe(&device, &mut report);

    let narrowing = Narrowing { hfis: &hfis, scope: &scope };
    for event in &mut each {
        narrowing.apply(event.name, Side::Device, &mut event.device, |line| line.0, &mut report);
        narrowing.apply(event.name, Side::Guest, &mut event.guest, |line| line.0, &mut report);
    }
    for event in &mut others {
        narrowing.apply(event.name, Side::Device, &mut event.device, |line| line, &mut report);
        narrowing.apply(event.name, Side::Guest, &mut event.guest, |line| line, &mut report);
    }

    let span = Span::shared_by(&each, &hfis);
    for event in &each {
        pairing::compare(event, &narrowing, &span, options.partial, &mut report);
    }
    for event in &others {
        compare_in_total(event, &narrowing, options.partial.then_some(&span), &mut report);
    }

    // The report drops the examples that it has no room for.
    budget.take(0)?;
    if report.compared() == 0 {
        return Err(Error::NothingToCompare(report.omissions()));
    }
    Ok(report)
}

/// Compares an event whose lines do not pair. The guest's trace is whole, or covers only `part`.
fn compare_in_total<'a>(
    event: &Shared<'a>,
    narrowing: &Narrowing<'a>,
    part: Option<&Span>,
    report: &mut Report,
) {
    let Shared { name, mirror, device, guest } = event;
    let Narrowing { hfis, scope } = narrowing;
    let has_all_hfis = [Side::Device, Side::Guest].iter().all(|&side| scope.has_all_hfis(side, name));
    let why_not = match mirror.method {
        Method::Histogram if !has_all_hfis => {
            return report.leave_out(name, "it counts for all HFIs together, so it needs the traces of all");
        }
        Method::None(reason) => reason,
        _ if part.is_some() => "its totals need a trace of the whole run",
        Method::Credits => return credits::compare(event, narrowing, report),
        Method::Histogram => return histogram::compare(event, report),
        Method::Each => unreachable!("its lines pair"),
    };
    report.leave_out(name, why_not);
    // In a part of the run, the driver need not have looked at its credits.
    if mirror.method != Method::Credits {
        let covered = device.iter().copied().filter(|record| part.is_none_or(|span| span.contains(record)));
        events::require_some(name, Finding::NotInGuest, covered, guest, hfis, report);
    }
    let evident = guest.iter().copied().filter(|record| !mirror.shows_no_work(record));
    events::require_some(name, Finding::NotInDevice, evident, device, hfis, report);
}
