//! `smoke --steps all`: how much of the driver it runs, and which step reaches what.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use hfi1_smoke::{Reach, Steps};
use tempfile::TempDir;

use crate::ended::{Ended, read};
use crate::guest::{HFI1_SIM, take_turn};
use crate::lcov::all_lines;

fn covered_smoke(steps: &str) -> TempDir {
    let (_turn, results) = (take_turn(), TempDir::new().unwrap());
    let mut smoke = Command::new(HFI1_SIM);
    smoke.args(["smoke", "--coverage", "--steps", steps, "--out"]).arg(results.path());
    Ended::of(&mut smoke).assert(0, &["\nTested on hfi1-sim "]);
    results
}

#[test]
fn the_suite_runs_three_quarters_of_both_modules() {
    let lines = all_lines(covered_smoke("all").path());
    for module in ["hw/hfi1/", "sw/rdmavt/"] {
        let verdicts: Vec<_> = lines.iter().filter(|(file, ..)| file.contains(module)).collect();
        let ran = verdicts.iter().filter(|&&&(.., has_run)| has_run).count();
        assert!(ran != 0 && 4 * ran >= 3 * verdicts.len(), "{module}: {ran} of {}", verdicts.len());
    }
}

#[test]
fn each_step_passes_alone_and_reaches_what_smoke_says() {
    let mut files = BTreeMap::<String, (String, BTreeMap<u32, BTreeSet<_>>)>::new();
    for step in Steps::all().names() {
        let results = covered_smoke(step);
        for (file, line, has_run) in all_lines(results.path()) {
            let source =
                |file: &String| (read(&results.path().join("coverage-src").join(file)), BTreeMap::new());
            let (_, steps_by_line) = files.entry(file).or_insert_with_key(source);
            steps_by_line.entry(line).or_default().extend(has_run.then_some(step));
        }
    }
    let mut reach = Reach::default();
    files.iter().for_each(|(file, (text, steps_by_line))| reach.add(file.as_ref(), text, steps_by_line));
    let fresh = Path::new(env!("CARGO_TARGET_TMPDIR")).join("reach.txt");
    fs::write(&fresh, reach.to_string()).unwrap();
    // Races decide some lines.
    let shares = [Reach::measured().share_confirmed_by(&reach), reach.share_confirmed_by(&Reach::measured())];
    assert!(shares.iter().all(|&share| share > 0.9), "{shares:?}; copy {fresh:?} to harness/smoke");
}
