//! `hfi1_piofree`. The twin prints each credit return, and the kernel what has come whenever it looks.
//!
//! So each running total of the kernel must be one that the device has had, and its last may trail.

use std::collections::{BTreeMap, BTreeSet};

use crate::events::{Narrowing, Shared};
use crate::fields;
use crate::hfis::Scores;
use crate::report::{Finding, Report};
use crate::trace::{Owner, Record};

/// `PIO_MAX_BLOCKS`. A driver that has not looked cannot have sent more than its context holds.
const MAX_UNSEEN_BLOCKS: u64 = 1024;
/// `init_sc_pools_and_sizes` numbers the driver's own contexts first: 16 for the data VLs, VL15's, and two for acks at least.
const DRIVERS_CONTEXTS: u64 = 19;
/// The memory that a line takes if it is the only one of its context.
pub(crate) const BYTES_PER_LINE: usize = 256;

/// A send context's software index and hardware number.
type Context = (u64, u64);
/// Each event of one context, with the blocks freed up to and including it.
type Totals<'a> = Vec<(&'a Record, u64)>;

/// Adds up each context's freed blocks. Also returns the records that are not in the event's format.
fn totals<'a>(
    event: &Shared,
    records: &[&'a Record],
    owner: impl Fn(&'a Record) -> Option<&'a Owner>,
) -> (BTreeMap<(&'a Owner, Context), Totals<'a>>, Vec<&'a Record>) {
    let mut contexts = BTreeMap::<_, Totals>::new();
    let mut malformed = Vec::new();
    for &record in records {
        let (fields, _) = event.mirror.format.split(&record.text);
        match (owner(record), ["sw_index", "hw_context", "extra"].map(|name| fields::number(&fields, name))) {
            (Some(owner), [Some(software), Some(hardware), Some(blocks)]) => {
                let totals = contexts.entry((owner, (software, hardware))).or_default();
                totals.push((record, last(totals).saturating_add(blocks)));
            }
            _ => malformed.push(record),
        }
    }
    (contexts, malformed)
}

fn last(totals: &[(&Record, u64)]) -> u64 {
    totals.last().map_or(0, |&(_, total)| total)
}

/// How many of the kernel's totals the device has had, before the first that it has not.
fn agreeing(twin: &[(&Record, u64)], kernel: &[(&Record, u64)]) -> usize {
    let has_had = |total| total == 0 || twin.binary_search_by_key(&total, |&(_, total)| total).is_ok();
    kernel.iter().take_while(|&&(_, total)| has_had(total)).count()
}

pub(crate) fn score<'a>(event: &Shared<'a>, scores: &mut Scores<'a>) {
    let [device, guest] =
        [&event.device, &event.guest].map(|side| totals(event, side, |record| record.owner.as_deref()).0);
    let hfis: BTreeSet<_> = device.keys().map(|&(hfi, _)| hfi).collect();
    for (&(address, context), kernel) in &guest {
        for &hfi in &hfis {
            scores.add(address, hfi, device.get(&(hfi, context)).map_or(0, |twin| agreeing(twin, kernel)));
        }
    }
}

pub(crate) fn compare<'a>(event: &Shared<'a>, narrowing: &Narrowing<'a>, report: &mut Report) {
    let Narrowing { hfis, scope } = narrowing;
    let (mut device, twins_malformed) = totals(event, &event.device, |record| record.owner.as_deref());
    let (guest, kernels_malformed) = totals(event, &event.guest, |record| hfis.translate(record));
    for record in twins_malformed {
        report.found(event.name, Finding::NotInGuest, || record.to_string());
    }
    for record in kernels_malformed {
        report.found(event.name, Finding::NotInDevice, || record.to_string());
    }
    let label =
        |(hfi, (software, hardware)): (&Owner, Context)| format!("{} ctxt {software}({hardware})", hfi.name);

    let mut lines = Vec::new();
    for (&context, kernel) in &guest {
        let twin = device.remove(&context).unwrap_or_default();
        let label = label(context);
        let returned = last(&twin);
        let seen = last(kernel);
        lines.push(format!("{label}: device {returned}, guest {seen}"));
        if let Some((record, total)) = kernel.get(agreeing(&twin, kernel)) {
            report.found(event.name, Finding::Differing, || {
                format!("{}: {label}\n    extra: brings the guest's total to {total}, which the device's never was", record.place)
            });
        } else if returned - seen > MAX_UNSEEN_BLOCKS {
            report.found(event.name, Finding::Differing, || {
                format!("{label}\n    extra: device {returned} in all, guest {seen}; no context holds the difference")
            });
        } else {
            report.matched(event.name, 1);
        }
    }
    let method = format!(
        "blocks freed in each context. Every running total of the guest must be one that the device had. \
         The device is ahead by what the driver has yet to look at, {MAX_UNSEEN_BLOCKS} at most"
    );
    if !lines.is_empty() {
        report.totals(event.name, &method, lines);
    }

    // The driver looks only when a context runs short. Without a header, its silence may as well be a forgotten event.
    let may_go_unseen = if scope.guests_have_headers() { MAX_UNSEEN_BLOCKS } else { 0 };
    let heard_from: BTreeSet<_> = guest.keys().map(|&(hfi, _)| hfi).collect();
    let missed = device.extract_if(.., |&(hfi, (software, _)), twin| {
        !heard_from.contains(hfi) && software < DRIVERS_CONTEXTS && last(twin) > may_go_unseen
    });
    for (context, twin) in missed {
        report.found(event.name, Finding::NotInGuest, || {
            format!("{}: all {} blocks", label(context), last(&twin))
        });
    }
    if !device.is_empty() {
        let unseen: Vec<_> = device.into_keys().map(label).collect();
        let reason =
            "the driver never looked at these credits, as for a process's context or one that never filled";
        report.leave_out(event.name, format!("{}: {reason}", unseen.join(", ")));
    }
}
