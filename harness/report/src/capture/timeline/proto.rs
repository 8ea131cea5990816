//! The encoding of protocol buffers, straight into the output. Generated code would build a tree for each message.

use std::fmt::Display;
use std::io::Write;

const VARINT: u32 = 0;
const FIXED64: u32 = 1;
const DELIMITED: u32 = 2;

/// The number of a field in its message.
#[derive(Clone, Copy)]
pub(crate) struct Field(pub(super) u32);

/// A message that is being appended to a buffer.
pub(super) struct Message<'a>(pub(super) &'a mut Vec<u8>);

impl Message<'_> {
    #[inline]
    pub(super) fn number(&mut self, field: Field, value: u64) {
        self.key(field, VARINT);
        self.varint(value);
    }

    #[inline]
    pub(super) fn fixed64(&mut self, field: Field, value: u64) {
        self.key(field, FIXED64);
        self.0.extend(value.to_le_bytes());
    }

    pub(super) fn text(&mut self, field: Field, text: impl Display) {
        self.nested(field, |message| drop(write!(message.0, "{text}")));
    }

    #[inline]
    pub(super) fn nested(&mut self, field: Field, fill: impl FnOnce(&mut Self)) {
        self.key(field, DELIMITED);
        let place = self.0.len();
        self.0.push(0);
        fill(self);
        match self.0.len() - place - 1 {
            length @ ..0x80 => self.0[place] = length as u8,
            length => self.widen_length(place, length),
        }
    }

    /// Puts a length of several bytes where there is room for one.
    #[cold]
    fn widen_length(&mut self, place: usize, length: usize) {
        self.0.remove(place);
        self.varint(length as u64);
        let bytes = self.0.len() - place - length;
        self.0[place..].rotate_right(bytes);
    }

    #[inline]
    fn key(&mut self, Field(number): Field, wire_type: u32) {
        self.varint((number << 3 | wire_type).into());
    }

    #[inline]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_take_as_many_bytes_as_they_need() {
        for (length, prefix) in [(0, &[0][..]), (127, &[0x7f]), (128, &[0x80, 1]), (16384, &[0x80, 0x80, 1])]
        {
            let mut out = Vec::new();
            let text = "x".repeat(length);
            Message(&mut out).number(Field(1), 150);
            Message(&mut out).text(Field(2), &text);
            assert_eq!(out, [&[0x08, 0x96, 0x01, 0x12], prefix, text.as_bytes()].concat());
        }
    }
}
