//! The length of a message.

use std::fmt;
use std::str::FromStr;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The bytes of a message, no more than a prediction can simulate in a second or so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(usize);

/// The text or number is not a valid [`Size`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("give whole bytes from 0 to {}, such as 512, 8K or 4M", Size::LARGEST)]
pub struct SizeError;

impl Size {
    /// The largest message. A window of 64 of them moves 1 GiB through the model.
    const LARGEST: Self = Self(16 * MIB);

    /// A size of `bytes`, unless that exceeds the largest.
    pub fn new(bytes: usize) -> Result<Self, SizeError> {
        if bytes <= Self::LARGEST.0 { Ok(Self(bytes)) } else { Err(SizeError) }
    }

    /// The powers of two up to 4 MiB, as the OSU benchmarks use them.
    pub fn usual() -> impl Iterator<Item = Self> {
        (0..=(4 * MIB).ilog2()).map(|power| Self(1 << power))
    }

    /// The size in bytes.
    pub fn bytes(self) -> usize {
        self.0
    }
}

impl FromStr for Size {
    type Err = SizeError;

    fn from_str(text: &str) -> Result<Self, SizeError> {
        let digits = text.trim_end_matches(char::is_alphabetic);
        let unit = match text[digits.len()..].to_lowercase().as_str() {
            "" | "b" => 1,
            "k" | "kib" => KIB,
            "m" | "mib" => MIB,
            _ => return Err(SizeError),
        };
        Self::new(digits.trim().parse::<usize>().map_err(|_| SizeError)?.saturating_mul(unit))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            bytes @ 1.. if bytes.is_multiple_of(MIB) => write!(f, "{}M", bytes / MIB),
            bytes @ 1.. if bytes.is_multiple_of(KIB) => write!(f, "{}K", bytes / KIB),
            bytes => write!(f, "{bytes}"),
        }
    }
}
