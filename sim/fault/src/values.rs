//! Parsers for the values of a fault's keys.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use hfi1_csr::{Instance, RegisterId, RegisterInfo, nearest};
use hfi1_wire::{Opcode, Vl};
use wildmatch::WildMatch;

use crate::Words;

const LONGEST_TIME: Duration = Duration::from_secs(30 * 86_400);

/// The error of a parser: a description of the values that it accepts.
pub(crate) type Wanted = String;

pub(crate) fn list(words: impl Iterator<Item = impl Words>) -> String {
    words.map(Words::word).collect::<Vec<_>>().join(", ")
}

pub(crate) fn find<W: Words>(text: &str, mut known: impl Iterator<Item = W>) -> Option<W> {
    let text = text.replace('_', "-");
    known.find(|word| word.word().eq_ignore_ascii_case(&text))
}

pub(crate) fn number<T: TryFrom<u64> + PartialOrd + Display>(
    text: &str,
    range: RangeInclusive<T>,
) -> Result<T, Wanted> {
    let parsed = match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    let number =
        parsed.ok().and_then(|number| T::try_from(number).ok()).filter(|number| range.contains(number));
    number.ok_or_else(|| format!("a whole number from {} to {}", range.start(), range.end()))
}

pub(crate) fn instance<I: Instance>(text: &str) -> Result<I, Wanted> {
    number(text, 0..=I::COUNT - 1).map(I::wrapping)
}

pub(crate) fn vl(text: &str) -> Result<Vl, Wanted> {
    let vl = number(text, 0..=15).ok().map(Vl::from_bits);
    vl.filter(|vl| vl.exists()).ok_or_else(|| "0 to 7, or 15".into())
}

pub(crate) fn word<W: Words>(text: &str) -> Result<W, Wanted> {
    find(text, W::words()).ok_or_else(|| format!("one of {}", list(W::words())))
}

pub(crate) fn time(text: &str, shortest: Duration) -> Result<Duration, Wanted> {
    let time = humantime::parse_duration(&text.to_lowercase()).ok();
    time.filter(|time| (shortest..=LONGEST_TIME).contains(time))
        .ok_or_else(|| format!("a time with its unit, as in 20us, 500ms or 2s, from {shortest:?} to 30 days"))
}

pub(crate) fn probability(text: &str) -> Result<f64, Wanted> {
    let (digits, whole) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits, 100.0));
    let probability = digits.trim().parse().ok().map(|share: f64| share / whole);
    probability
        .filter(|probability| (0.0..=1.0).contains(probability))
        .ok_or_else(|| "0 to 1, or 0% to 100%".into())
}

pub(crate) fn opcodes(text: &str) -> Result<Vec<Opcode>, Wanted> {
    if let Ok(code) = number(text, 0..=u8::MAX) {
        return Ok(vec![Opcode(code)]);
    }
    let named = || (0..=u8::MAX).map(Opcode).filter(|opcode| opcode.extension().is_some());
    let glob = WildMatch::new_case_insensitive(&text.replace('-', "_"));
    let matching: Vec<_> = named().filter(|opcode| glob.matches(&opcode.to_string())).collect();
    if matching.is_empty() {
        let nearest = nearest(text, named().map(|opcode| opcode.to_string())).unwrap_or_default();
        return Err(format!("a number up to 255, a glob, or a name such as {nearest}"));
    }
    Ok(matching)
}

pub(crate) fn register(text: &str) -> Result<RegisterId, Wanted> {
    RegisterInfo::named(text).map(|info| info.id).ok_or_else(|| {
        let nearest = nearest(text, RegisterInfo::all().iter().map(|info| info.name)).unwrap_or_default();
        format!("a register's name without an instance, such as {nearest}")
    })
}
