//! Lines for the user, on standard error.

use std::fmt::Display;
use std::io::{self, Write};

/// Writes a line to standard error. Unlike `eprintln!` it does not panic if nobody reads.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "hfi1-sim: {message}");
}
