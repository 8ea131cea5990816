//! Turning a script's values into the driver's, with a message for those that do not fit.

use std::fmt::Display;

use rhai::{Array, Dynamic, INT, Map};

use crate::session::Outcome;

/// A type that an argument or an option can have.
pub(super) trait Argument: Sized {
    /// `None` unless `value` is what [`Self::wanted`] says.
    fn take(value: &Dynamic) -> Option<Self>;

    fn wanted() -> String;
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            fn take(value: &Dynamic) -> Option<Self> {
                value.as_int().ok()?.try_into().ok()
            }

            fn wanted() -> String {
                match Self::BITS {
                    64 => "a whole number from 0 on".into(),
                    _ => format!("a whole number from 0 to {}", Self::MAX),
                }
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, usize);

impl Argument for bool {
    fn take(value: &Dynamic) -> Option<Self> {
        value.as_bool().ok()
    }

    fn wanted() -> String {
        "true or false".into()
    }
}

impl Argument for String {
    fn take(value: &Dynamic) -> Option<Self> {
        value.clone().into_string().ok()
    }

    fn wanted() -> String {
        "a string".into()
    }
}

impl Argument for Dynamic {
    fn take(value: &Dynamic) -> Option<Self> {
        Some(value.clone())
    }

    fn wanted() -> String {
        "any value".into()
    }
}

impl Argument for Array {
    fn take(value: &Dynamic) -> Option<Self> {
        value.clone().into_array().ok()
    }

    fn wanted() -> String {
        "an array".into()
    }
}

impl Argument for Vec<u8> {
    fn take(value: &Dynamic) -> Option<Self> {
        value.clone().into_blob().ok().or_else(|| String::take(value).map(String::into_bytes))
    }

    fn wanted() -> String {
        "a blob or a string".into()
    }
}

impl<T: Argument> Argument for Option<T> {
    fn take(value: &Dynamic) -> Option<Self> {
        T::take(value).map(Some)
    }

    fn wanted() -> String {
        T::wanted()
    }
}

pub(super) fn argument<T: Argument>(name: &str, value: impl Into<Dynamic>) -> Outcome<T> {
    let value = value.into().flatten();
    T::take(&value).ok_or_else(|| format!("{name} cannot be {}; use {}", shown(&value), T::wanted()).into())
}

/// Formats `value` as a script would write it, shortened for a message.
pub(super) fn shown(value: &Dynamic) -> String {
    const LONGEST: usize = 200;
    let text = format!("{value:?}");
    if text.len() <= LONGEST { text } else { format!("{}...", &text[..text.floor_char_boundary(LONGEST)]) }
}

/// Looks `name` up in `known`. The error suggests the nearest name.
pub(super) fn choose<'a, T>(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = (&'a str, T)>,
) -> Outcome<T> {
    let (names, mut meanings): (Vec<_>, Vec<_>) = known.into_iter().unzip();
    match names.iter().position(|&other| other == name) {
        Some(index) => Ok(meanings.swap_remove(index)),
        None => {
            let nearest = hfi1_csr::nearest(name, names).unwrap_or_default();
            Err(format!("there is no {what} {name:?}; did you mean {nearest}?").into())
        }
    }
}

/// A map of options, which are taken out one by one.
pub(super) struct Options {
    given: Map,
    known: Vec<&'static str>,
}

impl Options {
    pub(super) fn new(given: Map) -> Self {
        Self { given, known: Vec::new() }
    }

    /// The value of the option `name`, if the script gave it.
    pub(super) fn take<T: Argument>(&mut self, name: &'static str) -> Outcome<Option<T>> {
        self.known.push(name);
        self.given.remove(name).map(|value| argument(name, value)).transpose()
    }

    /// Overwrites `place` if the script gave the option `name`.
    pub(super) fn set<T: Argument>(&mut self, name: &'static str, place: &mut T) -> Outcome<()> {
        if let Some(value) = self.take(name)? {
            *place = value;
        }
        Ok(())
    }

    /// Fails if the script gave an option that nothing has taken.
    pub(super) fn finish(self) -> Outcome<()> {
        self.given
            .keys()
            .try_for_each(|name| choose("option", name, self.known.iter().map(|&known| (known, ()))))
    }
}

/// Sets each of the fields from the option of the same name.
macro_rules! set_fields {
    ($options:ident => $target:ident: $($field:ident),*) => {
        $($options.set(stringify!($field), &mut $target.$field)?;)*
    };
}

pub(super) use set_fields;

/// Converts to a script's integer with the same bits, so that bit 63 is the sign.
pub(super) fn int(value: impl TryInto<u64>) -> INT {
    value.try_into().unwrap_or(0) as INT
}

/// The names of the flags that are set, in lower case.
pub(super) fn flag_names<T>(flags: impl Iterator<Item = (impl Display, T)>) -> Array {
    flags.map(|(name, _)| name.to_string().to_lowercase().into()).collect()
}

pub(super) fn object<const N: usize>(fields: [(&str, Dynamic); N]) -> Map {
    fields.into_iter().map(|(name, value)| (name.into(), value)).collect()
}
