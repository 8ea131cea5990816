//! Hexadecimal numbers for the events that come with every packet.

use std::fmt::{self, Display, Formatter};

/// Formats `0x` and at least `digits` digits. The standard formatter is slower: it writes each leading zero separately.
pub(crate) fn hex(value: impl Into<u64>, digits: usize) -> impl Display {
    let value: u64 = value.into();
    fmt::from_fn(move |f: &mut Formatter<'_>| {
        let digits = digits.max((u64::BITS - value.leading_zeros()).div_ceil(4) as usize);
        let mut text = *b"0x0000000000000000";
        for (place, digit) in text[2..][..digits].iter_mut().rev().enumerate() {
            *digit = b"0123456789abcdef"[(value >> (4 * place)) as usize & 0xf];
        }
        f.write_str(str::from_utf8(&text[..2 + digits]).map_err(|_| fmt::Error)?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_standard_formatter() {
        for value in (0..64).flat_map(|bit| [1 << bit, (1 << bit) - 1, 0xfedc_ba98_7654_3210_u64 >> bit]) {
            for digits in 1..=16 {
                assert_eq!(hex(value, digits).to_string(), format!("0x{value:0digits$x}"));
            }
        }
    }
}
