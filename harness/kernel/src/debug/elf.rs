//! The DWARF, the code and the functions of `vmlinux` or of a module.
//!
//! Every section of a module starts at address 0. So each section of code gets an address of its own here, and the
//! DWARF is relocated to match.

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;

use gimli::{Dwarf, DwarfSections, EndianSlice, LittleEndian, SectionId};
use object::read::elf::ElfFile64;
use object::{
    Object, ObjectKind, ObjectSection, ObjectSymbol, Relocation, RelocationKind, RelocationTarget,
    SectionIndex, SectionKind, SymbolKind,
};

/// Stands for the kernel itself among the names of modules.
pub const VMLINUX: &str = "vmlinux";

/// The space before each section of a module's code. To DWARF's readers, address 0 means discarded code.
const SECTION_GAP: u64 = 64;

pub(crate) type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// An ELF file with debug information.
pub struct DebugFile {
    /// The module's name, or [`VMLINUX`].
    pub name: String,
    /// The folder of a kernel tree that has its source. For [`VMLINUX`], any folder with built-in code.
    pub home: PathBuf,
    /// The file's contents.
    pub bytes: Vec<u8>,
}

/// Why a [`DebugFile`] is of no use.
#[derive(Debug, thiserror::Error)]
pub enum DebugError {
    /// The file has no DWARF.
    #[error("it has no debug information")]
    Stripped,
    /// The file is not well-formed ELF.
    #[error("it is not a plain ELF file ({0})")]
    Elf(#[from] object::Error),
    /// The DWARF is not well-formed.
    #[error("its debug information is damaged ({0})")]
    Dwarf(#[from] gimli::Error),
}

/// A section of code.
pub(crate) struct Section {
    pub(crate) index: SectionIndex,
    pub(crate) name: String,
    pub(crate) addresses: Range<u64>,
}

/// A symbol in a section of code.
pub(crate) struct Symbol {
    pub(crate) name: String,
    pub(crate) address: u64,
    /// The size that the kernel prints: the distance to the next symbol. The last of a section has none.
    pub(crate) extent: Option<u64>,
    pub(crate) is_function: bool,
}

pub(crate) struct DebugInfo<'a> {
    pub(crate) elf: ElfFile64<'a>,
    pub(crate) code: Vec<Section>,
    dwarf: DwarfSections<Cow<'a, [u8]>>,
}

impl DebugFile {
    /// Refuses a file that a debugger would find no lines in.
    pub fn check(&self) -> Result<(), DebugError> {
        open(&self.bytes).map(drop)
    }
}

fn open(bytes: &[u8]) -> Result<ElfFile64<'_>, DebugError> {
    let elf = ElfFile64::parse(bytes)?;
    if elf.has_debug_symbols() { Ok(elf) } else { Err(DebugError::Stripped) }
}

impl<'a> DebugInfo<'a> {
    pub(crate) fn parse(file: &'a DebugFile) -> Result<Self, DebugError> {
        let elf = open(&file.bytes)?;
        let mut code = Vec::<Section>::new();
        for section in elf.sections().filter(|section| section.kind() == SectionKind::Text) {
            let start = match elf.kind() {
                ObjectKind::Relocatable => code.last().map_or(0, |last| last.addresses.end) + SECTION_GAP,
                _ => section.address(),
            };
            let addresses = start..start.saturating_add(section.data()?.len() as u64);
            code.push(Section { index: section.index(), name: section.name()?.to_owned(), addresses });
        }
        let mut info = Self { elf, code, dwarf: DwarfSections::default() };
        info.dwarf = DwarfSections::load(|id| info.relocated(id))?;
        Ok(info)
    }

    pub(crate) fn dwarf(&self) -> Dwarf<Reader<'_>> {
        self.dwarf.borrow(|section| EndianSlice::new(section, LittleEndian))
    }

    /// The symbols in code, in the order of their addresses.
    pub(crate) fn symbols(&self) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        for section in &self.code {
            let base = self.base_of(section);
            let inside = self.elf.symbols().filter(|symbol| symbol.section_index() == Some(section.index));
            let mut named: Vec<_> = inside
                .filter_map(|symbol| {
                    Some((symbol.address().wrapping_add(base), symbol.name().ok()?, symbol.kind()))
                })
                .filter(|&(_, name, kind)| {
                    kind != SymbolKind::Section && !name.is_empty() && !name.starts_with(".L")
                })
                .collect();
            named.sort_by_key(|&(address, ..)| address);
            symbols.extend(named.iter().map(|&(address, name, kind)| {
                let next = named.get(named.partition_point(|&(other, ..)| other <= address));
                let extent = next.map(|&(next, ..)| next - address);
                Symbol { name: name.to_owned(), address, extent, is_function: kind == SymbolKind::Text }
            }));
        }
        symbols
    }

    /// What `relocation` refers to: an address if that is in a section of code, and otherwise an offset in its section.
    pub(crate) fn target_of(&self, relocation: &Relocation) -> Option<Target> {
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let symbol = self.elf.symbol_by_index(index).ok()?;
        let offset = symbol.address().wrapping_add_signed(relocation.addend());
        Some(match self.code.iter().find(|section| Some(section.index) == symbol.section_index()) {
            Some(section) => Target::Code(offset.wrapping_add(self.base_of(section))),
            None => Target::Offset(offset),
        })
    }

    /// What must be added to the value of a symbol in `section` to get its address.
    fn base_of(&self, section: &Section) -> u64 {
        if self.elf.kind() == ObjectKind::Relocatable { section.addresses.start } else { 0 }
    }

    fn relocated(&self, id: SectionId) -> Result<Cow<'a, [u8]>, DebugError> {
        // Where variables live is large, and of no use here.
        let is_needed = !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
        let Some(section) = self.elf.section_by_name(id.name()).filter(|_| is_needed) else {
            return Ok(Cow::default());
        };
        let mut data = section.uncompressed_data()?;
        if self.elf.kind() != ObjectKind::Relocatable {
            return Ok(data);
        }
        let absolute =
            section.relocations().filter(|(_, relocation)| relocation.kind() == RelocationKind::Absolute);
        for (offset, relocation) in absolute {
            let width = usize::from(relocation.size() / 8);
            let place = data.to_mut().get_mut(offset as usize..).and_then(|rest| rest.get_mut(..width));
            if let Some((place, Target::Code(value) | Target::Offset(value))) =
                place.zip(self.target_of(&relocation))
            {
                place.copy_from_slice(&value.to_le_bytes()[..width]);
            }
        }
        Ok(data)
    }
}

/// What a relocation refers to.
pub(crate) enum Target {
    Code(u64),
    Offset(u64),
}
