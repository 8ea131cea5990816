//! Registers by name, split into their fields.

use std::fmt::Write;

use hfi1_csr::{Location, RegisterInfo};
use hfi1_model::{HfiId, Host, Simulation};
use wildmatch::WildMatch;

/// A name stands for no register.
#[derive(Debug, thiserror::Error)]
pub enum UnknownRegister {
    /// No row of the register table has this name.
    #[error("no register matches {0:?}; the nearest is {1}")]
    Name(String, &'static str),
    /// The part in brackets is wrong.
    #[error("{0:?} names no instance; put one number in the brackets, below {1}")]
    Instance(String, usize),
}

/// The registers that `name` stands for: a name or a glob, in any case and with or without underscores, and
/// perhaps an instance in brackets. Of an array, only the instances that differ from their reset value are shown.
pub fn show_registers(
    simulation: &Simulation<impl Host>,
    hfis: &[HfiId],
    name: &str,
) -> Result<String, UnknownRegister> {
    let (pattern, instance) =
        name.split_once('[').map_or((name, None), |(pattern, rest)| (pattern, Some(rest)));
    let glob = WildMatch::new_case_insensitive(&pattern.replace('_', ""));
    let rows: Vec<_> =
        RegisterInfo::all().iter().filter(|row| glob.matches(&row.name.replace('_', ""))).collect();
    let Some(most) = rows.iter().map(|row| row.count).max() else {
        let nearest = hfi1_csr::nearest(pattern, RegisterInfo::all().iter().map(|row| row.name));
        return Err(UnknownRegister::Name(name.to_owned(), nearest.unwrap_or_default()));
    };
    let index = instance.map(|rest| {
        let index = rest.strip_suffix(']').and_then(|number| number.trim().parse().ok());
        index.filter(|&index| index < most).ok_or_else(|| UnknownRegister::Instance(name.to_owned(), most))
    });
    let index: Option<usize> = index.transpose()?;

    let mut text = String::new();
    for row in rows.into_iter().filter(|row| index.is_none_or(|index| index < row.count)) {
        let _ = writeln!(text, "{}: {}", row.name, row.summary);
        let instances = || Location::all().filter(|location| location.info().id == row.id).enumerate();
        for &hfi in hfis {
            let regs = simulation.inspect(hfi).regs;
            let chosen = |&(number, location): &(usize, Location)| {
                index.map_or(row.count == 1 || regs.stored(location) != row.reset, |index| index == number)
            };
            let mut shown = instances().filter(chosen).peekable();
            if shown.peek().is_none() {
                let _ = writeln!(text, "  {hfi} all {} are {:#x}", row.count, row.reset);
            }
            for (_, location) in shown {
                let value = regs.stored(location);
                let _ = writeln!(
                    text,
                    "  {hfi} {location} at {:#x} = {value:#018x}{}",
                    location.offset(),
                    fields(row, value)
                );
            }
        }
    }
    Ok(text.trim_end().to_owned())
}

/// What lies inside the braces of a bit field's description, or the parentheses of a set of flags.
fn fields(row: &RegisterInfo, value: u64) -> String {
    let description = (row.describe)(value);
    let inside = description.split_once(['{', '(']).map(|(_, rest)| rest.trim_end_matches(['}', ')']).trim());
    inside
        .filter(|inside| !inside.starts_with(|c: char| c.is_ascii_digit()))
        .map_or(String::new(), |inside| format!("  {inside}"))
}
