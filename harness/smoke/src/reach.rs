//! Which steps reach which places of the driver, so that a patch's missed lines can point to a step.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};
use std::path::Path;

use hfi1_guest::CoverageResult;

use crate::Steps;
use crate::source::{Place, Source, depth};

/// The suite's reach on the stock driver. `tests/guest/long/suite.rs` measures it.
const MEASURED: &str = include_str!("../reach.txt");
const HEADER: &str = "# Generated. Each line has steps, and the CRC-32 of each place that only they reach.";

type StepNames = BTreeSet<&'static str>;

/// For each place that not all steps reach, the steps that do. It is displayed as `reach.txt`.
#[derive(Debug, Default, PartialEq)]
pub struct Reach(BTreeMap<Place, StepNames>);

impl Reach {
    /// What this release's steps were measured to reach.
    pub fn measured() -> Self {
        Self::parse(MEASURED)
    }

    fn parse(text: &'static str) -> Self {
        let rows = text.lines().filter_map(|line| line.split_once(": "));
        let places = rows.flat_map(|(steps, places)| {
            let places = places.split(' ').filter_map(|place| Place::from_str_radix(place, 16).ok());
            places.map(|place| (place, steps.split(',').collect()))
        });
        Self(places.collect())
    }

    /// Adds a source file, with the steps that reach each of its lines that have code.
    pub fn add(&mut self, file: &Path, text: &str, steps_by_line: &BTreeMap<u32, StepNames>) {
        let source = Source::new(file, text);
        let mut places = BTreeMap::<Place, StepNames>::new();
        for (&number, steps) in steps_by_line {
            let index = number as usize - 1;
            for place in source.place(index).into_iter().chain(source.block_start(index)) {
                // Lines with the same text share a place, which only a step that reaches them all may claim.
                places.entry(place).or_insert_with(|| steps.clone()).retain(|step| steps.contains(step));
            }
        }
        let some_but_not_all = 1..Steps::all().names().count();
        self.0.extend(places.into_iter().filter(|(_, steps)| some_but_not_all.contains(&steps.len())));
    }

    /// The share of this reach's pairs of a place and a step that `other` has too.
    pub fn share_confirmed_by(&self, other: &Self) -> f64 {
        let pairs = self.0.iter().flat_map(|(place, steps)| steps.iter().map(move |step| (place, step)));
        let confirmed =
            pairs.clone().filter(|(place, step)| other.0.get(place).is_some_and(|its| its.contains(*step)));
        confirmed.count() as f64 / pairs.count() as f64
    }

    /// A sentence that names steps, other than those that were `run`, for the changed lines that were missed.
    pub fn advice(&self, run: &Steps, coverage: &CoverageResult) -> Option<String> {
        let missed = &coverage.patch.as_ref()?.missed;
        let mut wanted = Vec::new();
        for lines in missed.chunk_by(|line, next| line.file == next.file) {
            let file = &lines[0].file;
            let text = String::from_utf8_lossy(coverage.sources.get(file).map_or(&[], Vec::as_slice));
            let source = Source::new(file, &text);
            let has_run = |index: usize| coverage.lines.has_run(file, index as u32 + 1);
            wanted.extend(
                lines.iter().filter_map(|line| self.steps_for(&source, line.number as usize - 1, has_run)),
            );
        }
        let (steps, count) = fewest_steps(wanted, run);
        (count > 0).then(|| {
            format!(
                "--steps {} should reach {count} of the {} lines that did not run.",
                steps.join(","),
                missed.len()
            )
        })
    }

    /// The steps for the line at `index`, going by the line itself or by one that runs whenever it does.
    fn steps_for(
        &self,
        source: &Source,
        index: usize,
        has_run: impl Fn(usize) -> Option<bool>,
    ) -> Option<&StepNames> {
        let depth = depth(source.lines.get(index)?);
        if depth == 0 {
            // The lines level with a function's head and braces belong to other functions.
            return self.0.get(&source.place(index)?);
        }
        let has_not_run = |&other: &usize| has_run(other) != Some(true);
        let is_level = |&other: &usize| self::depth(source.lines[other]) == depth;
        let later = source.filled(index..source.lines.len());
        let later = later.take_while(|&other| self::depth(source.lines[other]) >= depth).filter(is_level);
        // A nested statement above may leave the block.
        let earlier = source.filled((0..=index).rev()).take_while(is_level).take_while(has_not_run);
        let mut places = (later.take_while(has_not_run).map(|other| source.place(other)))
            .chain(earlier.flat_map(|other| [source.place(other), source.block_start(other)]));
        places.find_map(|place| self.0.get(&place?))
    }
}

