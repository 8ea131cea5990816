//! The guest's clock: its TSC, and the clock of all its timers.
//!
//! QEMU's own count of instructions takes at least a nanosecond for each, and adds up those of all CPUs. So the plugin
//! replaces it with the time of whichever CPU is running. It assumes:
//!
//! 1. Under `-icount`, the accelerator's operations (`AccelOpsClass`) hold `icount_get` twice, for the timers and for
//!    the TSC (`tcg_accel_ops_init`). QEMU reads these clocks in no other way.
//! 2. `icount_get_raw` counts the instructions so far, also in the middle of a run.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use super::symbols::{self, ClockType, Notifier, Opaque, give_up, qemu};
use crate::grant::Picos;

/// A bound on the words of `AccelOpsClass`.
const MAX_OPERATIONS: usize = 40;

/// The guest's time when the model's is 0, in nanoseconds.
static ORIGIN: AtomicI64 = AtomicI64::new(0);
static INSTRUCTION: AtomicU64 = AtomicU64::new(0);
/// The time, without the instructions of the current run.
static BASE: AtomicU64 = AtomicU64::new(0);
/// QEMU's count of instructions at the start of the current run. It is negative between runs.
static FIRST_COUNT: AtomicI64 = AtomicI64::new(-1);
static ARE_TIMERS_HIDDEN: AtomicBool = AtomicBool::new(false);

/// Makes the clock the plugin's, as soon as QEMU has its machine.
pub(crate) fn replace_clock(origin_nanos: i64, instruction: Picos) -> Result<(), String> {
    ORIGIN.store(origin_nanos, Relaxed);
    INSTRUCTION.store(instruction, Relaxed);
    let add_notifier = symbols::load()?.qemu_add_machine_init_done_notifier;
    // SAFETY: the notifier is never freed.
    unsafe { add_notifier(Notifier::leak(on_machine_ready)) };
    Ok(())
}

extern "C" fn on_machine_ready(_: *mut Notifier, _: Opaque) {
    let qemu = qemu();
    // SAFETY: QEMU has chosen its accelerator. The search ends at the second entry, and no CPU is running.
    unsafe {
        let words = (0..MAX_OPERATIONS).map(|index| (qemu.cpus_get_accel)().add(index));
        for entry in words.filter(|word| word.read() == qemu.icount_get as usize).take(2) {
            entry.cast::<extern "C" fn() -> i64>().write(guest_nanos);
        }
    }
    set(1_000);
    // SAFETY: these only read the clock.
    let seen = unsafe { [(qemu.qemu_clock_get_ns)(ClockType::Virtual), (qemu.cpus_get_elapsed_ticks)()] };
    if seen != [guest_nanos(); 2] {
        give_up("QEMU's clocks do not follow its accelerator's icount_get");
    }
    set(0);
}

extern "C" fn guest_nanos() -> i64 {
    if ARE_TIMERS_HIDDEN.load(Relaxed) { i64::MIN / 2 } else { ORIGIN.load(Relaxed) + (now() / 1_000) as i64 }
}

/// The model time of the CPU that is running, or else the time that was set.
pub(crate) fn now() -> Picos {
    BASE.load(Relaxed).saturating_add(executed() * INSTRUCTION.load(Relaxed))
}

/// Sets the time between runs.
pub(crate) fn set(time: Picos) {
    BASE.store(time, Relaxed);
}

/// Lets time pass without an instruction.
pub(crate) fn charge(span: Picos) {
    set(BASE.load(Relaxed).saturating_add(span));
}

fn executed() -> u64 {
    match FIRST_COUNT.load(Relaxed) {
        ..0 => 0,
        // SAFETY: QEMU itself calls this wherever it reads the clock.
        first => (unsafe { (qemu().icount_get_raw)() } - first) as u64,
    }
}

/// Counts the instructions of `run` into the time, and returns how many they were.
pub(super) fn count<T>(run: impl FnOnce() -> T) -> (T, u64) {
    // SAFETY: no CPU is running.
    FIRST_COUNT.store(unsafe { (qemu().icount_get_raw)() }, Relaxed);
    let result = run();
    let executed = executed();
    FIRST_COUNT.store(-1, Relaxed);
    charge(executed * INSTRUCTION.load(Relaxed));
    (result, executed)
}

/// Makes every timer seem far away during `work`.
pub(super) fn hide_timers(work: impl FnOnce()) {
    ARE_TIMERS_HIDDEN.store(true, Relaxed);
    work();
    ARE_TIMERS_HIDDEN.store(false, Relaxed);
}
