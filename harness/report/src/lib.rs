//! What a simulation leaves behind: its trace, its counters and the other result files.
#![forbid(unsafe_code)]

pub mod capture;
mod capture_files;
mod counters;
mod destination;
mod drawing;
mod findings;
mod json;
mod junit;
mod merge;
mod messages;
mod output;
mod results;
mod trace;

pub use drawing::{draw, end_name};
pub use findings::{idle_faults, strict_objection, tell_findings};
pub use hfi1_trace::field_names;
pub use junit::junit_document;
pub use merge::MergedFiles;
pub use messages::tell;
pub use output::{
    JunitPlace, OutFolder, OutputError, OutputFile, OutputKind, Outputs, refuse_link_out_of_shares,
};
pub use results::{Extras, ResultOptions, Results};
pub use trace::line;
