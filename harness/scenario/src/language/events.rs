//! The model's events, for a script to assert on.

use hfi1_model::{EventKind, EventSet, Selection};
use rhai::{Array, Dynamic, Map};

use super::Language;
use super::time::picos;
use super::values::{int, object};
use crate::recorder::{Field, Recorded};
use crate::session::Outcome;

pub(super) fn define(language: &mut Language) {
    functions! { language, session:
        "record" => move |names: &str| -> Outcome<()> {
            let wanted = selected(names)?;
            session.need_model("record()")?;
            let mut recording = session.recorder.recording();
            recording.wanted = recording.wanted.union(wanted);
            Ok(())
        };
        "events" => move |names: &str| -> Outcome<Array> {
            let chosen = selected(names)?;
            let recording = session.recorder.recording();
            // Else a test for their absence would always pass.
            let unrecorded = |&&kind: &&EventKind| chosen.contains(kind) && !recording.wanted.contains(kind);
            if let Some(name) = EventKind::ALL.iter().find(unrecorded).map(|kind| kind.name()) {
                return Err(format!("{name} is not being recorded; call record({name:?}) first").into());
            }
            Ok(recording.events.iter().filter(|event| chosen.contains(event.kind)).map(describe).collect())
        };
    }
}

fn selected(names: &str) -> Outcome<EventSet> {
    let selection = names.parse::<Selection>().map_err(|error| error.to_string())?;
    Ok(selection.whole_kinds().ok_or("only --trace can narrow events; filter them by `node` or `fields`")?)
}

fn describe(event: &Recorded) -> Dynamic {
    let value = |field: &Field| match field {
        Field::Number(number) => Dynamic::from(int(*number)),
        Field::Text(text) => Dynamic::from(text.to_string()),
    };
    let fields: Map = event.fields.iter().map(|(name, field)| ((*name).into(), value(field))).collect();
    let map = object([
        ("name", event.kind.name().into()),
        ("time", picos(event.time).into()),
        ("node", event.node.to_string().into()),
        ("text", event.text.as_str().into()),
        ("fields", fields.into()),
    ]);
    map.into()
}
