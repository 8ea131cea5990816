//! The process that the launcher starts. It runs the rank as its child, so that a rank which the kernel kills or which
//! crashes still gives the run an exit code of ours.

use std::error::Error;
use std::process::Command;
use std::{env, io, thread};

use rustix::process::{Pid, Signal, getppid, kill_process, set_parent_process_death_signal};
use rustix::thread::{sched_getaffinity, sched_setaffinity};
use signal_hook::iterator::Signals;

/// Marks the child.
const KEPT: &str = "HFI1_SIM_MPI_KEPT";

pub(crate) fn is_kept() -> bool {
    env::var_os(KEPT).is_some()
}

/// Makes the end of the keeper interrupt the rank.
pub(crate) fn tie_to_keeper() -> io::Result<()> {
    Ok(set_parent_process_death_signal(Some(Signal::TERM))?)
}

/// Runs the rank, passes signals on to it, and returns its exit code.
pub(crate) fn keep() -> Result<u8, Box<dyn Error>> {
    use_all_cores();
    let mut signals = Signals::new(hfi1_twin::ending_signals())?;
    let mut rank = Command::new(env::current_exe()?).args(env::args_os().skip(1)).env(KEPT, "1").spawn()?;
    let pid = Pid::from_child(&rank);
    // The signal fails only if the rank has ended.
    thread::spawn(move || signals.forever().for_each(|_| _ = kill_process(pid, Signal::TERM)));
    let status = rank.wait()?;
    let death = || format!("the rank on {} has died ({status})", hfi1_twin::ranks::host_name());
    Ok(status.code().ok_or_else(death)? as u8)
}

/// Open MPI binds a rank to one core or socket by default, and the rank's guests would inherit that. A rank that has its
/// machine to itself takes all the cores that the launcher has there.
fn use_all_cores() {
    if env::var_os("OMPI_COMM_WORLD_LOCAL_SIZE").is_some_and(|ranks| ranks == "1") {
        // A rank that stays bound is only slower.
        let _ = sched_getaffinity(getppid()).and_then(|cores| sched_setaffinity(None, &cores));
    }
}
