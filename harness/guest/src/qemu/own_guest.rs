//! QEMU for a guest of the user's own, such as the image of another distribution.

use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::accelerator::EMULATED_CPU;
use super::machine::{Hardware, USUAL_CPUS};
use super::program::Qemu;
use super::user_arguments::UserArguments;
use crate::debian::Depot;
use crate::error::{Error, IoContext, Result};
use crate::process::{self, Interrupt, POLL_INTERVAL};

/// How long QEMU has to write out its disks once it has been told to end.
const TERMINATION_LIMIT: Duration = Duration::from_secs(30);

/// A QEMU that shares this process's terminal.
pub struct OwnGuest {
    qemu: Qemu,
    interrupt: Interrupt,
}

impl OwnGuest {
    /// Takes the QEMU that is `named`, or else a suitable one on the PATH, or else fetches Debian's.
    pub fn prepare(named: Option<&Path>, mirror: Option<&str>, interrupted: Arc<AtomicBool>) -> Result<Self> {
        let mut depot = Depot::open(mirror, interrupted)?;
        Ok(Self { qemu: Qemu::choose(named, &mut depot)?, interrupt: depot.interrupt })
    }

    /// Runs QEMU to its end. `arguments` are those of `hardware`. An interrupt ends it in good order.
    pub fn run(&self, hardware: &Hardware, arguments: &[String]) -> Result<()> {
        let mut command = self.qemu.command();
        command.args(defaults(&hardware.extra)).args(arguments);
        // Unlike ours, the user's guest writes to its disks, so QEMU must get the chance to flush them.
        let mut qemu = process::spawn_tied(command, Signal::TERM)?;
        let mut interrupted_at = None;
        let status: ExitStatus = loop {
            if let Some(status) = qemu.try_wait().trying_to("wait for QEMU")? {
                break status;
            }
            let signal = match interrupted_at {
                None => self.interrupt.check().is_err().then_some(Signal::TERM),
                Some(time) => (Instant::now() > time + TERMINATION_LIMIT).then_some(Signal::KILL),
            };
            if let Some(signal) = signal {
                interrupted_at = Some(Instant::now());
                kill_process(Pid::from_child(&qemu), signal).trying_to("end QEMU")?;
            }
            thread::sleep(POLL_INTERVAL);
        };
        if status.success() {
            Ok(())
        } else {
            Err(Error::Qemu(format!("{status}; its own message is above")))
        }
    }
}

/// What is added to the user's arguments, each unless those decide the matter.
fn defaults(user: &UserArguments) -> Vec<String> {
    let cpus = USUAL_CPUS.to_string();
    let defaults: [(&[&str], [&str; 2]); 5] = [
        // RHEL 9 and its kin do not start on QEMU's default CPU.
        (&["cpu"], ["-cpu", EMULATED_CPU]),
        (&["smp"], ["-smp", &cpus]),
        // QEMU would otherwise open a VNC port that asks for no password.
        (&["display", "nographic", "vnc", "spice"], ["-display", "none"]),
        (&["serial", "nographic", "monitor", "chardev", "nodefaults", "daemonize"], ["-serial", "mon:stdio"]),
        // QEMU would otherwise let the guest out to the host and its networks.
        (&["nic", "net", "netdev"], ["-nic", "none"]),
    ];
    defaults
        .iter()
        .filter(|(options, _)| !user.has_any(options))
        .flat_map(|(_, words)| words.map(String::from))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guest_gets_no_network_and_no_vnc_unless_the_user_decides() {
        let line =
            |user: &str| defaults(&UserArguments(user.split(' ').map(String::from).collect())).join(" ");
        assert!(line("-drive file=a").ends_with("-smp 2 -display none -serial mon:stdio -nic none"));
        assert_eq!(line("-cpu host --smp 4 -nographic -nic user"), "");
    }
}
