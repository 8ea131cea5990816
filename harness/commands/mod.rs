//! The commands: their arguments, and the wiring of the crates that do the work.

pub(crate) mod demo;
pub(crate) mod run;
pub(crate) mod serve;
pub(crate) mod trace;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// The signals on which a command cleans up and ends.
const ENDING_SIGNALS: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];
