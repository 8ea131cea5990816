//! An event as a line of `device.jsonl`.

use hfi1_model::{Event, Node, Time};
use hfi1_trace::{Value, visit_fields};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

/// Goes up when a key is removed or changes its meaning.
const VERSION: u32 = 1;

pub(crate) fn write(buffer: &mut Vec<u8>, time: Time, node: Node, event: &Event) {
    let line = Line {
        version: VERSION,
        time_ns: time.elapsed().as_picos() / 1000,
        node: Field(Value::Text(&node)),
        event: event.kind().name(),
        fields: Fields(event),
        text: Field(Value::Text(&event.text(node))),
    };
    serde_json::to_writer(&mut *buffer, &line)
        .expect("memory takes all that is written, and keys are strings");
    buffer.push(b'\n');
}

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    time_ns: u64,
    node: Field<'a>,
    event: &'static str,
    fields: Fields<'a>,
    text: Field<'a>,
}

struct Field<'a>(Value<'a>);

impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Number(number) => serializer.serialize_u64(number),
            // Many readers round a number to 53 bits.
            Value::Bits(bits) => serializer.collect_str(&format_args!("{bits:#x}")),
            Value::Text(text) => serializer.collect_str(text),
        }
    }
}

struct Fields<'a>(&'a Event<'a>);

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let mut outcome = Ok(());
        visit_fields(self.0, &mut |name, value| {
            if outcome.is_ok() {
                outcome = map.serialize_entry(name, &Field(value));
            }
        });
        outcome.and_then(|()| map.end())
    }
}
