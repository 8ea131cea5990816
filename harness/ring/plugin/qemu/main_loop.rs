//! Keeping QEMU's main loop still while the guest runs, so that nothing of the host reaches the guest at a time of the
//! host's choosing.
//!
//! The plugin assumes that each round of `main_loop_wait` calls its notifiers with the big lock held, before and after
//! the poll, and passes them a `MainLoopPoll` (`include/qemu/main-loop.h`).

use std::ffi::{c_int, c_uint};
use std::slice;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::requests::Requests;
use super::symbols::{ClockType, Notifier, Opaque, qemu, without_big_lock};

const MAIN_LOOP_POLL_FILL: c_int = 0;
/// So many rounds without a ready descriptor end a turn. The first may still have run a bottom half.
const QUIET_ROUNDS: u32 = 2;
/// So many rounds end a turn although the host keeps sending.
const MAX_ROUNDS: u32 = 256;
/// How often the CPUs' thread looks whether the main loop wants anything of it, as it does to stop the guest.
const LOOK_INTERVAL: Duration = Duration::from_millis(2);

#[repr(C)]
struct MainLoopPoll {
    state: c_int,
    timeout_ms: u32,
    descriptors: *const GArray,
}

#[repr(C)]
struct GArray {
    start: *const GPollFd,
    length: c_uint,
}

#[repr(C)]
struct GPollFd {
    _descriptor: c_int,
    _events: u16,
    ready: u16,
}

/// The main loop's turn, while it has one.
#[derive(Default)]
struct Turn {
    rounds: u32,
    quiet_rounds: u32,
}

static TURN: Mutex<Option<Turn>> = Mutex::new(Some(Turn { rounds: 0, quiet_rounds: 0 }));
static TURN_CHANGED: Condvar = Condvar::new();

fn turn() -> MutexGuard<'static, Option<Turn>> {
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn install() -> Result<(), String> {
    Requests::check_symbols()?;
    // SAFETY: the notifier is never freed.
    unsafe { (qemu().main_loop_poll_add_notifier)(Notifier::leak(on_poll)) };
    Ok(())
}

/// Lets the main loop run until it has nothing to do, and the guest is not stopped. Calls `look` now and then.
pub(super) fn take_turn(look: impl Fn()) {
    // A timer of the wall would cut a CPU's budget short.
    // SAFETY: the big lock is held, and this is not a callback of such a timer.
    let enable_wall_timers = |is_on| unsafe { (qemu().qemu_clock_enable)(ClockType::Realtime, is_on) };
    enable_wall_timers(true);
    *turn() = Some(Turn::default());
    let goes_on = || {
        TURN_CHANGED.notify_all();
        let waited = TURN_CHANGED.wait_timeout_while(turn(), LOOK_INTERVAL, |turn| turn.is_some());
        waited.unwrap_or_else(PoisonError::into_inner).0.is_some()
    };
    while without_big_lock(goes_on) {
        look();
    }
    enable_wall_timers(false);
}

extern "C" fn on_poll(_: *mut Notifier, poll: Opaque) {
    // SAFETY: this is what QEMU passes, and nothing else uses it during the call.
    let poll = unsafe { &mut *poll.cast::<MainLoopPoll>() };
    if poll.state != MAIN_LOOP_POLL_FILL {
        // SAFETY: the array holds the descriptors that have just been polled, among them QEMU's own for wake-ups.
        let descriptors =
            unsafe { slice::from_raw_parts((*poll.descriptors).start, (*poll.descriptors).length as usize) };
        let is_quiet = descriptors.iter().all(|descriptor| descriptor.ready == 0);
        if let Some(turn) = &mut *turn() {
            turn.rounds += 1;
            turn.quiet_rounds = if is_quiet { turn.quiet_rounds + 1 } else { 0 };
        }
        return;
    }
    // SAFETY: this only reads a variable.
    if !unsafe { (qemu().runstate_is_running)() } || Requests::are_pending() {
        *turn() = Some(Turn::default());
        return;
    }
    poll.timeout_ms = 0;
    if turn().as_ref().is_some_and(|turn| turn.quiet_rounds >= QUIET_ROUNDS || turn.rounds >= MAX_ROUNDS) {
        *turn() = None;
        without_big_lock(|| {
            TURN_CHANGED.notify_all();
            drop(TURN_CHANGED.wait_while(turn(), |turn| turn.is_none()));
        });
    }
}
