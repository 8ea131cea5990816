//! The system calls of both ends. They are declared by hand, because the plugin is built without any crate.
#![expect(unsafe_code, reason = "these are calls into the C library")]

use std::ffi::{c_int, c_long, c_void};
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use crate::layout::Shared;

// The numbers are those of x86-64, the only host that guests run on.
const SYS_FUTEX: c_long = 202;
const FUTEX_WAIT: c_int = 0;
const FUTEX_WAKE: c_int = 1;
const PROT_READ_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;

unsafe extern "C" {
    fn mmap(
        at: *mut c_void,
        bytes: usize,
        protection: c_int,
        flags: c_int,
        fd: c_int,
        offset: i64,
    ) -> *mut c_void;
    fn munmap(at: *mut c_void, bytes: usize) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
    /// The host's core that this thread is on.
    pub(crate) safe fn sched_getcpu() -> c_int;
}

/// Sleeps while `word` holds `seen`, for at most `limit`. It may return early.
pub(crate) fn futex_wait(word: &AtomicU32, seen: u32, limit: Duration) {
    let timespec = [limit.as_secs() as i64, limit.subsec_nanos().into()];
    // SAFETY: the kernel only reads the word and the timespec, which both outlive the call.
    unsafe { syscall(SYS_FUTEX, word.as_ptr(), FUTEX_WAIT, seen, timespec.as_ptr()) };
}

/// Wakes a thread, of any process, that sleeps on `word`.
pub(crate) fn futex_wake(word: &AtomicU32) {
    // SAFETY: the kernel uses the address only as a key.
    unsafe { syscall(SYS_FUTEX, word.as_ptr(), FUTEX_WAKE, 1) };
}

/// A ring's memory, mapped into this process.
pub(crate) struct Mapping(*mut c_void);

// SAFETY: the memory holds nothing but atomics.
unsafe impl Send for Mapping {}
// SAFETY: likewise.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// `memory` must be sealed at the size of [`Shared`].
    pub(crate) fn new(memory: &File) -> io::Result<Self> {
        // SAFETY: the kernel chooses an address that is not in use.
        let start = unsafe {
            mmap(ptr::null_mut(), size_of::<Shared>(), PROT_READ_WRITE, MAP_SHARED, memory.as_raw_fd(), 0)
        };
        if start.addr() == usize::MAX { Err(io::Error::last_os_error()) } else { Ok(Self(start)) }
    }
}

impl Deref for Mapping {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        // SAFETY: the mapping is aligned and as large as the type, for which any bytes are valid.
        unsafe { &*self.0.cast() }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping's, and no reference to it is left.
        unsafe { munmap(self.0, size_of::<Shared>()) };
    }
}
