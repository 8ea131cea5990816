//! Assertions, the ways to end a script, and random numbers.

use std::fmt::Display;

use rand::{Rng, RngCore};
use rhai::{Blob, Dynamic, INT, NativeCallContext, Position};

use super::Language;
use super::sandbox::checked_length;
use super::values::shown;
use crate::session::{Ending, Outcome, Session};

pub(super) fn define(language: &mut Language) {
    functions! { language, session:
        "assert" => move |call: NativeCallContext, holds: Dynamic| check_true(&session, &call, &holds, "it is false");
        "assert" => move |call: NativeCallContext, holds: Dynamic, message: Dynamic| {
            check_true(&session, &call, &holds, message)
        };
        "assert_eq" => move |call: NativeCallContext, found: Dynamic, expected: Dynamic| {
            check_equal(&session, &call, found, expected, "")
        };
        "assert_eq" => move |call: NativeCallContext, found: Dynamic, expected: Dynamic, message: Dynamic| {
            check_equal(&session, &call, found, expected, &format!("{message}: "))
        };
        "exit" => move || session.end::<()>(Ending::Passed);
        "exit" => move |call: NativeCallContext, status: Dynamic| leave(&session, call.call_position(), &status);
        "skip" => move |reason: &str| session.end::<()>(Ending::Skipped(reason.into()));
        "in_process" => move || session.in_process();
        "random" => move |bound: INT| -> Outcome<INT> {
            if bound < 1 {
                return Err(format!("no number is from 0 to below {bound}; use a bound of 1 or more").into());
            }
            Ok(session.random.borrow_mut().random_range(0..bound))
        };
        "random_bytes" => move |length: INT| random_bytes(&session, length);
    }
}

pub(super) fn random_bytes(session: &Session, length: INT) -> Outcome<Blob> {
    let mut bytes = vec![0; checked_length(length, 1, session.settings.limits.memory)?];
    session.random.borrow_mut().fill_bytes(&mut bytes);
    Ok(bytes)
}

/// Ends the script, which has passed only if `status` is nothing, 0 or true.
pub(super) fn leave(session: &Session, position: Position, status: &Dynamic) -> Outcome<()> {
    if status.is_unit() || status.as_int() == Ok(0) || status.as_bool() == Ok(true) {
        return session.end(Ending::Passed);
    }
    session.end(Ending::Failed(position, format!("the script ended with {}", shown(status))))
}

/// Asserts `holds`. Any type is accepted, because `catch` could swallow Rhai's own error for a wrong type.
fn check_true(
    session: &Session,
    call: &NativeCallContext,
    holds: &Dynamic,
    message: impl Display,
) -> Outcome<()> {
    match holds.as_bool() {
        Ok(holds) => check(session, call, holds, || message.to_string()),
        Err(_) => check(session, call, false, || {
            format!("{} is no condition; compare it with something", shown(holds))
        }),
    }
}

fn check(
    session: &Session,
    call: &NativeCallContext,
    holds: bool,
    cause: impl FnOnce() -> String,
) -> Outcome<()> {
    if !holds {
        return session.end(Ending::Failed(call.call_position(), format!("assertion failed: {}", cause())));
    }
    session.checks.update(|checks| checks + 1);
    Ok(())
}

fn check_equal(
    session: &Session,
    call: &NativeCallContext,
    found: Dynamic,
    expected: Dynamic,
    prefix: &str,
) -> Outcome<()> {
    // Values that cannot be compared are not equal.
    let equal = call.call_native_fn("==", (found.clone(), expected.clone())).unwrap_or(false);
    check(session, call, equal, || format!("{prefix}found {}, expected {}", shown(&found), shown(&expected)))
}
