//! Scripted experiments on the small driver: the language, the scripts that ship, and their reports.

mod backend;
mod explain;
mod junit;
mod language;
mod limits;
mod recorder;
mod run;
mod script;
mod session;
mod settings;
mod shipped;

pub use crate::backend::Attachment;
pub use crate::junit::junit;
pub use crate::limits::Limits;
pub use crate::run::{Report, Verdict, run};
pub use crate::script::{LoadError, Script};
pub use crate::settings::Settings;
