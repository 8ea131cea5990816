//! The signals on which a command cleans up and ends.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::error::Error;

/// The signals that end a twin.
///
/// SIGHUP is among them unless `nohup` has had it ignored. SIGINT always is, although a script's shell has its
/// background jobs ignore that, because such a script may stop `serve` with it.
pub fn ending_signals() -> Vec<i32> {
    if is_ignored(SIGHUP) { vec![SIGINT, SIGTERM] } else { vec![SIGINT, SIGTERM, SIGHUP] }
}

/// A flag that each of the [`ending_signals`] sets from now on.
pub fn interruption() -> Result<Arc<AtomicBool>, Error> {
    let interrupted = Arc::<AtomicBool>::default();
    for signal in ending_signals() {
        signal_hook::flag::register(signal, Arc::clone(&interrupted)).map_err(Error::Signals)?;
    }
    Ok(interrupted)
}

fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
