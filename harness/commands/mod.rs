//! The commands: their arguments, and the wiring of the crates that do the work.

pub(crate) mod bench;
pub(crate) mod cache;
pub(crate) mod demo;
pub(crate) mod fault;
pub(crate) mod inspect;
pub(crate) mod kernel_config;
pub(crate) mod predict;
pub(crate) mod replay;
pub(crate) mod run;
pub(crate) mod scenario;
pub(crate) mod serve;
pub(crate) mod smoke;
pub(crate) mod timing;
pub(crate) mod trace;
pub(crate) mod usage;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// The signals on which a command cleans up and ends.
pub(crate) const ENDING_SIGNALS: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];
