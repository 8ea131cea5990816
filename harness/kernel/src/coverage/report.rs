//! The lines that ran: in lcov's format, and set against a patch.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};

use super::lines::TracedModule;
use super::tracker::Executed;
use crate::source::ChangedLines;

/// Whether each line and each function ran. It is displayed as a tracefile of lcov, whose counts are all 0 or 1.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    files: BTreeMap<PathBuf, FileCoverage>,
    /// Each module's name, how many of its lines ran, and how many it has.
    modules: Vec<(String, usize, usize)>,
}

#[derive(Clone, Debug, Default)]
struct FileCoverage {
    lines: BTreeMap<u32, bool>,
    /// Each function's line, and whether it ran.
    functions: BTreeMap<String, (u32, bool)>,
}

impl Coverage {
    /// The coverage of the `modules` that `executed` was tracked for.
    pub fn of(modules: &[TracedModule], executed: &Executed) -> Self {
        let mut coverage = Self::default();
        for (module, hits) in modules.iter().zip(&executed.0) {
            let mut verdicts = Vec::new();
            for (path, source) in &module.files {
                let file = coverage.files.entry(path.clone()).or_default();
                for (number, has_run) in source.lines(hits) {
                    *file.lines.entry(number).or_default() |= has_run;
                    verdicts.push(has_run);
                }
                for (name, line, address) in &source.functions {
                    file.functions.entry(name.clone()).or_insert((*line, false)).1 |= hits.has(*address);
                }
            }
            let ran = verdicts.iter().filter(|&&has_run| has_run).count();
            coverage.modules.push((module.name.clone(), ran, verdicts.len()));
        }
        coverage.files.retain(|_, file| !file.lines.is_empty());
        coverage
    }

    /// The source files, by their paths in a kernel tree.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// A line that says how much of each module ran.
    pub fn totals(&self) -> String {
        let total = |(name, ran, lines): &(String, usize, usize)| format!("{ran} of {lines} lines of {name}");
        format!("{} ran", self.modules.iter().map(total).collect::<Vec<_>>().join(", "))
    }

    /// Whether a line ran, or `None` if it has no code.
    pub fn has_run(&self, file: &Path, line: u32) -> Option<bool> {
        self.files.get(file)?.lines.get(&line).copied()
    }

    /// What became of the lines with `changes`.
    pub fn of_patch(&self, changes: &ChangedLines) -> PatchCoverage {
        let mut patch = PatchCoverage::default();
        for (file, line) in changes.iter() {
            let place = SourceLine { file: file.to_owned(), number: line.number };
            match self.has_run(file, line.number) {
                Some(true) => patch.ran += 1,
                Some(false) => patch.missed.push(place),
                None if line.has_substance => patch.without_code.push(place),
                None => {}
            }
        }
        patch
    }
}

impl Display for Coverage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (path, FileCoverage { lines, functions }) in &self.files {
            writeln!(f, "TN:hfi1_sim\nSF:{}", path.display())?;
            functions.iter().try_for_each(|(name, (line, _))| writeln!(f, "FN:{line},{name}"))?;
            functions
                .iter()
                .try_for_each(|(name, &(_, has_run))| writeln!(f, "FNDA:{},{name}", u8::from(has_run)))?;
            let called = functions.values().filter(|(_, has_run)| *has_run).count();
            writeln!(f, "FNF:{}\nFNH:{called}", functions.len())?;
            lines
                .iter()
                .try_for_each(|(number, &has_run)| writeln!(f, "DA:{number},{}", u8::from(has_run)))?;
            let ran = lines.values().filter(|&&has_run| has_run).count();
            writeln!(f, "LF:{}\nLH:{ran}\nend_of_record", lines.len())?;
        }
        Ok(())
    }
}

/// A line of a file in a kernel tree. It is displayed as `file:line`.
#[derive(Clone, Debug, Default)]
pub struct SourceLine {
    /// The file's path in the tree.
    pub file: PathBuf,
    /// The line's number, from 1.
    pub number: u32,
}

impl Display for SourceLine {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.number)
    }
}

/// What became of a patch's changed lines. It is displayed as "N of M changed lines ran".
#[derive(Clone, Debug, Default)]
pub struct PatchCoverage {
    /// How many lines ran.
    pub ran: usize,
    /// Each that has instructions and did not run.
    pub missed: Vec<SourceLine>,
    /// Each that has no instructions, although it is more than a comment or a brace.
    pub without_code: Vec<SourceLine>,
}

impl PatchCoverage {
    /// A line for each changed line that was not seen to run.
    pub fn listing(&self) -> impl Iterator<Item = String> {
        let without_code = self.without_code.iter().map(|place| format!("{place}: has no code of its own"));
        without_code.chain(self.missed.iter().map(|place| format!("{place}: did not run")))
    }
}

impl Display for PatchCoverage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} changed lines ran", self.ran, self.ran + self.missed.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn coverage() -> Coverage {
        let file = FileCoverage {
            lines: [(1, true), (2, false)].into(),
            functions: [("f".into(), (1, true))].into(),
        };
        Coverage { files: [("d/a.c".into(), file)].into(), modules: Vec::new() }
    }

    #[test]
    fn only_lines_with_code_count_and_the_others_are_listed() {
        let mut changes = ChangedLines::default();
        changes.compare("d/a.c".as_ref(), b"", b"ran();\nmissed();\n/* why */\nint declared;\n");
        let patch = coverage().of_patch(&changes);
        assert_eq!(patch.to_string(), "1 of 2 changed lines ran");
        assert_eq!(
            Vec::from_iter(patch.listing()),
            ["d/a.c:4: has no code of its own", "d/a.c:2: did not run"]
        );
    }

    #[test]
    fn a_tracefile_has_functions_lines_and_their_totals() {
        let records =
            "TN:hfi1_sim SF:d/a.c FN:1,f FNDA:1,f FNF:1 FNH:1 DA:1,1 DA:2,0 LF:2 LH:1 end_of_record ";
        assert_eq!(coverage().to_string(), records.replace(' ', "\n"));
    }
}