/// Picks steps that were not `run` until no more of the `wanted` sets can be met. Gives them, and how many are met.
fn fewest_steps(mut wanted: Vec<&StepNames>, run: &Steps) -> (Vec<&'static str>, usize) {
    // A step that has run and missed the line shows that the patch has changed the way there.
    wanted.retain(|steps| !run.names().any(|step| steps.contains(step)));
    let (count, mut picked) = (wanted.len(), Vec::new());
    let all: Vec<_> = Steps::all().names().collect();
    loop {
        let met = |step: &&str| wanted.iter().filter(|steps| steps.contains(step)).count();
        // Of equals, the first is taken, since the usual steps are the quickest.
        match all.iter().rev().copied().max_by_key(met).filter(|step| met(step) > 0) {
            Some(step) => picked.push(step),
            None => return (picked, count - wanted.len()),
        }
        wanted.retain(|steps| !picked.iter().any(|step| steps.contains(step)));
    }
}

impl Display for Reach {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut rows = BTreeMap::<_, String>::new();
        for (place, steps) in &self.0 {
            *rows.entry(Vec::from_iter(steps.iter().copied()).join(",")).or_default() +=
                &format!(" {place:x}");
        }
        writeln!(f, "{HEADER}")?;
        rows.iter().try_for_each(|(steps, places)| writeln!(f, "{steps}:{places}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STOCK: &str = "int f(void)\n{\n\tif (a)\n\t\tx();\n\tif (b) {\n\t\ty();\n\t\tif (c)\n\t\t\treturn 1;\n\t\tz();\n\t}\n}\n";

    fn reach() -> Reach {
        let steps = [
            (2, &["verbs"][..]),
            (4, &["link"]),
            (6, &["cable", "nfs"]),
            (7, &["cable", "nfs"]),
            (8, &[]),
            (9, &["cable"]),
        ];
        let mut reach = Reach::default();
        let steps = steps.map(|(line, steps)| (line, steps.iter().copied().collect()));
        reach.add("a.c".as_ref(), STOCK, &steps.into());
        reach
    }

    /// The steps for the line `new`, once `old` is replaced with `replacement`. Only the outer conditions have run.
    fn steps_after(old: &str, replacement: &str) -> Vec<&'static str> {
        let patched = STOCK.replace(old, replacement);
        let source = Source::new("other/tree/a.c".as_ref(), &patched);
        let index = source.lines.iter().position(|line| line.contains("new")).unwrap();
        let has_run = |index: usize| Some(source.lines[index].starts_with("\tif"));
        reach().steps_for(&source, index, has_run).into_iter().flatten().copied().collect()
    }

    #[test]
    fn a_changed_line_gets_the_steps_of_its_block() {
        assert_eq!(steps_after("x()", "new()"), ["link"]);
        assert_eq!(steps_after("y();", "new();\n\t\ty();"), ["cable", "nfs"]);
        assert_eq!(steps_after("z();", "z();\n\n\t\tnew();"), ["cable"]);
    }

    #[test]
    fn a_line_behind_a_condition_that_is_new_or_never_met_gets_none() {
        for (old, replacement) in [
            ("return 1;", "return new;"),
            ("\tif (a)", "\tif (d)\n\t\tnew();\n\tif (a)"),
            ("z()", "new()"),
            ("int f", "int new(void)\n{\n}\nint f"),
            ("f(void)\n{\n\tif (a)\n\t\tx()", "g(void)\n{\n\tif (a)\n\t\tnew()"),
        ] {
            assert!(steps_after(old, replacement).is_empty(), "{replacement}");
        }
    }

    #[test]
    fn the_advice_has_few_steps_and_none_that_has_run() {
        let sets = [&["nfs", "cable"][..], &["cable"], &["link", "nfs"], &["psm2", "pcie"]];
        let sets = sets.map(|steps| steps.iter().copied().collect());
        assert_eq!(fewest_steps(sets.iter().collect(), &"psm2".parse().unwrap()), (vec!["nfs", "cable"], 3));
    }

    #[test]
    fn the_file_reads_back_and_names_every_step() {
        assert_eq!(Reach::parse(reach().to_string().leak()), reach());
        let named: StepNames = Reach::measured().0.into_values().flatten().collect();
        assert_eq!(named, Steps::all().names().collect());
    }
}
