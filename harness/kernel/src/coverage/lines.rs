//! The source lines of a module, each with the code that shows whether it ran.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use addr2line::Context;

use super::code::Code;
use super::tracker::Hits;
use crate::debug::{DebugError, DebugFile, DebugInfo, Frame, Reader, Symbol, TreePaths, compiled_path};
use crate::source::ChangedLines;

/// The kernel's headers whose inline functions belong to the RDMA stack.
const RDMA_HEADERS: &str = "include/rdma";

/// A module whose coverage is wanted.
pub struct TracedModule {
    pub(super) name: String,
    pub(super) code: Code,
    symbols: Vec<Symbol>,
    /// The source files, by their paths in a kernel tree.
    pub(super) files: BTreeMap<PathBuf, SourceFile>,
}

#[derive(Default)]
pub(super) struct SourceFile {
    /// The file's path as the compiler saw it.
    compiled: PathBuf,
    lines: BTreeMap<u32, LineCode>,
    /// The name, the line and the address of each function.
    pub(super) functions: Vec<(String, u32, u64)>,
}

#[derive(Default)]
struct LineCode {
    /// Where each stretch of the line's instructions begins, and each of the functions that are inlined there.
    instructions: Vec<u64>,
    /// Where the compiler says that a statement on the line begins.
    statements: Vec<u64>,
}

impl LineCode {
    /// Either sign alone would mislead. The compiler may move an instruction to before the branch that guards its
    /// line, and may put a statement's mark on an address that other paths reach too.
    fn has_run(&self, hits: &Hits) -> bool {
        let has_any = |addresses: &[u64]| addresses.iter().any(|&address| hits.has(address));
        has_any(&self.instructions) && (self.statements.is_empty() || has_any(&self.statements))
    }
}

impl SourceFile {
    /// Each line that has instructions, and whether it ran.
    pub(super) fn lines(&self, hits: &Hits) -> impl Iterator<Item = (u32, bool)> {
        let with_code = self.lines.iter().filter(|(_, code)| !code.instructions.is_empty());
        with_code.map(|(&number, code)| (number, code.has_run(hits)))
    }
}

impl TracedModule {
    /// Reads the lines of the module's own folder, of the RDMA headers, and of all files with `changes`.
    pub fn read(file: &DebugFile, changes: &ChangedLines) -> Result<Self, DebugError> {
        let info = DebugInfo::parse(file)?;
        let symbols = info.symbols();
        let is_wanted = |path: &Path| {
            path.starts_with(&file.home) || path.starts_with(RDMA_HEADERS) || changes.has_file(path)
        };
        let dwarf = info.dwarf();
        let mut reader = LineReader {
            paths: TreePaths::of(&dwarf, &file.home)?,
            is_wanted: &is_wanted,
            indexes: HashMap::new(),
            files: Vec::new(),
        };
        let context = Context::from_dwarf(info.dwarf())?;
        for stretch in reader.read_statements(&dwarf)? {
            reader.add_instructions(&context, stretch.start)?;
        }
        for symbol in symbols.iter().filter(|symbol| symbol.is_function) {
            reader.add_function(&context, symbol)?;
        }
        let files = reader.files.into_iter().collect();
        drop((context, dwarf));
        Ok(Self { name: file.name.clone(), code: Code::of(info)?, symbols, files })
    }

    /// The module's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Each source file's path in a kernel tree, and as the compiler saw it.
    pub fn sources(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.files.iter().map(|(path, file)| (path.as_path(), file.compiled.as_path()))
    }

    pub(super) fn address_of(&self, frame: &Frame) -> Option<u64> {
        frame.address(&self.symbols).filter(|_| frame.owner == self.name)
    }

    #[cfg(test)]
    pub(super) fn without_lines(name: &str, code: Code, symbols: Vec<Symbol>) -> Self {
        Self { name: name.to_owned(), code, symbols, files: BTreeMap::new() }
    }
}

struct LineReader<'a> {
    paths: TreePaths,
    is_wanted: &'a dyn Fn(&Path) -> bool,
    /// For each path that the DWARF spells, its place in `files` if it is wanted.
    indexes: HashMap<String, Option<usize>>,
    files: Vec<(PathBuf, SourceFile)>,
}

impl LineReader<'_> {
    fn index_of(&mut self, compiled: &str) -> Option<usize> {
        if let Some(&known) = self.indexes.get(compiled) {
            return known;
        }
        let path = self.paths.in_tree(compiled.as_ref());
        let index = (self.is_wanted)(&path).then(|| {
            self.files.iter().position(|(known, _)| *known == path).unwrap_or_else(|| {
                self.files.push((path, SourceFile { compiled: compiled.into(), ..SourceFile::default() }));
                self.files.len() - 1
            })
        });
        self.indexes.insert(compiled.to_owned(), index);
        index
    }

    /// Notes where statements begin, and returns the stretches of instructions between the line table's rows.
    fn read_statements(&mut self, dwarf: &gimli::Dwarf<Reader>) -> gimli::Result<Vec<Range<u64>>> {
        let mut stretches = Vec::new();
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            let Some(mut rows) = unit.line_program.clone().map(|program| program.rows()) else { continue };
            let mut indexes = HashMap::new();
            let mut previous = None;
            while let Some((header, row)) = rows.next_row()? {
                stretches
                    .extend(previous.map(|start| start..row.address()).filter(|stretch| !stretch.is_empty()));
                previous = (!row.end_sequence()).then_some(row.address());
                let is_statement = row.is_stmt() && !row.end_sequence();
                let Some((file, line)) = row.file(header).zip(row.line()).filter(|_| is_statement) else {
                    continue;
                };
                let index = match indexes.get(&row.file_index()) {
                    Some(&index) => index,
                    None => {
                        self.index_of(&compiled_path(unit.unit_ref(dwarf), header, file)?.to_string_lossy())
                    }
                };
                indexes.insert(row.file_index(), index);
                if let Some(index) = index {
                    self.files[index]
                        .1
                        .lines
                        .entry(line.get() as u32)
                        .or_default()
                        .statements
                        .push(row.address());
                }
            }
        }
        Ok(stretches)
    }

    /// The wanted files and lines that the instruction at `address` belongs to, from the innermost function out.
    fn lines_at(
        &mut self,
        context: &Context<Reader>,
        address: u64,
    ) -> gimli::Result<Vec<Option<(usize, u32)>>> {
        let mut frames = context.find_frames(address).skip_all_loads()?;
        let mut lines = Vec::new();
        while let Some(frame) = frames.next()? {
            lines.push(frame.location.and_then(|location| self.index_of(location.file?).zip(location.line)));
        }
        Ok(lines)
    }

    fn add_instructions(&mut self, context: &Context<Reader>, address: u64) -> gimli::Result<()> {
        for (index, line) in self.lines_at(context, address)?.into_iter().flatten() {
            self.files[index].1.lines.entry(line).or_default().instructions.push(address);
        }
        Ok(())
    }

    fn add_function(&mut self, context: &Context<Reader>, symbol: &Symbol) -> gimli::Result<()> {
        // Neither a function's unlikely half nor the padding before it is a function.
        if !symbol.name.contains(".cold")
            && !symbol.name.starts_with("__pfx_")
            && let Some((index, line)) = self.lines_at(context, symbol.address)?.pop().flatten()
        {
            self.files[index].1.functions.push((symbol.name.clone(), line, symbol.address));
        }
        Ok(())
    }
}
