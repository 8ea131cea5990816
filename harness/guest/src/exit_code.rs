//! The exit codes that every command shares. A job's own code passes through beside them.

/// Something that was checked is wrong.
pub const CHECK_FAILED: u8 = 1;
/// The arguments or an input file are wrong.
pub const BAD_INPUT: u8 = 2;
/// A guest's kernel reported a bug.
pub const KERNEL_BUG: u8 = 123;
/// The job outlasted its time limit.
pub const TIMED_OUT: u8 = 124;
/// The twin or its set-up failed.
pub const TWIN_FAILED: u8 = 125;
/// A signal ended the run.
pub const INTERRUPTED: u8 = 130;
