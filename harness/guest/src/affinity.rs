//! Pinning QEMU and the twin to one core while the driver probes.
//!
//! A probe is a chain of register reads, each handed through three threads of which only one can run. On one core a
//! hand-over is a context switch. Between cores it wakes an idle one, which is slow in a virtual machine.

use std::fs;

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// Pins all threads of some processes to one core until it is dropped. Where the host refuses that, they are merely
/// slower.
pub(crate) struct CpuPin {
    processes: Vec<Pid>,
    allowed: CpuSet,
}

impl CpuPin {
    /// Pins to the caller's core: for a thread that has just woken, the scheduler has chosen an idle one if it could.
    pub(crate) fn new(processes: Vec<Pid>) -> Option<Self> {
        let pin = Self { processes, allowed: sched_getaffinity(None).ok()? };
        let mut core = CpuSet::new();
        core.set(sched_getcpu());
        pin.set_affinity(&core);
        Some(pin)
    }

    fn set_affinity(&self, cores: &CpuSet) {
        for thread in self.processes.iter().copied().flat_map(threads_of) {
            // The thread may have ended meanwhile.
            let _ = sched_setaffinity(Some(thread), cores);
        }
    }
}

impl Drop for CpuPin {
    fn drop(&mut self) {
        self.set_affinity(&self.allowed);
        // A second pass gets the threads that were started during the first pass, and inherited the one core.
        self.set_affinity(&self.allowed);
    }
}

fn threads_of(process: Pid) -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir(format!("/proc/{}/task", process.as_raw_pid())).into_iter().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_process_has_one_core_and_then_all_of_its_own_again() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let pid = Pid::from_child(&child);
        let cores = || sched_getaffinity(Some(pid)).unwrap();
        let before = cores();
        let pin = CpuPin::new(vec![pid]);
        assert_eq!(cores().count(), 1);
        drop(pin);
        assert_eq!(cores(), before);
        child.wait().unwrap();
    }
}
