//! Running the guest's CPUs in place of QEMU's round robin (`accel/tcg/tcg-accel-ops-rr.c`).
//!
//! The plugin assumes:
//!
//! 1. Under `-icount` one thread runs all CPUs, and does their queued work with the big lock held. The plugin's work
//!    never returns.
//! 2. `icount_prepare_for_run`, `tcg_cpu_exec` and `icount_process_data` run a CPU for at most its budget. The first
//!    also cuts the budget to the nanoseconds until the next timer.
//! 3. `qemu_process_cpu_events` does not wait for a CPU that is not idle, and withdraws a request to exit.

use std::ffi::c_int;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use super::requests::Requests;
use super::symbols::{self, ClockType, Opaque, give_up, qemu, without_big_lock};
use super::{clock, main_loop, vfio};
use crate::grant::{Interrupt, Picos};

const EXCP_INTERRUPT: c_int = 0x10000;
const EXCP_DEBUG: c_int = 0x10002;
/// `QEMU_TIMER_ATTR_ALL`.
const ALL_TIMERS: c_int = -1;

type Scheduler = Box<dyn FnOnce(Machine) + Send>;

static SCHEDULER: Mutex<Option<Scheduler>> = Mutex::new(None);

/// Has `scheduler` called on the CPUs' thread before the guest's first instruction. It must not return.
pub(crate) fn take_over_cpus(scheduler: Scheduler) -> Result<(), String> {
    *SCHEDULER.lock().unwrap_or_else(PoisonError::into_inner) = Some(scheduler);
    let add_handler = symbols::load()?.qemu_add_vm_change_state_handler;
    // SAFETY: the handler ignores its argument.
    unsafe { add_handler(on_run_state, ptr::null_mut()) };
    main_loop::install()
}

extern "C" fn on_run_state(_: Opaque, is_running: bool, _: c_int) {
    if let Some(scheduler) = SCHEDULER.lock().unwrap_or_else(PoisonError::into_inner).take_if(|_| is_running)
    {
        let scheduler = Box::into_raw(Box::new(scheduler));
        // SAFETY: a machine that runs has a first CPU.
        unsafe { (qemu().async_run_on_cpu)((qemu().qemu_get_cpu)(0), on_cpu_thread, scheduler.cast()) };
    }
}

extern "C" fn on_cpu_thread(_: Opaque, scheduler: Opaque) {
    // SAFETY: `on_run_state` has given up this box.
    let scheduler = unsafe { Box::from_raw(scheduler.cast::<Scheduler>()) };
    // SAFETY: QEMU gives null for a number that no CPU has.
    let cpus = (0..).map(|number| unsafe { (qemu().qemu_get_cpu)(number) });
    let machine = Machine { cpus: cpus.take_while(|cpu| !cpu.is_null()).map(Cpu).collect() };
    machine.serve_host();
    scheduler(machine);
}

/// The guest, as seen from the CPUs' thread while that holds the big lock.
pub(crate) struct Machine {
    pub(crate) cpus: Vec<Cpu>,
}

impl Machine {
    /// Sets the clock to `now`, and gives the time of the guest's next timer.
    pub(crate) fn next_timer(&self, now: Picos) -> Picos {
        clock::set(now);
        // SAFETY: this only reads the lists of timers.
        match unsafe { (qemu().qemu_clock_deadline_ns_all)(ClockType::Virtual, ALL_TIMERS) } {
            ..0 => Picos::MAX,
            nanos => (now / 1_000).saturating_add(nanos as u64).saturating_mul(1_000).max(now),
        }
    }

    /// Tells whether any was due.
    pub(crate) fn run_timers(&self) -> bool {
        // SAFETY: QEMU's own loop does the same on this thread.
        unsafe { (qemu().qemu_clock_run_timers)(ClockType::Virtual) }
    }

    pub(crate) fn interrupt(&self, Interrupt { hfi, vector }: Interrupt) {
        if let Some(device) = vfio::device_of(hfi) {
            // SAFETY: a `VFIOPCIDevice` begins with its `PCIDevice`, whose table has all 256 vectors.
            unsafe { (qemu().msix_notify)((qemu().vfio_pci_from_vfio_device)(device), vector.into()) };
        }
    }

    /// Whether a disk or a share has yet to answer.
    pub(crate) fn has_requests(&self) -> bool {
        Requests::are_pending()
    }

    /// Lets QEMU finish what the guest has asked of the host, and pass on what the host has sent.
    pub(crate) fn serve_host(&self) {
        Requests::let_worker_finish();
        main_loop::take_turn(|| self.cpus.iter().for_each(|cpu| _ = cpu.is_ready()));
    }

    /// Does `work` with CPUs that may be run.
    pub(crate) fn running<T>(&self, work: impl FnOnce(&Running) -> T) -> T {
        without_big_lock(|| work(&Running(())))
    }

    /// Hands the guest to gdb until that lets it go on.
    pub(crate) fn stop_for_debugger(&self, cpu: Cpu) {
        // SAFETY: QEMU's own loop does the same on this thread.
        unsafe { (qemu().cpu_handle_guest_debug)(cpu.0) };
        self.serve_host();
    }
}

/// One of the guest's CPUs.
#[derive(Clone, Copy)]
pub(crate) struct Cpu(Opaque);

// SAFETY: QEMU never frees a CPU that is not unplugged, and `cpu_exit` may be called from any thread.
unsafe impl Send for Cpu {}

/// Why a CPU has stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    /// It has used its budget, has met a `pause`, or was asked to exit.
    Interrupted,
    Breakpoint,
    Halted,
}

impl Cpu {
    /// Does the CPU's queued work, and tells whether it has instructions to run. The big lock must be held.
    pub(crate) fn is_ready(self) -> bool {
        // SAFETY: QEMU's own loop does the same on this thread.
        unsafe {
            !(qemu().cpu_thread_is_idle)(self.0) && {
                (qemu().qemu_process_cpu_events)(self.0);
                !(qemu().cpu_thread_is_idle)(self.0)
            }
        }
    }

    /// Ends the CPU's run after the current instruction.
    pub(crate) fn exit(self) {
        // SAFETY: this only sets flags.
        unsafe { (qemu().cpu_exit)(self.0) };
    }
}

/// The leave to run CPUs, which exists while the big lock is not held.
pub(crate) struct Running(());

impl Running {
    /// Runs `cpu` for at most `budget` instructions, and says how many it has run.
    pub(crate) fn execute(&self, Cpu(cpu): Cpu, budget: u64) -> (Exit, u64) {
        // SAFETY: QEMU's own loop makes these three calls on this thread, without the big lock.
        let (code, executed) = clock::count(|| unsafe {
            clock::hide_timers(|| (qemu().icount_prepare_for_run)(cpu, budget as i64));
            let code = (qemu().tcg_cpu_exec)(cpu);
            (qemu().icount_process_data)(cpu);
            code
        });
        if executed > budget {
            give_up("QEMU has run a CPU beyond its budget of instructions");
        }
        let exit = match code {
            EXCP_INTERRUPT => Exit::Interrupted,
            EXCP_DEBUG => Exit::Breakpoint,
            _ => Exit::Halted,
        };
        (exit, executed)
    }
}
