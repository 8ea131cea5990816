//! RSM rules.

use hfi1_lab::{HeaderBits, RsmRule};
use hfi1_model::HfiId;
use hfi1_wire::ReceiveType;
use rhai::{Array, Dynamic, INT, Map};

use super::Language;
use super::receiver::Rx;
use super::values::{Options, argument, choose, shown};
use crate::session::Outcome;

const KINDS: [(&str, ReceiveType); 3] =
    [("ib", ReceiveType::Ib), ("eager", ReceiveType::Eager), ("expected", ReceiveType::Expected)];

pub(super) fn define(language: &mut Language) {
    functions! { language, session:
        "rsm" => move |hfi: HfiId, number: INT, options: Map, receivers: Array| {
            let number = argument("the rule", number)?;
            let rule = rule(options)?;
            let context = |item: Dynamic| {
                let rx = item.try_cast::<Rx>().filter(|rx| rx.borrow().hfi() == hfi);
                rx.map(|rx| rx.borrow().context()).ok_or("a rule steers only to receivers; give those of its own HFI")
            };
            let contexts: Vec<_> = receivers.into_iter().map(context).collect::<Result<_, _>>()?;
            session.drive(|lab| lab.steer(hfi, number, rule, &contexts))
        };
    }
}

fn rule(options: Map) -> Outcome<RsmRule> {
    let mut options = Options::new(options);
    let kind = options.take("kind")?.unwrap_or_else(|| "ib".to_owned());
    let matches = options.take("matches")?.unwrap_or_default();
    let index = options.take("index")?.unwrap_or_default();
    options.finish()?;
    Ok(RsmRule::default()
        .packets(choose("kind of packet", &kind, KINDS)?)
        .matches(fields(matches, &["offset", "width", "value"])?)
        .index(fields(index, &["offset", "width"])?.map(|(bits, _)| bits)))
}

/// Up to two arrays, each with the numbers that `parts` names.
fn fields(given: Array, parts: &[&str]) -> Outcome<[(HeaderBits, u8); 2]> {
    let mut fields: [(HeaderBits, u8); 2] = Default::default();
    for (place, field) in given.iter().enumerate() {
        let numbers =
            field.clone().into_array().ok().filter(|numbers| numbers.len() == parts.len() && place < 2);
        let numbers = numbers.ok_or_else(|| {
            format!(
                "a rule cannot take the field {}; give two at most, each [{}]",
                shown(field),
                parts.join(", ")
            )
        })?;
        let bits = HeaderBits {
            offset: argument("offset", numbers[0].clone())?,
            width: argument("width", numbers[1].clone())?,
        };
        fields[place] = (bits, numbers.get(2).map_or(Ok(0), |value| argument("value", value.clone()))?);
    }
    Ok(fields)
}
