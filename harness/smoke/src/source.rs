//! The places in a source file of the driver.
//!
//! A place is known by its file, its function and its text, and so is found in other versions and beside a patch.

use std::path::Path;

/// A checksum of a line's file name, function and text.
pub(crate) type Place = u32;

/// A C file in the kernel's style, whose indentation shows its blocks.
pub(crate) struct Source<'a> {
    name: &'a [u8],
    pub(crate) lines: Vec<&'a str>,
    /// For each line, the text before the parenthesis of the function's head above it.
    functions: Vec<&'a str>,
}

impl<'a> Source<'a> {
    pub(crate) fn new(file: &'a Path, text: &'a str) -> Self {
        let lines: Vec<_> = text.lines().collect();
        let functions = lines.iter().scan("", |function, line| {
            if let Some((head, _)) = line.split_once('(').filter(|_| line.starts_with(is_in_a_name)) {
                *function = head;
            }
            Some(*function)
        });
        let name = file.file_name().unwrap_or_default().as_encoded_bytes();
        Self { name, functions: functions.collect(), lines }
    }

    /// Those of `indices` whose lines are not blank.
    pub(crate) fn filled(&self, indices: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
        indices.filter(|&index| !self.lines[index].trim().is_empty())
    }

    pub(crate) fn place(&self, index: usize) -> Option<Place> {
        Some(self.checksum(index, self.lines.get(index)?, "line"))
    }

    /// If the line begins a block, a place that goes by the line above. It outlasts a change of the line itself.
    pub(crate) fn block_start(&self, index: usize) -> Option<Place> {
        let line = self.lines.get(index)?;
        let above = self.lines[self.filled((0..index).rev()).next()?];
        (depth(above) < depth(line)).then(|| self.checksum(index, above, "block"))
    }

    fn checksum(&self, index: usize, text: &str, kind: &str) -> Place {
        let parts = [self.name, self.functions[index].as_bytes(), kind.as_bytes(), text.trim().as_bytes()];
        crc32fast::hash(&parts.join(&0))
    }
}

fn is_in_a_name(character: char) -> bool {
    character.is_alphabetic() || character == '_'
}

pub(crate) fn depth(line: &str) -> usize {
    line.len() - line.trim_start_matches('\t').len()
}
