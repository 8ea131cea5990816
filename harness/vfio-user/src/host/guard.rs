//! Surviving a client that shrinks a file while it is mapped.
//!
//! Touching a page beyond the new end raises `SIGBUS`, and no check beforehand can rule that out. So, as Wayland's
//! servers do, the handler puts blank memory in place of the mapping, and the copy ends there harmlessly.
#![expect(unsafe_code, reason = "there is no safe way to return from a fault")]

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, compiler_fence};

use nix::libc::siginfo_t;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
use vm_memory::MmapRegion;

thread_local! {
    /// The mapping that this thread is touching. The handler takes it when it replaces that.
    static TOUCHED: AtomicPtr<MmapRegion> = const { AtomicPtr::new(ptr::null_mut()) };
}

static EARLIER_HANDLER: OnceLock<Option<SigAction>> = OnceLock::new();

/// Installs the handler of SIGBUS. Call it before the first [`touching`].
pub(super) fn install() {
    let action = SigAction::new(SigHandler::SigAction(on_fault), SaFlags::SA_ONSTACK, SigSet::empty());
    // SAFETY: the handler makes only system calls and atomic accesses.
    EARLIER_HANDLER.get_or_init(|| unsafe { sigaction(Signal::SIGBUS, &action) }.ok());
}

/// Runs `copy`, which touches `region`. Tells whether that is still the file's memory.
#[inline]
pub(super) fn touching(region: &MmapRegion, copy: impl FnOnce()) -> bool {
    TOUCHED.with(|touched| {
        touched.store(ptr::from_ref(region).cast_mut(), Relaxed);
        compiler_fence(SeqCst);
        copy();
        compiler_fence(SeqCst);
        let intact = !touched.load(Relaxed).is_null();
        touched.store(ptr::null_mut(), Relaxed);
        intact
    })
}

extern "C" fn on_fault(_: c_int, info: *mut siginfo_t, _: *mut c_void) {
    let touched = TOUCHED.with(|touched| touched.swap(ptr::null_mut(), Relaxed));
    // SAFETY: the kernel passes a valid `info`, and `touched` is set only while its region is borrowed.
    let (address, region) = unsafe { ((*info).si_addr(), touched.as_ref()) };
    let holds_it = |region: &&MmapRegion| address.addr().wrapping_sub(region.as_ptr().addr()) < region.size();
    let replaced = region.filter(holds_it).is_some_and(|region| {
        let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
        // SAFETY: the range is the region's own, which is only ever reached through volatile accesses.
        unsafe {
            mmap_anonymous(region.as_ptr().cast(), region.size(), ProtFlags::READ | ProtFlags::WRITE, flags)
        }
        .is_ok()
    });
    if !replaced && let Some(Some(earlier)) = EARLIER_HANDLER.get() {
        // SAFETY: it was in place before. The access is tried again and meets it.
        let _ = unsafe { sigaction(Signal::SIGBUS, earlier) };
    }
}
