//! A command's own output.

use std::fmt::Display;
use std::io::{self, Write};

use crate::exit::Failure;

/// Writes a command's own output. A reader that stops early, as `head` does, is no failure.
pub(crate) fn print(text: impl Display) -> Result<(), Failure> {
    is_read(writeln!(io::stdout(), "{text}")).map(drop)
}

/// Whether anybody still reads standard output, going by the result of a write to it.
pub(crate) fn is_read(written: io::Result<()>) -> Result<bool, Failure> {
    match written {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Failure::twin(format_args!("cannot write to standard output: {error}"))),
    }
}
