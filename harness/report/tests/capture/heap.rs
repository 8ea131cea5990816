//! FileSink a packet allocates nothing.
#![expect(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::rig::Rig;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the layout is passed on as it came.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: `alloc` got it from there.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[test]
fn steady_traffic_allocates_nothing() {
    let mut rig = Rig::new();
    rig.stream(1000);
    let before = ALLOCATIONS.get();
    rig.stream(5000);
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(rig.trace().arrows().len(), 6000);
}
