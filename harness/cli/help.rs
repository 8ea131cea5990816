//! Pieces of the commands' help.

/// The end of a command's help.
macro_rules! example {
    ($($arguments:literal),+) => {
        concat!("Example:", $("\n  hfi1-sim ", $arguments),+)
    };
}
pub(crate) use example;
