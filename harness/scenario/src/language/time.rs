//! Time, which scripts count in whole picoseconds.

use hfi1_lab::Backend;
use hfi1_model::{Span, Time};
use rhai::{FnPtr, INT, NativeCallContext};

use super::Language;
use super::values::{argument, int};
use crate::session::{Lab, Outcome, Session};

/// The timeout of `receive`, and the default one of `wait_until`.
pub(super) const DEFAULT_TIMEOUT: Span = Span::millis(1000);

pub(super) fn define(language: &mut Language) {
    for (name, unit) in [("ns", Span::nanos(1)), ("us", Span::micros(1)), ("ms", Span::millis(1))] {
        language.names.push(name);
        language.engine.register_fn(name, move |count: INT| multiple(unit, count));
        language.engine.register_fn(name, move |count: f64| (count * unit.as_picos() as f64).round() as INT);
    }
    functions! { language, session:
        "clocks" => move |count: INT| multiple(session.settings.timing.core_clock, count);
        "wire_time" => move |bytes: INT| -> Outcome<INT> {
            Ok(int(session.settings.timing.link_rate.time_for(argument("the length", bytes)?).as_picos()))
        };
        "now" => move || session.with(|lab| picos(lab.now()));
        "wait" => move |time: INT| span(time).and_then(|span| session.with(|lab| lab.wait(span)));
        "wait_until" => move |call: NativeCallContext, condition: FnPtr| {
            wait_until(&session, &call, &condition, DEFAULT_TIMEOUT)
        };
        "wait_until" => move |call: NativeCallContext, condition: FnPtr, timeout: INT| {
            wait_until(&session, &call, &condition, span(timeout)?)
        };
        "settle" => move || session.with(settle);
    }
}

pub(super) fn picos(time: Time) -> INT {
    time.elapsed().as_picos().try_into().unwrap_or(INT::MAX)
}

fn span(picos: INT) -> Outcome<Span> {
    argument("a time to wait", picos).map(Span::picos)
}

fn multiple(unit: Span, count: INT) -> Outcome<INT> {
    count.checked_mul(int(unit.as_picos())).ok_or_else(|| "that time is too long; stay below 106 days".into())
}

/// Polls `condition` until `timeout`. The driver is not borrowed meanwhile, because the condition will use it.
fn wait_until(
    session: &Session,
    call: &NativeCallContext,
    condition: &FnPtr,
    timeout: Span,
) -> Outcome<bool> {
    let limit = session.with(|lab| lab.now() + timeout)?;
    let mut more = true;
    loop {
        let holds: bool = condition.call_within_context(call, ())?;
        if holds || !more {
            return Ok(holds);
        }
        more = session.with(|lab| lab.backend_mut().pause(limit))?;
    }
}

fn settle(lab: &mut Lab) {
    if lab.backend().simulation().is_none() {
        // The first wait ends when our writes have arrived, and the second gives them time.
        lab.wait(Span::ZERO);
        lab.wait(Span::millis(5));
        return;
    }
    while let Some(due) = lab.backend().simulation().and_then(|simulation| simulation.next_due())
        && lab.backend().stop.get().is_none()
    {
        lab.backend_mut().pause(due);
    }
}
