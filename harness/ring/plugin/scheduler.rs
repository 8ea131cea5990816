//! Which CPU runs next, and for how long.
//!
//! Each CPU has a time of its own, so that busy ones work side by side as cores do. The one that is furthest behind
//! runs, until it has a lead on the next, a timer is due, or the server's horizon is reached.

use crate::grant::{CpuCosts, Picos};
use crate::lockstep::SharedLockstep;
use crate::qemu::{Cpu, Exit, Machine, clock};

/// Two `pause`s belong to one wait if there are no more instructions between them.
const SPIN_LOOP_INSTRUCTIONS: u64 = 64;
/// Each `pause` is slow to emulate, so one in a long wait lasts for this fraction of the wait so far.
const SPIN_SHARE: u64 = 32;
const MAX_BUDGET: u64 = 1 << 30;

struct Scheduler<'a> {
    machine: &'a Machine,
    lockstep: &'a SharedLockstep,
    costs: CpuCosts,
    /// The time of each CPU.
    times: Vec<Picos>,
    were_ready: Vec<bool>,
    /// No ready CPU is behind this time.
    now: Picos,
    /// The time of the last thing that may have woken a CPU.
    last_cause: Picos,
}

/// Runs the guest for good.
pub(crate) fn run(machine: &Machine, lockstep: &SharedLockstep, costs: CpuCosts) {
    let cpus = machine.cpus.len();
    let (times, were_ready) = (vec![0; cpus], vec![false; cpus]);
    let mut scheduler = Scheduler { machine, lockstep, costs, times, were_ready, now: 0, last_cause: 0 };
    loop {
        scheduler.step();
    }
}

impl Scheduler<'_> {
    fn step(&mut self) {
        let [(first, index), (second, _)] = self.two_furthest_behind();
        let timer = self.machine.next_timer(self.now);
        let (horizon, lead) = {
            let lockstep = self.lockstep.lock();
            (lockstep.horizon, lockstep.lead)
        };
        if first.min(timer) >= horizon {
            if first == Picos::MAX && self.machine.has_requests() {
                self.lockstep.lock().ask_for_host(self.last_cause);
            }
            return self.yield_until(first.min(timer));
        }
        if timer <= first {
            self.advance_to(timer);
            if !self.machine.run_timers() {
                // The timer is one that only the main loop runs.
                self.advance_to(self.now + 1_000);
                self.lockstep.lock().horizon = 0;
            }
            return;
        }
        self.advance_to(first);
        self.times[index] =
            self.run_slice(self.machine.cpus[index], horizon.min(timer).min(second.saturating_add(lead)));
        self.last_cause = self.times[index];
    }

    /// The time and the index of two ready CPUs. For one that is missing the time is never.
    fn two_furthest_behind(&mut self) -> [(Picos, usize); 2] {
        let mut furthest = [(Picos::MAX, 0); 2];
        for (index, cpu) in self.machine.cpus.iter().enumerate() {
            let is_ready = cpu.is_ready();
            let was_ready = std::mem::replace(&mut self.were_ready[index], is_ready);
            if is_ready {
                self.times[index] = self.times[index].max(if was_ready { self.now } else { self.last_cause });
                furthest[1] = furthest[1].min((self.times[index], index));
                furthest.sort_unstable();
            }
        }
        furthest
    }

    fn advance_to(&mut self, time: Picos) {
        self.now = self.now.max(time);
        self.last_cause = self.now;
        clock::set(self.now);
    }

    fn yield_until(&mut self, time: Picos) {
        let grant = self.lockstep.lock().yield_until(time);
        // A CPU that is ahead may have taken the model beyond `time`. The others must not lose that time.
        self.advance_to(grant.start.min(time));
        grant.interrupts.into_iter().for_each(|interrupt| self.machine.interrupt(interrupt));
        if grant.serves_host {
            self.machine.serve_host();
        }
    }

    /// Runs `cpu` from now until `end` or until anything happens to it, and returns its time.
    fn run_slice(&self, cpu: Cpu, end: Picos) -> Picos {
        let CpuCosts { instruction, pause, .. } = self.costs;
        self.lockstep.lock().begin_slice(cpu, end);
        let exit = self.machine.running(|running| {
            let (mut spin_start, mut last_exit) = (self.now, self.now);
            loop {
                let budget = (end - clock::now()).div_ceil(instruction).min(MAX_BUDGET);
                let (exit, executed) = running.execute(cpu, budget);
                if exit == Exit::Interrupted && executed == 0 {
                    // A request to exit stands until the slice ends, so the last exit was no `pause`.
                    clock::set(last_exit);
                    return exit;
                }
                last_exit = clock::now();
                if exit != Exit::Interrupted || last_exit >= end {
                    return exit;
                }
                if executed > SPIN_LOOP_INSTRUCTIONS {
                    spin_start = last_exit;
                }
                clock::charge(pause.max(((last_exit - spin_start) / SPIN_SHARE).min(end - last_exit)));
                if clock::now() >= end {
                    return exit;
                }
            }
        });
        self.lockstep.lock().end_slice();
        if exit == Exit::Breakpoint {
            self.machine.stop_for_debugger(cpu);
        }
        // Even a CPU that gets nowhere must not stop the clock.
        clock::now().max(self.now + 1)
    }
}
