//! Names that recur. The file lists them once, and then gives their numbers.

use std::fmt::{self, Display};

use hfi1_wire::{Headers, Opcode};
use strum::{IntoStaticStr, VariantArray};

use super::proto::{Field, Message};
use super::schema::{interned_data, interned_name};

/// What a packet is called.
#[derive(Clone, Copy)]
pub(super) enum Label {
    Management,
    WithoutTransport,
    Opcode(Opcode),
}

impl Label {
    pub(super) fn of(headers: Option<&Headers>) -> Self {
        match headers {
            Some(headers) if headers.is_management() => Self::Management,
            Some(Headers { bth: Some(bth), .. }) => Self::Opcode(bth.opcode()),
            _ => Self::WithoutTransport,
        }
    }

    pub(super) fn number(self) -> u64 {
        match self {
            Self::Management => 1,
            Self::WithoutTransport => 2,
            Self::Opcode(Opcode(code)) => 3 + u64::from(code),
        }
    }
}

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Management => f.write_str("MAD"),
            Self::WithoutTransport => f.write_str("packet"),
            Self::Opcode(opcode) if opcode.extension().is_none() => write!(f, "opcode {opcode}"),
            Self::Opcode(opcode) => opcode.fmt(f),
        }
    }
}

/// What Perfetto lists for a selected event.
#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Argument {
    Packet = 1,
    Bytes,
    Vl,
    Dlid,
    Slid,
    Qp,
    Psn,
    Rhf,
    Header,
    Text,
}

/// Fills an `InternedData` with all of them.
pub(super) fn intern(data: &mut Message) {
    let opcodes = (0..=u8::MAX).map(|code| Label::Opcode(Opcode(code)));
    for label in [Label::Management, Label::WithoutTransport].into_iter().chain(opcodes) {
        entry(data, interned_data::EVENT_NAMES, label.number(), label);
    }
    for &argument in Argument::VARIANTS {
        entry(data, interned_data::DEBUG_ANNOTATION_NAMES, argument as u64, <&str>::from(argument));
    }
}

fn entry(data: &mut Message, list: Field, number: u64, name: impl Display) {
    data.nested(list, |entry| {
        entry.number(interned_name::IID, number);
        entry.text(interned_name::NAME, name);
    });
}
