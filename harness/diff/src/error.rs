//! Why two traces could not be compared.

use std::io;
use std::path::PathBuf;

use crate::limits::{MAX_EVENT_NAMES, MAX_LINE_BYTES, MAX_LINES, MAX_OWNERS, MAX_TEXT_BYTES};

/// Something is wrong with the files.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error("cannot read {path:?}: {cause}; name a trace, such as device.trace or guest.trace under --out")]
    Read { path: PathBuf, cause: io::Error },

    #[error(
        "{0:?} is not text; give the output of `trace-cmd report` for a trace.dat, and unpack an archive"
    )]
    Binary(PathBuf),

    #[error("line {line} of {path:?} exceeds {} KiB, so this is no trace; check the path", MAX_LINE_BYTES >> 10)]
    LongLine { path: PathBuf, line: u64 },

    #[error(
        "{0:?} exceeds the limit of {MAX_LINES} lines or {gib} GiB; pick fewer events from both traces, as with grep",
        gib = MAX_TEXT_BYTES >> 30
    )]
    TooLarge(PathBuf),

    #[error(
        "{0:?} exceeds the limit of {MAX_EVENT_NAMES} kinds of event or {MAX_OWNERS} devices; \
         pick fewer events from both traces, as with grep"
    )]
    TooVaried(PathBuf),

    #[error(
        "comparing these traces exceeds this process's limit of {limit_mib} MiB of memory; \
         pick fewer events from both traces, as with grep, or raise the limit with ulimit"
    )]
    OutOfMemory { limit_mib: usize },

    #[error(
        "there is nothing to compare: no line of {0:?} has the form `TIME: EVENT: TEXT`; \
         give `run` the same events in --trace and --ftrace, and a job that causes them"
    )]
    NoEvents(PathBuf),

    #[error("{path:?} is the {whose} trace; name the device's trace first and the guest's after it")]
    WrongSide { path: PathBuf, whose: &'static str },

    #[error(
        "there is nothing to compare, so give `run` the same events in --trace and --ftrace. Left out:{0}"
    )]
    NothingToCompare(String),
}
