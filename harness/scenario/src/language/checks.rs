//! Assertions, skipping and random numbers.

use rand::{Rng, RngCore};
use rhai::{Blob, Dynamic, INT, NativeCallContext};

use super::Language;
use super::sandbox::affordable;
use super::values::shown;
use crate::session::{Ending, Outcome, Session};

pub(super) fn define(language: &mut Language) {
    functions! { language, session:
        "assert" => move |call: NativeCallContext, holds: bool| check(&session, &call, holds, || "it is false".into());
        "assert" => move |call: NativeCallContext, holds: bool, message: &str| {
            check(&session, &call, holds, || message.into())
        };
        "assert_eq" => move |call: NativeCallContext, found: Dynamic, expected: Dynamic| {
            check_equal(&session, &call, found, expected, "")
        };
        "assert_eq" => move |call: NativeCallContext, found: Dynamic, expected: Dynamic, message: &str| {
            check_equal(&session, &call, found, expected, &format!("{message}: "))
        };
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
    let mut bytes = vec![0; affordable(length, 1, session.settings.limits.memory)?];
    session.random.borrow_mut().fill_bytes(&mut bytes);
    Ok(bytes)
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
    let equal = call.call_native_fn("==", (found.clone(), expected.clone()))?;
    check(session, call, equal, || format!("{prefix}found {}, expected {}", shown(&found), shown(&expected)))
}
