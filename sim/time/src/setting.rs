//! The rows of a timing profile. One row declares a field, its key in a file, its default and how we know it.

use std::ops::RangeInclusive;

use derive_more::Display;

use crate::{Rate, Span};

/// How a default is known.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub enum Basis {
    /// The vendor, the software or a card states the value.
    #[display("published")]
    Published,
    /// The value was chosen to match measurements.
    #[display("fitted")]
    Fitted,
    /// The value is a plausible guess.
    #[display("assumed")]
    Assumed,
}

/// The unit of a number in a profile. It is the suffix of the key.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub enum Unit {
    /// Nanoseconds.
    #[display("ns")]
    Nanos,
    /// Microseconds.
    #[display("us")]
    Micros,
    /// Milliseconds.
    #[display("ms")]
    Millis,
    /// A frequency, which is kept as its period.
    #[display("mhz")]
    Megahertz,
    /// 10^9 bits a second.
    #[display("gbps")]
    Gigabits,
    /// Whole bytes.
    #[display("bytes")]
    Bytes,
}

/// A type that a number in a profile can stand for.
pub trait Quantity {
    /// The value of `number` `unit`s.
    fn of(number: f64, unit: Unit) -> Self;

    /// This value as a number of `unit`s.
    fn number(&self, unit: Unit) -> f64;
}

impl Quantity for Span {
    fn of(number: f64, unit: Unit) -> Self {
        let picos = match unit {
            Unit::Megahertz => 1e6 / number,
            Unit::Millis => 1e9 * number,
            Unit::Micros => 1e6 * number,
            Unit::Nanos => 1e3 * number,
            Unit::Gigabits | Unit::Bytes => unreachable!("{unit} is not a unit of time"),
        };
        Self::picos(picos.round() as u64)
    }

    fn number(&self, unit: Unit) -> f64 {
        let picos = self.as_picos() as f64;
        if unit == Unit::Megahertz { 1e6 / picos } else { picos / Self::of(1.0, unit).as_picos() as f64 }
    }
}

impl Quantity for Rate {
    fn of(gigabits: f64, _: Unit) -> Self {
        Self::megabits((1e3 * gigabits).round() as u64)
    }

    fn number(&self, _: Unit) -> f64 {
        self.as_megabits() as f64 / 1e3
    }
}

impl Quantity for usize {
    fn of(number: f64, _: Unit) -> Self {
        number as Self
    }

    fn number(&self, _: Unit) -> f64 {
        *self as f64
    }
}

/// One value of a profile.
#[derive(Debug)]
pub struct Setting {
    /// The TOML table that holds the setting.
    pub section: &'static str,
    /// The setting's key in that table, without the unit.
    pub name: &'static str,
    /// The setting's unit.
    pub unit: Unit,
    /// The setting's value unless a file gives another.
    pub default: f64,
    /// The values that the model works with.
    pub range: RangeInclusive<f64>,
    /// How the default is known.
    pub basis: Basis,
    /// A one-line description of the setting.
    pub meaning: &'static str,
}

impl Setting {
    /// The setting's section, name and unit, as profiles and recordings spell them.
    pub fn key(&self) -> String {
        format!("{}.{}_{}", self.section, self.name, self.unit)
    }
}

/// A struct that [`settings!`](crate::settings) has declared.
pub trait Settings {
    /// The struct's settings, in the order of its fields.
    const ROWS: &[Setting];

    /// Builds the struct from the number that `value` gives for each row.
    fn from_rows(value: impl Fn(&Setting) -> f64) -> Self;

    /// The number of each row, in order.
    fn numbers(&self) -> Vec<f64>;
}

/// Declares a struct and its [`Settings`]. The fields under `others` are in no file.
#[macro_export]
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $table:ident {
            $([$section:literal] $(
                #[doc = $meaning:literal]
                $field:ident: $type:ty = $name:literal $default:literal $unit:ident
                    in $least:literal..=$most:literal, $basis:ident;
            )*)*
        }
        $(others { $($(#[$other_attribute:meta])* $other:ident: $other_type:ty = $initial:expr;)* })?
    ) => {
        $(#[$attribute])*
        $visibility struct $table {
            $($(#[doc = $meaning] $visibility $field: $type,)*)*
            $($($(#[$other_attribute])* $visibility $other: $other_type,)*)?
        }

        impl $crate::Settings for $table {
            const ROWS: &[$crate::Setting] = &[$($($crate::Setting {
                section: $section,
                name: $name,
                unit: $crate::Unit::$unit,
                default: $default as f64,
                range: $least as f64..=$most as f64,
                basis: $crate::Basis::$basis,
                meaning: $meaning.trim_ascii(),
            },)*)*];

            fn from_rows(value: impl Fn(&$crate::Setting) -> f64) -> Self {
                let mut numbers = Self::ROWS.iter().map(value);
                Self {
                    $($($field: $crate::Quantity::of(numbers.next().unwrap_or_default(), $crate::Unit::$unit),)*)*
                    $($($other: $initial,)*)?
                }
            }

            fn numbers(&self) -> Vec<f64> {
                vec![$($($crate::Quantity::number(&self.$field, $crate::Unit::$unit),)*)*]
            }
        }

        impl Default for $table {
            fn default() -> Self {
                $crate::Settings::from_rows(|setting| setting.default)
            }
        }
    };
}

/// The keys that only earlier releases have, each with the key that takes its value, if one does.
pub const RETIRED_KEYS: [(&str, Option<&str>); 3] = [
    ("training.polling_ms", None),
    ("training.short_polling_ms", Some("training.link_polling_ms")),
    ("host.long_message_ns", Some("host.latency.long_send_ns")),
];
