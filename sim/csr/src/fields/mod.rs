//! The fields inside registers, least significant first.

macro_rules! register_values {
    ($($name:ident),*) => {$(
        impl crate::Value for $name {
            #[inline]
            fn from_raw(raw: u64) -> Self {
                Self::from_bits(raw)
            }

            #[inline]
            fn raw(self) -> u64 {
                self.into_bits()
            }
        }
    )*};
}

mod control;
mod link;
mod receive;
mod send;

pub use control::*;
pub use link::*;
pub use receive::*;
pub use send::*;
