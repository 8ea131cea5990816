//! What a comparison found, and its text.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use crate::budget::Budget;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Finding {
    Differing,
    NotInGuest,
    NotInDevice,
}

impl Finding {
    const ALL: [Self; 3] = [Self::Differing, Self::NotInGuest, Self::NotInDevice];

    fn words(self) -> &'static str {
        match self {
            Self::Differing => "differs",
            Self::NotInGuest => "is missing from the guest's trace",
            Self::NotInDevice => "is missing from the device's trace",
        }
    }
}

#[derive(Debug, Default)]
struct Tally {
    matched: usize,
    /// For each kind of finding, how many there are and the first few.
    findings: [(usize, Vec<String>); 3],
    /// For an event that is compared in total: how, and the totals.
    totals: Option<(String, Vec<String>)>,
}

/// The outcome of a comparison. It displays as a table, followed by the details.
#[derive(Debug)]
pub struct Report {
    budget: Arc<Budget>,
    examples: usize,
    events: BTreeMap<String, Tally>,
    left_out: Vec<String>,
    pub(crate) hfis: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// Whether the guest's trace lacks events from the very start or end of the device's.
    pub(crate) outside_span: bool,
    /// Whether some trace does not say what it collects.
    pub(crate) may_be_uncollected: bool,
}

impl Report {
    pub(crate) fn new(examples: usize, budget: Arc<Budget>) -> Self {
        Self {
            budget,
            examples,
            events: BTreeMap::new(),
            left_out: Vec::new(),
            hfis: Vec::new(),
            warnings: Vec::new(),
            outside_span: false,
            may_be_uncollected: false,
        }
    }

    /// Whether nothing that was compared is missing or different.
    pub fn agrees(&self) -> bool {
        Finding::ALL.iter().all(|&finding| self.count(finding) == 0)
    }

    pub(crate) fn compared(&self) -> usize {
        self.matches() + Finding::ALL.iter().map(|&finding| self.count(finding)).sum::<usize>()
    }

    fn matches(&self) -> usize {
        self.events.values().map(|tally| tally.matched).sum()
    }

    fn count(&self, finding: Finding) -> usize {
        self.events.values().map(|tally| tally.findings[finding as usize].0).sum()
    }

    fn tally(&mut self, event: &str) -> &mut Tally {
        self.events.entry(event.to_owned()).or_default()
    }

    pub(crate) fn matched(&mut self, event: &str, count: usize) {
        self.tally(event).matched += count;
    }

    pub(crate) fn found(&mut self, event: &str, finding: Finding, describe: impl FnOnce() -> String) {
        let limit = self.examples;
        let budget = Arc::clone(&self.budget);
        let (count, examples) = &mut self.tally(event).findings[finding as usize];
        *count += 1;
        if examples.len() < limit {
            let example = describe();
            if budget.take(example.capacity() + 3 * size_of::<String>()).is_ok() {
                examples.push(example);
            }
        }
    }

    pub(crate) fn totals(&mut self, event: &str, method: &str, lines: Vec<String>) {
        self.tally(event).totals = Some((method.to_owned(), lines));
    }

    pub(crate) fn leave_out(&mut self, subject: &str, what_and_why: impl Display) {
        self.left_out.push(format!("{subject}: {what_and_why}"));
    }

    pub(crate) fn leave_out_events(&mut self, event: &str, count: usize, why: &str) {
        if count > 0 {
            self.leave_out(
                event,
                format_args!("{count} {}: {why}", if count == 1 { "event" } else { "events" }),
            );
        }
    }

    /// What was left out of the comparison, each item on a new line.
    pub(crate) fn omissions(&self) -> String {
        let mut lines: Vec<_> = self.left_out.iter().map(|line| format!("\n  {line}")).collect();
        lines.sort();
        lines.concat()
    }

    fn table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<28}  MATCHED  DIFFERING  NOT IN GUEST  NOT IN DEVICE", "EVENT")?;
        self.events.iter().try_for_each(|(event, tally)| {
            let [differing, twins, kernels] = tally.findings.each_ref().map(|(count, _)| count);
            let unit = if tally.totals.is_some() { "  totals" } else { "" };
            writeln!(f, "{event:<28} {:>8} {differing:>10} {twins:>13} {kernels:>14}{unit}", tally.matched)
        })
    }

    fn findings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (event, tally) in &self.events {
            for (finding, (count, examples)) in Finding::ALL.iter().zip(&tally.findings) {
                examples
                    .iter()
                    .try_for_each(|example| writeln!(f, "{event} {}: {example}", finding.words()))?;
                if *count > examples.len() {
                    writeln!(f, "{event}: and {} more, which --all shows", count - examples.len())?;
                }
            }
        }
        Ok(())
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.hfis.is_empty() {
            writeln!(f, "{}\n", self.hfis.join("\n"))?;
        }
        self.table(f)?;
        for (event, tally) in &self.events {
            if let Some((method, lines)) = &tally.totals {
                writeln!(f, "\n{event}: {method}.\n  {}", lines.join("\n  "))?;
            }
        }
        if !self.left_out.is_empty() {
            writeln!(f, "\nLeft out:{}", self.omissions())?;
        }
        if !self.agrees() {
            writeln!(f)?;
            self.findings(f)?;
        }
        writeln!(f)?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "Warning: {warning}"))?;
        if self.outside_span {
            writeln!(f, "If the guest's trace began later or ended sooner on purpose, give --partial.")?;
        }
        let matched = self.matches();
        let differing = self.count(Finding::Differing);
        let missing = self.count(Finding::NotInGuest) + self.count(Finding::NotInDevice);
        if missing > 0 && self.may_be_uncollected {
            writeln!(
                f,
                "If a trace was not meant to have some events or HFIs, name the others with --only."
            )?;
        }
        let verdict = if self.agrees() { "No difference" } else { "The traces differ" };
        write!(f, "{verdict}: {matched} matched, {missing} missing, {differing} differing")
    }
}
