//! An event's text, split into named fields.

use std::borrow::Cow;

/// The words of a header's text that stand alone, and name no value.
const HEADER_WORDS: [&str; 9] = ["reth", "aeth", "deth", "ieth", "ACK", "NAK", "RNRNAK", "mgmt", "pkt"];

/// The longest mirrored event has about 40. The rest of a text with more is one field.
const MAX_FIELDS: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field<'a> {
    pub(crate) name: &'a str,
    pub(crate) value: Cow<'a, str>,
}

impl<'a> Field<'a> {
    fn new(name: &'a str, value: &'a str) -> Self {
        Self { name, value: value.into() }
    }

    /// The twin prints `?` for what only the kernel knows.
    pub(crate) fn is_unknown(&self) -> bool {
        self.value == "?" || self.value == "0x?"
    }
}

/// The value of the first field of that name.
pub(crate) fn value<'a>(fields: &'a [Field], name: &str) -> Option<&'a str> {
    fields.iter().find(|field| field.name == name).map(|field| &*field.value)
}

/// The value of the field `name`, as a decimal number or a hexadecimal one with `0x`.
pub(crate) fn number(fields: &[Field], name: &str) -> Option<u64> {
    let text = value(fields, name)?;
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok())
}

/// A kernel's format, with `{NAME}` for each value. An empty one leaves all to [`labelled`].
pub(crate) struct Format {
    start: &'static str,
    /// Each field's name, and the text that follows its value.
    fields: Vec<(&'static str, &'static str)>,
}

impl Format {
    pub(crate) fn new(format: &'static str) -> Self {
        let mut pieces = format.split('{');
        let start = pieces.next().unwrap_or_default();
        Self { start, fields: pieces.filter_map(|piece| piece.split_once('}')).collect() }
    }

    /// Splits `text`. Gives the fields, and how many of them are not additions after the format's end.
    pub(crate) fn split<'a>(&self, text: &'a str) -> (Vec<Field<'a>>, usize) {
        let mut fields = Vec::with_capacity(32);
        let rest = self.fill(text, &mut fields).filter(|_| !self.fields.is_empty());
        if rest.is_none() {
            fields.clear();
        }
        let formatted = fields.len();
        labelled(rest.unwrap_or(text), &mut fields);
        let own = if rest.is_some() { formatted } else { fields.len() };
        (fields, own)
    }

    fn fill<'a>(&self, text: &'a str, fields: &mut Vec<Field<'a>>) -> Option<&'a str> {
        self.fields.iter().try_fold(text.strip_prefix(self.start)?, |rest, &(name, after)| {
            let (value, rest) = if after.is_empty() {
                rest.split_once(' ').unwrap_or((rest, ""))
            } else {
                split_at(rest, after)?
            };
            fields.push(Field::new(name, value));
            Some(rest)
        })
    }
}

/// Like `split_once`, which takes longer to prepare its search than these short ones take.
fn split_at<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let first = *separator.as_bytes().first()?;
    let mut starts = text.bytes().enumerate().filter(|&(_, byte)| byte == first);
    starts.find_map(|(at, _)| Some((&text[..at], text[at..].strip_prefix(separator)?)))
}

/// Splits text made of `NAME:VALUE`, `NAME=VALUE` and `NAME VALUE`. Every word ends up in some field.
fn labelled<'a>(text: &'a str, fields: &mut Vec<Field<'a>>) {
    let mut words = text.split_ascii_whitespace();
    while let Some(word) = words.next() {
        if fields.len() >= MAX_FIELDS {
            let rest: Vec<_> = [word].into_iter().chain(words).collect();
            return fields.push(Field { name: "rest", value: rest.join(" ").into() });
        }
        let is_name = word.starts_with(|c: char| c.is_ascii_alphabetic());
        let sign = word.bytes().position(|byte| byte == b':' || byte == b'=');
        fields.push(match sign {
            Some(at) if is_name && at + 1 < word.len() => Field::new(&word[..at], &word[at + 1..]),
            _ if !is_name || HEADER_WORDS.contains(&word) => Field::new("type", word),
            _ => Field::new(word.trim_end_matches([':', '=']), words.next().unwrap_or_default()),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(format: &'static str, text: &str) -> (String, usize) {
        let (fields, own) = Format::new(format).split(text);
        (fields.iter().map(|field| format!("{}={};", field.name, field.value)).collect(), own)
    }

    #[test]
    fn a_format_names_values_and_tells_additions_apart() {
        assert_eq!(split("n {a}@{b}", "n 1@0x2 xid=3"), ("a=1;b=0x2;xid=3;".to_owned(), 2));
        assert_eq!(split("n {a}@{b}", "n 1 xid=3"), ("n=1;xid=3;".to_owned(), 2));
    }

    #[test]
    fn headers_name_their_own_fields() {
        let (fields, own) = split("", "(IB) op:0x11,RC_ACK aeth syn:0x00 ACK tid a0 SlowPath: 1");
        assert_eq!(fields, "type=(IB);op=0x11,RC_ACK;type=aeth;syn=0x00;type=ACK;tid=a0;SlowPath=1;");
        assert_eq!(own, 7);
    }
}
