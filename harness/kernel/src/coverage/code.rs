//! A module's code, as far as it stays the same when the kernel loads it.

use object::{Object, ObjectSection};

use crate::debug::{DebugError, DebugInfo, Section, Target};

/// The tables of the places that the kernel rewrites, each with the most bytes that it writes at one.
const PATCH_TABLES: [(&str, u64); 10] = [
    (".altinstructions", 32),
    (".call_sites", 5),
    (".ibt_endbr_seal", 4),
    (".parainstructions", 16),
    (".retpoline_sites", 6),
    (".return_sites", 5),
    (".smp_locks", 1),
    (".static_call_sites", 6),
    ("__jump_table", 5),
    ("__mcount_loc", 5),
];

/// The sections of a module's code, at the addresses that [`DebugInfo`] gives them.
pub(super) struct Code {
    pub(super) sections: Vec<Section>,
    /// The byte at each address, unless a relocation or a patch changes it.
    pub(super) bytes: Vec<Option<u8>>,
}

impl Code {
    pub(super) fn of(info: DebugInfo) -> Result<Self, DebugError> {
        let mut bytes = Vec::new();
        let mut changing = Vec::new();
        for section in &info.code {
            let contents = info.elf.section_by_index(section.index)?;
            bytes.resize(section.addresses.start as usize, None);
            bytes.extend(contents.data()?.iter().copied().map(Some));
            // Those that the library does not know have no size, and are 4 bytes wide on x86-64.
            let width = |bits: u8| u64::from(bits / 8).max(4);
            let relocations = contents.relocations();
            changing.extend(relocations.map(|(offset, relocation)| {
                (section.addresses.start.saturating_add(offset), width(relocation.size()))
            }));
        }
        for (name, width) in PATCH_TABLES {
            let relocations =
                info.elf.section_by_name(name).into_iter().flat_map(|table| table.relocations());
            for (_, relocation) in relocations {
                if let Some(Target::Code(address)) = info.target_of(&relocation) {
                    changing.push((address, width));
                }
            }
        }
        for (start, width) in changing {
            bytes.iter_mut().skip(start as usize).take(width as usize).for_each(|byte| *byte = None);
        }
        Ok(Self { sections: info.code, bytes })
    }
}
