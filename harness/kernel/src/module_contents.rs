//! What two builds of one module have in common.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, SectionKind};

/// The code and the data of a module, without the paths, signature and debug information that differ from build to
/// build. A compressed module stands for itself.
pub fn module_contents(file: &[u8]) -> Vec<&[u8]> {
    let Ok(elf) = ElfFile64::<Endianness>::parse(file) else { return vec![file] };
    let is_wanted = |kind| matches!(kind, SectionKind::Text | SectionKind::Data);
    elf.sections().filter(|section| is_wanted(section.kind())).flat_map(|section| section.data()).collect()
}
