//! Passing events to `tracing`, which takes all fields of an event in one call.

use std::fmt::Write;

use crate::{Event, Node, Value, field_table, visit_fields};

#[derive(Debug, Default)]
struct Slot {
    name: &'static str,
    /// `None` for a text field.
    number: Option<u64>,
    text: String,
}

/// The field values of one event. The storage is reused, so steady traffic allocates nothing.
#[derive(Debug, Default)]
pub struct FieldBuffer {
    slots: Vec<Slot>,
    used: usize,
}

impl FieldBuffer {
    /// Hands `event` to the current `tracing` subscriber.
    pub fn emit(&mut self, time_ps: u64, node: Node, event: &Event) {
        self.used = 0;
        visit_fields(event, &mut |name, value| self.push(name, value));
        field_table::dispatch(event.kind(), time_ps, node, |name| self.get(name));
    }

    fn push(&mut self, name: &'static str, value: Value) {
        if self.used == self.slots.len() {
            self.slots.push(Slot::default());
        }
        let slot = &mut self.slots[self.used];
        self.used += 1;
        slot.name = name;
        slot.number = value.as_u64();
        slot.text.clear();
        if let Value::Text(text) = value {
            write!(slot.text, "{text}").ok();
        }
    }

    /// The value of the field `name`. `tracing` leaves out a field that is `None`.
    fn get(&self, name: &str) -> Option<&dyn tracing::Value> {
        let slot = self.slots[..self.used].iter().find(|slot| slot.name == name)?;
        Some(match &slot.number {
            Some(number) => number,
            None => &slot.text,
        })
    }
}
