//! The register table as Markdown, for the manual.

use std::fmt::{self, Formatter};

use hfi1_csr::{Access, RegisterInfo};

/// Writes a table for each block of the chip.
pub fn register_table(f: &mut Formatter<'_>) -> fmt::Result {
    let rows = RegisterInfo::all();
    for block in rows.chunk_by(|row, next| row.block == next.block) {
        writeln!(f, "\n## {}\n", format!("{:?}", block[0].block).to_uppercase())?;
        writeln!(
            f,
            "| Register | Offset | Instances | Reset | Access | Purpose |\n|---|--:|---|--:|---|---|"
        )?;
        for RegisterInfo { name, offset, count, stride, adjacent, reset, access, summary, .. } in block {
            let instances = match (count, adjacent) {
                (1, _) => String::new(),
                (_, 1) => format!("{count}, {stride:#x} apart"),
                _ => format!("{count}, in groups of {adjacent}, {stride:#x} apart"),
            };
            let access = match *access {
                Access::ReadWrite => "RW".to_owned(),
                Access::Writable(bits) => format!("RW in {bits:#x}"),
                Access::ReadOnly => "RO".to_owned(),
                Access::WriteOnly => "WO".to_owned(),
                Access::WriteOneToClear => "W1C".to_owned(),
                Access::Clears(target) => format!("W1C of `{}`", rows[target as usize].name),
            };
            writeln!(f, "| `{name}` | {offset:#x} | {instances} | {reset:#x} | {access} | {summary} |")?;
        }
    }
    Ok(())
}
