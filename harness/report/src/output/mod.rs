//! The files that commands write, and the rules that keep them from harming any other.
//!
//! An output is first claimed, which changes nothing that was there. That refuses a file which is not an earlier output of
//! the same kind, and one that another process has claimed. Only when the run starts are the earlier outputs replaced.

mod coverage;
mod error;
mod file;
mod folder;
mod kind;
mod set;
mod shares;

use std::fs::{File, TryLockError};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::error::OutputError;
pub(crate) use self::error::Problem;
pub use self::file::OutputFile;
pub use self::folder::OutFolder;
pub use self::kind::OutputKind;
pub use self::set::{JunitPlace, Outputs};
pub use self::shares::refuse_link_out_of_shares;

/// Keeps every other claim away, until `file` is closed.
fn lock(file: &File) -> Result<(), Problem> {
    file.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => Problem::InUse,
        TryLockError::Error(cause) => cause.into(),
    })
}

fn state_of<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
