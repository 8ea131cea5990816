//! `ctxt_rsm_hist`. Each line is the histogram before its packet, so the next line tells where that one went.

use std::collections::{BTreeMap, BTreeSet};

use crate::events::Shared;
use crate::report::{Finding, Report};
use crate::trace::Record;

/// Packets for each receive context.
type Counts = BTreeMap<u8, u64>;

/// `packet[N](CONTEXT:COUNT)...`, if its counts add up to N.
fn parse(text: &str) -> Option<(u64, Counts)> {
    let (packets, rest) = text.strip_prefix("packet[")?.split_once(']')?;
    let entry = |entry: &str| {
        let (context, count) = entry.strip_prefix('(')?.split_once(':')?;
        context.parse().ok().zip(count.parse().ok())
    };
    let counts: Counts = rest.split_terminator(')').map(entry).collect::<Option<_>>()?;
    let sum = counts.values().try_fold(0_u64, |sum, &count| sum.checked_add(count))?;
    (packets.parse() == Ok(sum)).then_some((sum, counts))
}

#[derive(Default)]
struct Totals {
    counts: Counts,
    /// Packets that no next line accounts for: the last, and the last before the driver was loaded again.
    unplaced: u64,
}

impl Totals {
    fn of(event: &str, records: &[&Record], report: &mut Report) -> Self {
        let mut totals = Self::default();
        let mut previous = None::<(u64, Counts)>;
        for record in records {
            let current = parse(&record.text);
            let step = previous
                .as_ref()
                .zip(current.as_ref())
                .filter(|(before, now)| now.0.checked_sub(before.0) == Some(1));
            let grown = step.map(|((_, before), (_, now))| {
                Vec::from_iter(now.iter().filter(|&(context, count)| before.get(context) != Some(count)))
            });
            match grown.as_deref() {
                Some(&[(&context, _)]) => *totals.counts.entry(context).or_default() += 1,
                None if current.is_some() => totals.unplaced += 1,
                _ => {
                    totals.unplaced += 1;
                    report.found(event, Finding::Differing, || {
                        format!("{record}\n    its counts do not add up")
                    });
                }
            }
            previous = current;
        }
        totals
    }

    fn count(&self, context: u8) -> u64 {
        self.counts.get(&context).copied().unwrap_or_default()
    }
}

pub(crate) fn compare(event: &Shared, report: &mut Report) {
    let [twin, kernel] = [&event.device, &event.guest].map(|records| Totals::of(event.name, records, report));
    let packets = format!("all contexts: device {}, guest {}", event.device.len(), event.guest.len());
    let mut lines = vec![packets.clone()];
    let mut judge = |agrees, line: &String| match agrees {
        true => report.matched(event.name, 1),
        false => report.found(event.name, Finding::Differing, || line.clone()),
    };
    judge(event.device.len() == event.guest.len(), &packets);
    for context in twin.counts.keys().chain(kernel.counts.keys()).copied().collect::<BTreeSet<_>>() {
        let device = twin.count(context);
        let guest = kernel.count(context);
        let line = format!("ctxt {context}: device {device}, guest {guest}");
        judge(device <= guest + kernel.unplaced && guest <= device + twin.unplaced, &line);
        lines.push(line);
    }
    let method = "packets in all, which must be equal, and in each context. No line shows where its own packet \
                  went, so a context may be short by a trace's last packet";
    report.totals(event.name, method, lines);
}
