//! The lines that a patch, or a whole series, adds to the source or alters in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use imara_diff::{Algorithm, Diff, InternedInput};

use super::impact::is_code;

/// The changed lines of each file, numbered as in the patched file.
#[derive(Clone, Debug, Default)]
pub struct ChangedLines(BTreeMap<PathBuf, Vec<ChangedLine>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChangedLine {
    pub(crate) number: u32,
    /// Whether the line has more than a comment, a brace or white space.
    pub(crate) has_substance: bool,
}

impl ChangedLines {
    /// Adds what differs between two versions of `file`, unless that is not C or assembly.
    pub fn compare(&mut self, file: &Path, before: &[u8], after: &[u8]) {
        if !is_code(file) {
            return;
        }
        let input = InternedInput::new(before, after);
        let mut diff = Diff::compute(Algorithm::Myers, &input);
        // Of equal choices this takes git's, so the lines are those that the patch shows.
        diff.postprocess_lines(&input);
        let changed = diff.hunks().flat_map(|hunk| hunk.after).map(|index| ChangedLine {
            number: index + 1,
            has_substance: has_substance(input.interner[input.after[index as usize]]),
        });
        self.0.insert(file.to_owned(), changed.collect());
    }

    pub(crate) fn has_file(&self, file: &Path) -> bool {
        self.0.contains_key(file)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Path, ChangedLine)> {
        self.0.iter().flat_map(|(file, lines)| lines.iter().map(|&line| (file.as_path(), line)))
    }
}

fn has_substance(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    let is_comment = [b"/*", b"//", b"* ", b"*\t", b"*/"].iter().any(|start| line.starts_with(*start));
    !is_comment && !matches!(line, b"" | b"*" | b"{" | b"}" | b"};" | b"} else {" | b"else")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_and_altered_lines_have_their_new_numbers() {
        let mut changes = ChangedLines::default();
        changes.compare(
            "a.c".as_ref(),
            b"gone;\none;\ntwo;\nlast;\n",
            b"one;\n/* why */\n*two = 2;\nlast;\n",
        );
        changes.compare("a.rst".as_ref(), b"", b"text\n");
        let lines: Vec<_> = changes.iter().map(|(_, line)| (line.number, line.has_substance)).collect();
        assert_eq!(lines, [(2, false), (3, true)]);
    }
}
