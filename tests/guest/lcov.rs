//! Reading the results of `--coverage`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::ended::read;

/// The record of `file` in `coverage.info`.
fn record(results: &Path, file: &str) -> String {
    let tracefile = read(&results.join("coverage.info"));
    let (_, rest) =
        tracefile.split_once(&format!("\nSF:{file}\n")).unwrap_or_else(|| panic!("no record of {file}"));
    rest.split("end_of_record").next().unwrap().to_owned()
}

/// The file and number of each line that has code, and whether it ran.
#[cfg(feature = "long-tests")]
pub(crate) fn all_lines(results: &Path) -> Vec<(String, u32, bool)> {
    let tracefile = read(&results.join("coverage.info"));
    let records = tracefile.split("\nSF:").skip(1).filter_map(|record| record.split_once('\n'));
    let lines =
        records.flat_map(|(file, record)| counts(record).map(|(line, ran)| (file.to_owned(), line, ran)));
    lines.collect()
}

fn counts(record: &str) -> impl Iterator<Item = (u32, bool)> {
    let counts = record.lines().filter_map(|line| line.strip_prefix("DA:")?.split_once(','));
    counts.map(|(line, count)| (line.parse().unwrap(), count != "0"))
}

/// Whether the function was called.
pub(crate) fn has_run(results: &Path, file: &str, function: &str) -> bool {
    let record = record(results, file);
    let count =
        record.lines().find_map(|line| line.strip_prefix("FNDA:")?.strip_suffix(&format!(",{function}")));
    count.unwrap_or_else(|| panic!("no function {function}")) != "0"
}

/// The numbers of the lines that contain `text`, in the results' copy of the source `file`.
pub(crate) fn lines_with(results: &Path, file: &str, text: &str) -> Vec<u32> {
    let source = read(&results.join("coverage-src").join(file));
    (1..).zip(source.lines()).filter(|(_, line)| line.contains(text)).map(|(number, _)| number).collect()
}

/// Asserts that each of the `planted` lines of `file` is covered exactly if it has printed its number to one of the
/// `consoles`. Returns the lines that have not.
#[track_caller]
pub(crate) fn assert_covered_if_printed(
    results: &Path,
    file: &str,
    planted: &[u32],
    consoles: &[&str],
) -> Vec<u32> {
    let log: String = consoles.iter().map(|name| read(&results.join(name))).collect();
    let printed: BTreeSet<u32> =
        log.lines().filter_map(|line| line.split_once("planted line ")?.1.trim().parse().ok()).collect();
    let covered: BTreeMap<_, _> = counts(&record(results, file)).collect();
    for line in planted {
        assert_eq!(covered.get(line), Some(&printed.contains(line)), "{file}:{line}");
    }
    let silent: Vec<_> = planted.iter().copied().filter(|line| !printed.contains(line)).collect();
    assert!(!silent.is_empty() && silent.len() < planted.len(), "{silent:?} of {planted:?} were silent");
    silent
}
