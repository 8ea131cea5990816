//! Model time, in whole picoseconds.

use std::fmt;
use std::ops::{Add, Mul, Sub};
use std::time::Duration;

/// A moment, counted from the start of the simulation. It stops after 213 days.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(u64);

/// A length of model time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(u64);

impl Time {
    /// The start of the simulation.
    pub const ZERO: Self = Self(0);

    /// The time at which the clock stops. Nothing is ever due then.
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// The time since the start.
    pub const fn elapsed(self) -> Span {
        Span(self.0)
    }
}

impl Span {
    /// A span of no time.
    pub const ZERO: Self = Self(0);

    /// A span of `count` picoseconds.
    pub const fn picos(count: u64) -> Self {
        Self(count)
    }

    /// A span of `count` nanoseconds.
    pub const fn nanos(count: u64) -> Self {
        Self(count.saturating_mul(1_000))
    }

    /// A span of `count` microseconds.
    pub const fn micros(count: u64) -> Self {
        Self(count.saturating_mul(1_000_000))
    }

    /// A span of `count` milliseconds.
    pub const fn millis(count: u64) -> Self {
        Self(count.saturating_mul(1_000_000_000))
    }

    /// The span's length in picoseconds.
    pub const fn as_picos(self) -> u64 {
        self.0
    }

    /// How often a clock with this period ticks between two times.
    ///
    /// For the model's own crates. Not part of the stable interface.
    #[doc(hidden)]
    pub fn ticks(self, from: Time, to: Time) -> usize {
        let [before, after] = [from, to].map(|time| time.elapsed().0 / self.0.max(1));
        after.saturating_sub(before) as usize
    }

    pub(crate) const fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self::nanos(duration.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

/// Rounds up, so that sleeping for the result is never too short.
impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Self::from_nanos(span.0.div_ceil(1_000))
    }
}

impl Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

/// The span between two times, or zero if `earlier` is in fact later.
impl Sub for Time {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl Add for Span {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Mul<u64> for Span {
    type Output = Self;

    fn mul(self, times: u64) -> Self {
        Self(self.0.saturating_mul(times))
    }
}

/// Shows a time in seconds, to the nanosecond. A width applies to the whole seconds.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.0 / 1_000;
        let width = f.width().unwrap_or(0);
        write!(f, "{:width$}.{:09}", nanos / 1_000_000_000, nanos % 1_000_000_000)
    }
}

/// The speed of a bus or link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    femtos_per_byte: u64,
}

impl Rate {
    /// A rate of `per_second` megabits a second, and of at least one.
    pub const fn megabits(per_second: u64) -> Self {
        Self { femtos_per_byte: 8_000_000_000 / if per_second == 0 { 1 } else { per_second } }
    }

    pub(crate) const fn as_megabits(self) -> u64 {
        Self::megabits(self.femtos_per_byte).femtos_per_byte
    }

    /// How long `bytes` take at this rate.
    #[inline]
    pub const fn time_for(self, bytes: usize) -> Span {
        Span(self.femtos_per_byte.saturating_mul(bytes as u64) / 1_000)
    }
}
