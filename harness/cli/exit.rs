//! How a command fails: its message and its exit code.

use std::fmt::{self, Display};
use std::process::ExitCode;

use hfi1_guest::exit_code::{BAD_INPUT, CHECK_FAILED, TWIN_FAILED};
use hfi1_report::tell;
use hfi1_twin::control;
use hfi1_twin::ranks::Trouble;

/// One message, and the exit code that goes with it.
pub(crate) struct Failure {
    pub(crate) code: u8,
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

impl From<hfi1_twin::Error> for Failure {
    fn from(error: hfi1_twin::Error) -> Self {
        use hfi1_twin::Error::*;
        match error {
            Guest(error) => error.into(),
            Setup(_)
            | Selection(_)
            | Fault(_)
            | OutputRefused(_)
            | RingNeedsTcg(_)
            | ClockNeedsRing
            | ClockNeedsHfi
            | NotAcrossMachines { .. }
            | TooManyRanks(_)
            | RanksDiffer { .. }
            | TooManyHfis(_)
            | TooManyGuests { .. } => Self::input(error),
            OutputLost(_) | Server(_) | NoRing { .. } | SocketFolder(_) | Signals(_) | Crashed => {
                Self::twin(error)
            }
            Strict(_) => Self::check(error),
        }
    }
}

impl From<Trouble> for Failure {
    fn from(trouble: Trouble) -> Self {
        Self::new(trouble.exit_code, trouble.message)
    }
}

impl From<control::Error> for Failure {
    fn from(error: control::Error) -> Self {
        if matches!(error, control::Error::Ambiguous(_)) { Self::input(error) } else { Self::twin(error) }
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
