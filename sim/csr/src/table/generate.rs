//! The macro that turns the register table into types and constants.

/// The first of its arguments: a row's own choice if it made one, else the default after it.
macro_rules! first {
    (type $chosen:ty $(, $default:ty)?) => {
        $chosen
    };
    ($chosen:expr $(, $default:expr)?) => {
        $chosen
    };
}

/// A row reads `OFFSET NAME[instances; stride]: Fields = reset, access, "summary";`.
/// Without the optional parts it is one register of plain bits that resets to 0, and arrays are packed.
macro_rules! registers {
    ($($block:ident {$(
        $offset:literal $name:ident $([$instance:ty $(; $stride:literal)?])? $(: $value:ty)? $(= $reset:expr)?,
        $access:expr, $summary:literal;
    )*})*) => {
        /// The key of a row of the register table.
        #[expect(non_camel_case_types, reason = "the driver's names, so that they can be searched for")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum RegisterId {
            $($(#[doc = $summary] $name,)*)*
        }

        /// A register together with the instance that an access named.
        #[expect(non_camel_case_types, reason = "the driver's names, so that they can be searched for")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Csr {
            $($(#[doc = $summary] $name(first!(type $($instance,)? ())),)*)*
        }

        impl Csr {
            #[inline]
            pub(crate) fn new(id: RegisterId, index: usize) -> Self {
                match id {
                    $($(RegisterId::$name => Self::$name(Instance::wrapping(index)),)*)*
                }
            }
        }

        /// A typed handle for each register, to use with a [`RegisterFile`](crate::RegisterFile).
        pub mod reg {
            use super::*;
            $($(
                #[doc = $summary]
                pub const $name: Register<first!(type $($instance,)? ()), first!(type $($value,)? u64)> =
                    Register::new(RegisterId::$name);
            )*)*
        }

        pub(crate) const TABLE: &[RegisterInfo] = &[$($(
            RegisterInfo {
                id: RegisterId::$name,
                name: stringify!($name),
                summary: $summary,
                block: Block::$block,
                offset: $offset,
                count: <first!(type $($instance,)? ()) as Instance>::COUNT,
                adjacent: <first!(type $($instance,)? ()) as Instance>::ADJACENT,
                stride: first!($($($stride,)?)? 8),
                reset: first!($($reset,)? 0),
                access: $access,
                describe: |raw| format!("{:?}", <first!(type $($value,)? u64) as Value>::from_raw(raw)),
            },
        )*)*];
    };
}

pub(super) use {first, registers};
