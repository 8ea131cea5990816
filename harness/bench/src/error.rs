//! Why a benchmark failed.

use std::io;

use hfi1_model::lab;

/// Why there are no figures.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The model refused something.
    #[error("the benchmark's driver failed: {0}")]
    Lab(#[from] lab::Error),
    /// The model delivered something wrong.
    #[error("the benchmark's {0} did not arrive as they were sent; please report this")]
    WrongData(&'static str),
    /// The results of the row with `--out` cannot be written.
    #[error("the benchmark cannot write under TMPDIR: {0}")]
    Output(#[from] hfi1_report::OutputError),
    /// A socket or a file failed.
    #[error("the benchmark cannot use its sockets or read its memory: {0}; check TMPDIR")]
    Io(#[from] io::Error),
}
