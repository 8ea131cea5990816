//! Compares the twin's trace with the guest kernel's, as text.
//!
//! The kernel names no queue on most events, and its CPUs race, so events pair by content and not by order.
#![forbid(unsafe_code)]

mod credits;
mod error;
mod fields;
mod hfis;
mod histogram;
mod keys;
mod line;
mod mirror;
mod pairing;
mod report;
mod trace;

use std::path::Path;
use std::{panic, thread};

pub use crate::error::Error;
use crate::hfis::{HfiMap, Scores};
use crate::keys::Keyed;
use crate::mirror::{Method, Mirror};
use crate::pairing::Span;
pub use crate::report::Report;
use crate::trace::{Record, Side, Trace};

/// How to compare.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The guest's trace may have begun later than the device's, or ended sooner.
    pub partial: bool,
    /// How many differences of each event to spell out.
    pub examples: usize,
}

/// Whether the twin mirrors this kernel event.
pub fn is_mirrored(event: &str) -> bool {
    Mirror::known(event).is_some()
}

/// Compares the device's trace with that of each guest.
pub fn compare(device: &Path, guests: &[impl AsRef<Path>], options: Options) -> Result<Report, Error> {
    let (device, guest) =
        side_by_side(|| Trace::read(Side::Device, &[device]), || Trace::read(Side::Guest, guests));
    let (device, guest) = (device?, guest?);
    let mut report = Report::new(options.examples);
    report.warnings = [&device, &guest].iter().flat_map(|trace| trace.warnings.clone()).collect();

    let shared = shared_events(&device, &guest, &mut report);
    let (each, others): (Vec<_>, Vec<_>) =
        shared.into_iter().partition(|event| event.mirror.method == Method::Each);
    let each: Vec<_> = each.into_iter().map(|event| Keyed::new(event, &mut report)).collect();

    let mut scores = Scores::default();
    each.iter().for_each(|event| event.score(&mut scores));
    for event in others.iter().filter(|event| event.mirror.method == Method::Credits) {
        credits::score(event, &mut scores);
    }
    let hfis = HfiMap::new(&device, &guest, &scores);
    hfis.describe(&mut report);

    let span = Span::shared_by(&each);
    for event in &each {
        pairing::compare(event, &hfis, &span, options.partial, &mut report);
    }
    for event in &others {
        match event.mirror.method {
            Method::None(reason) => report.leave_out(event.name, reason),
            _ if options.partial => report.leave_out(event.name, "its totals need a trace of the whole run"),
            Method::Credits => credits::compare(event, &hfis, &mut report),
            _ if hfis.has_strangers() => {
                report.leave_out(
                    event.name,
                    "it counts for all HFIs together, so it needs every guest's trace",
                );
            }
            _ => histogram::compare(event, &mut report),
        }
    }

    if report.compared() == 0 {
        return Err(Error::NothingToCompare(report.omissions()));
    }
    Ok(report)
}

fn side_by_side<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| panic::resume_unwind(panic)), second)
    })
}

/// An event that both traces have.
struct Shared<'a> {
    name: &'a str,
    mirror: Mirror,
    device: &'a [Record],
    guest: &'a [Record],
}

fn shared_events<'a>(device: &'a Trace, guest: &'a Trace, report: &mut Report) -> Vec<Shared<'a>> {
    let mut shared = Vec::new();
    for (name, records) in &device.events {
        let reason = match guest.events.get(name) {
            Some(kernels) => {
                shared.push(Shared { name, mirror: Mirror::of(name), device: records, guest: kernels });
                continue;
            }
            None if guest.unformatted.contains_key(name) => continue,
            None if is_mirrored(name) => {
                "the guest's trace has none, so they never happened there or --ftrace did not name them"
            }
            None => "only the twin has this event",
        };
        report.leave_out_events(name, records.len(), reason);
    }
    for (name, records) in guest.events.iter().filter(|(name, _)| !device.events.contains_key(*name)) {
        let reason = if is_mirrored(name) {
            "the device's trace has none, so they never happened there or --trace did not name them"
        } else {
            "only the kernel has this event"
        };
        report.leave_out_events(name, records.len(), reason);
    }
    for (name, &count) in &guest.unformatted {
        report.leave_out_events(
            name,
            count,
            "trace-cmd could not format them; read trace or trace_pipe instead",
        );
    }
    shared
}
