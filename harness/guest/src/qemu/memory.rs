//! The size of a guest's memory.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::error::{Error, Result};

/// A guest's kernel needs the lower bound to boot and load the driver.
const MEBIBYTES: RangeInclusive<u64> = 256..=1 << 20;

/// An amount of memory, in whole MiB. It is displayed as QEMU takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemorySize(pub(super) u64);

impl Default for MemorySize {
    fn default() -> Self {
        Self(2 << 10)
    }
}

impl MemorySize {
    /// Reads a size as QEMU's `-m` does, for which a bare number is in MiB.
    pub(super) fn of_any_range(text: &str) -> Result<Self> {
        let unit = if text.trim().ends_with(char::is_alphabetic) { "" } else { "M" };
        let bytes = parse_size::Config::new().with_binary().parse_size(format!("{}{unit}", text.trim()));
        bytes.map(|bytes| Self(bytes >> 20)).map_err(|_| Error::MemorySize(text.to_owned()))
    }
}

impl FromStr for MemorySize {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let size = Self::of_any_range(text)?;
        if MEBIBYTES.contains(&size.0) { Ok(size) } else { Err(Error::MemorySize(text.to_owned())) }
    }
}

impl fmt::Display for MemorySize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_multiple_of(1 << 10) { write!(f, "{}G", self.0 >> 10) } else { write!(f, "{}M", self.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_read_in_any_usual_spelling_and_within_bounds() {
        let read = |text: &str| text.parse::<MemorySize>().ok().map(|size| size.to_string());
        for text in ["4G", "4g", "4 GiB", "4GB", "4096M", "4096"] {
            assert_eq!(read(text).as_deref(), Some("4G"), "{text}");
        }
        assert_eq!(read("1.5G").as_deref(), Some("1536M"));
        assert_eq!(["4", "", "-1G", "2T", "4X"].map(read), [const { None }; 5]);
    }
}
