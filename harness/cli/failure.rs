//! How a command fails, and how it tells its user things.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::process::ExitCode;

const CHECK_FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const TWIN_FAILED: u8 = 125;

/// Writes a line to standard error. Unlike `eprintln!` it does not panic if nobody reads.
pub(crate) fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "hfi1-sim: {message}");
}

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

/// One message, and the exit code that goes with it.
pub(crate) struct Failure {
    code: u8,
    message: String,
}

impl Failure {
    fn new(code: u8, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }

    /// Something that was checked is wrong.
    pub(crate) fn check(message: impl Display) -> Self {
        Self::new(CHECK_FAILED, message)
    }

    /// The arguments or an input file are wrong.
    pub(crate) fn input(message: impl Display) -> Self {
        Self::new(BAD_INPUT, message)
    }

    /// The twin or its set-up failed.
    pub(crate) fn twin(message: impl Display) -> Self {
        Self::new(TWIN_FAILED, message)
    }

    pub(crate) fn report(self) -> ExitCode {
        tell(self.message);
        self.code.into()
    }
}

impl From<hfi1_guest::Error> for Failure {
    fn from(error: hfi1_guest::Error) -> Self {
        Self::new(error.exit_code(), error)
    }
}

impl From<hfi1_smoke::verbs_check::Error> for Failure {
    fn from(error: hfi1_smoke::verbs_check::Error) -> Self {
        if error.report_failure().is_some() { Self::twin(error) } else { Self::check(error) }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
