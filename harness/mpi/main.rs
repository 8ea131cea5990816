//! `hfi1-sim-mpi`: one run on several machines, with MPI as its launcher and its transport.

mod keeper;
mod transfer;
mod transport;

use std::process::{self, ExitCode};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use clap::Parser;
use hfi1_sim::rank::{Departure, RankCli};
use hfi1_twin::ranks::Post;
use mpi::Threading;
use mpi::topology::Communicator;

use crate::transport::Transport;

/// How long MPI may take over its own end, which waits for all ranks.
const FINALIZE_LIMIT: Duration = Duration::from_secs(20);

fn main() -> ExitCode {
    let cli = RankCli::parse();
    let ended = if keeper::is_kept() { run_rank(cli) } else { keeper::keep() };
    ended.unwrap_or_else(|reason| Departure::broken(reason).exit_code).into()
}

/// This thread calls MPI, and another does the rank's work.
fn run_rank(cli: RankCli) -> Result<u8, Box<dyn std::error::Error>> {
    let interrupted = hfi1_twin::interruption()?;
    keeper::tie_to_keeper()?;
    let (universe, _) =
        mpi::initialize_with_threading(Threading::Funneled).ok_or("MPI has been started twice")?;
    let world = universe.world();
    let (sender, letters) = mpsc::channel();
    let post = Post::open(world.rank() as usize, world.size() as usize, sender, interrupted);

    let (report, departures) = mpsc::channel();
    let own_post = post.clone();
    thread::spawn(move || {
        let work = thread::spawn(move || cli.execute(&own_post));
        let departure = work
            .join()
            .unwrap_or_else(|_| Departure::broken("the rank crashed; please report the message above"));
        // MPI cannot end without all ranks, and may be stuck in a call.
        if departure.is_orderly && report.send(departure.exit_code).is_ok() {
            thread::sleep(FINALIZE_LIMIT);
        }
        process::exit(departure.exit_code.into());
    });
    Ok(Transport::new(&world, letters, post).carry_until(&departures))
}
