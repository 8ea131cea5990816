//! The `hfi1-sim` command.

mod commands;
mod commentary;
mod experiment_args;
mod failure;
mod machine;
mod model_args;
mod requests;
mod result_args;
mod timing_args;
mod twin;
mod verdict;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::{bench, demo, fault, inspect, predict, replay, run, scenario, serve, timing, trace};
use crate::failure::Failure;

/// A digital twin of the Omni-Path HFI 100 network adapter
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Boot a guest, send checked RDMA traffic between two HFIs, and show the device's side of it
    Demo(demo::Args),
    /// Serve HFIs over vfio-user, and print the arguments that attach your own QEMU
    Serve(serve::Args),
    /// Run a command, a script or a shell as root in a Debian guest with HFIs
    Run(run::Args),
    /// Run scripted experiments against the model, with no guest
    Scenario(scenario::Args),
    /// Predict a real card's latency or bandwidth by running the simulation
    Predict(predict::Args),
    /// Measure the twin's own speed and memory, each beside a baseline
    Bench(bench::Args),
    /// Print the timing profile
    Timing(timing::Args),
    /// Show what each context and engine of a running twin waits for
    Status(inspect::StatusArgs),
    /// Show registers of a running twin, split into their fields
    Regs(inspect::RegsArgs),
    /// Make a running twin fail, from the host or from the job in its guest
    Fault(fault::Args),
    /// Run a recording again, with no guest
    Replay(replay::Args),
    /// Work with device-side events
    #[command(subcommand)]
    Trace(trace::Command),
    /// Inside a guest: move data between two RDMA devices with every verb, and compare every byte
    VerbsCheck(hfi1_verbs_check::Args),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Demo(args) => demo::execute(&args),
        Command::Serve(args) => serve::execute(&args),
        Command::Run(args) => run::execute(&args),
        Command::Scenario(args) => scenario::execute(&args),
        Command::Predict(args) => predict::execute(&args),
        Command::Bench(args) => bench::execute(&args),
        Command::Timing(args) => timing::execute(&args),
        Command::Status(args) => inspect::status(&args),
        Command::Regs(args) => inspect::regs(&args),
        Command::Fault(args) => fault::execute(&args),
        Command::Replay(args) => replay::execute(&args),
        Command::Trace(command) => trace::execute(&command),
        Command::VerbsCheck(args) => {
            hfi1_verbs_check::run(&args, std::io::stdout()).map(|()| ExitCode::SUCCESS).map_err(Failure::from)
        }
    };
    outcome.unwrap_or_else(|failure| failure.report())
}
