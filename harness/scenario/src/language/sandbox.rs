//! Holding Rhai itself to the limits.

use rhai::{Array, Blob, Dynamic, EvalAltResult, INT, ImmutableString, Position};

use super::Language;
use crate::session::Outcome;

pub(super) fn define(language: &mut Language) {
    let limits = language.session.settings.limits;
    let stop = language.session.stop.clone();
    language
        .engine
        .set_max_call_levels(limits.depth)
        .set_max_expr_depths(limits.depth, limits.depth)
        .set_fail_on_invalid_map_property(true)
        .on_progress(move |_| stop.get().map(|_| Dynamic::UNIT))
        .disable_symbol("eval")
        .register_fn("sleep", |_: INT| no_sleep())
        .register_fn("sleep", |_: f64| no_sleep());

    // The watchdog sees growth, but these ask for any amount at once. Rhai's own limits on sizes would do, had they
    // not to walk a whole array at each push.
    let within = move |count: INT, each: usize| checked_length(count, each, limits.memory);
    language
        .engine
        .register_fn("blob", move |length: INT| -> Outcome<Blob> { Ok(vec![0; within(length, 1)?]) })
        .register_fn("blob", move |length: INT, byte: INT| -> Outcome<Blob> {
            Ok(vec![byte as u8; within(length, 1)?])
        })
        .register_fn("pad", move |blob: &mut Blob, length: INT, byte: INT| {
            within(length, 1).map(|length| blob.resize(length.max(blob.len()), byte as u8))
        })
        .register_fn("pad", move |array: &mut Array, length: INT, item: Dynamic| {
            within(length, size_of::<Dynamic>()).map(|length| array.resize(length.max(array.len()), item))
        })
        .register_fn("pad", move |text: &mut ImmutableString, length: INT, filler: char| {
            within(length, filler.len_utf8()).map(|length| pad(text, length, &filler.to_string()))
        })
        .register_fn("pad", move |text: &mut ImmutableString, length: INT, filler: &str| {
            within(length, 1).map(|length| pad(text, length, filler))
        });
}

fn no_sleep() -> Outcome<()> {
    Err("a script does not sleep; let time pass with wait(us(10))".into())
}

/// Returns `count`, or the memory limit's error if that many items of `each` bytes exceed `memory`.
pub(super) fn checked_length(count: INT, each: usize, memory: usize) -> Outcome<usize> {
    Some(count.max(0) as usize)
        .filter(|count| count.saturating_mul(each) <= memory)
        .ok_or_else(|| EvalAltResult::ErrorDataTooLarge(String::new(), Position::NONE).into())
}

fn pad(text: &mut ImmutableString, length: usize, filler: &str) {
    let missing = length.saturating_sub(text.chars().count());
    *text = text.chars().chain(filler.chars().cycle().take(missing)).collect::<String>().into();
}
