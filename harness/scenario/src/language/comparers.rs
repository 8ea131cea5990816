//! The functions of arrays that take a comparer. Rhai's own drop its errors, a `throw` and a limit included.

use rhai::{Array, Dynamic, FnPtr, NativeCallContext};

use super::Language;
use crate::session::Outcome;

pub(super) fn define(language: &mut Language) {
    let engine = &mut language.engine;
    for name in ["sort", "sort_by"] {
        engine.register_fn(name, sort);
    }
    for name in ["order", "order_by"] {
        engine.register_fn(name, |call: NativeCallContext, array: Array, comparer: FnPtr| {
            sorted(&call, &array, &comparer)
        });
    }
    engine.register_fn("dedup", dedup);
    for (name, function) in
        [("sort", sort as fn(NativeCallContext, &mut Array, FnPtr) -> _), ("dedup", dedup)]
    {
        engine.register_fn(name, move |call: NativeCallContext, array: &mut Array, comparer: &str| {
            function(call, array, FnPtr::new(comparer)?)
        });
    }
}

fn sort(call: NativeCallContext, array: &mut Array, comparer: FnPtr) -> Outcome<()> {
    *array = sorted(&call, array, &comparer)?;
    Ok(())
}

/// A stable merge sort. That of the standard library cannot stop at an error, and panics at an order that is not total.
fn sorted(call: &NativeCallContext, items: &[Dynamic], comparer: &FnPtr) -> Outcome<Array> {
    if items.len() < 2 {
        return Ok(items.to_vec());
    }
    let (early, late) = items.split_at(items.len() / 2);
    let mut late = sorted(call, late, comparer)?.into_iter().peekable();
    let mut merged = Array::with_capacity(items.len());
    for item in sorted(call, early, comparer)? {
        while let Some(next) = late.peek()
            && comes_before(call, comparer, next, &item)?
        {
            merged.extend(late.next());
        }
        merged.push(item);
    }
    merged.extend(late);
    Ok(merged)
}

/// A comparer gives a negative number or true if its first argument comes first.
fn comes_before(
    call: &NativeCallContext,
    comparer: &FnPtr,
    first: &Dynamic,
    second: &Dynamic,
) -> Outcome<bool> {
    let order = comparer.call_raw(call, None, [first.clone(), second.clone()])?;
    Ok(order.as_int().is_ok_and(|order| order < 0) || order.as_bool() == Ok(true))
}

fn dedup(call: NativeCallContext, array: &mut Array, comparer: FnPtr) -> Outcome<()> {
    let mut kept = Array::new();
    for item in array.iter() {
        let same = kept.last().map(|last| comparer.call_raw(&call, None, [last.clone(), item.clone()]));
        if same.transpose()?.is_none_or(|same| same.as_bool() != Ok(true)) {
            kept.push(item.clone());
        }
    }
    *array = kept;
    Ok(())
}
