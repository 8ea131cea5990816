//! The commands `hfi1-sim` and `hfi1-sim-mpi`. This library serves only their binaries, and may change in any release.

mod args;
mod commands;
mod exit;
mod help;
mod log;
pub mod rank;
mod stdout;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::commands::{
    bench, build, cache, demo, exec, fault, inspect, kernel_config, predict, replay, run, scenario, serve,
    smoke, timing, trace, usage,
};
use crate::exit::Failure;
use crate::help::example;
use crate::stdout::is_read;

/// A digital twin of the Omni-Path HFI 100 network adapter
#[derive(Parser)]
#[command(name = "hfi1-sim", version, after_help = example!("demo", "run -- ibv_devinfo", "smoke --patch 0001-fix.patch --coverage"))]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    log: log::LogArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Boot a guest, send checked RDMA traffic between two HFIs, and show the device's side of it
    #[command(after_help = example!("demo --pcap --out results"))]
    Demo(demo::Args),
    /// Serve HFIs over vfio-user, to your own QEMU, or to ours with your own guest
    #[command(after_help = example!("serve --socket hfi0.sock --socket hfi1.sock --out results", "serve --hfis 2 -- -drive file=disk.qcow2,if=virtio"))]
    Serve(serve::Args),
    /// Run a command, a script or a shell as root in a Debian guest with HFIs
    #[command(after_help = example!("run -- ibv_devinfo", "run --module hfi1.ko --trace error --timeout 300 --script test.sh"))]
    Run(run::Args),
    /// Try verbs, PSM2, IPoIB, NFS, a link bounce and a reload, and give one verdict
    #[command(after_help = example!("smoke --patch 0001-fix.patch --coverage --out results", "smoke --kernel . --steps psm2,reload"))]
    Smoke(smoke::Args),
    /// Run a second command or shell in a guest of `run` or `smoke`
    #[command(after_help = example!("exec", "exec -- dmesg"))]
    Exec(exec::Args),
    /// Inside a guest: serve `exec`
    #[command(hide = true)]
    ExecAgent,
    /// Build the modules of a patch or a folder, with no guest
    #[command(after_help = example!("build --patch 0001-fix.patch --out modules"))]
    Build(build::Args),
    /// Run scripted experiments against the model, with no guest
    #[command(after_help = example!("scenario --all", "scenario first-packet --trace pio,rx"))]
    Scenario(scenario::Args),
    /// Predict a real card's latency or bandwidth, or a whole fabric's, by running the simulation
    #[command(after_help = example!("predict latency --size 8 64K", "predict fabric --topology fat-tree:96 --pattern incast"))]
    Predict(predict::Args),
    /// Measure the twin's own speed and memory, each beside a baseline
    #[command(after_help = example!("bench --json"))]
    Bench(bench::Args),
    /// Print the timing profile
    #[command(after_help = example!("timing > profile.toml"))]
    Timing(timing::Args),
    /// Show what each context and engine of a running twin waits for
    #[command(after_help = example!("status --watch"))]
    Status(inspect::StatusArgs),
    /// Show registers of a running twin, split into their fields
    #[command(after_help = example!("regs 'SendCtxtCtrl[143]' --hfi 0"))]
    Regs(inspect::RegsArgs),
    /// Make a running twin fail, from the host or from the job in its guest
    #[command(after_help = example!("fault link-down,hfi=0,for=2s", "fault list"))]
    Fault(fault::Args),
    /// Run a recording again, with no guest
    #[command(after_help = example!("replay bug.rec --trace '*_ibhdr' --pcap --out results"))]
    Replay(replay::Args),
    /// Work with device-side events
    #[command(subcommand)]
    #[command(after_help = example!("trace list"))]
    Trace(trace::Command),
    /// Inside a guest: move data between two RDMA devices with every verb, and compare every byte
    #[command(after_help = example!("verbs-check hfi1_0 hfi1_1 --transport rc"))]
    VerbsCheck(hfi1_smoke::verbs_check::Args),
    /// Print the options that a kernel of your own needs
    #[command(after_help = example!("kernel-config --debug > hfi1-sim.config"))]
    KernelConfig(kernel_config::Args),
    /// Show or clear what has been fetched for guests
    #[command(after_help = example!("cache", "cache clear"))]
    Cache(cache::Args),
    /// Print a script that completes this command in a shell
    #[command(after_help = example!("completions bash > ~/.local/share/bash-completion/completions/hfi1-sim"))]
    Completions(usage::CompletionsArgs),
    /// Write the manual pages of all commands
    #[command(after_help = example!("man ~/.local/share/man/man1"))]
    Man(usage::ManArgs),
}

/// Runs `hfi1-sim` with the arguments of this process.
pub fn main() -> ExitCode {
    let outcome = match Cli::try_parse() {
        Ok(Cli { command, log }) => log.start().and_then(|()| execute(command)),
        Err(mistake) if mistake.use_stderr() => mistake.exit(),
        Err(help) => is_read(help.print()).map(|_| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(Failure::report)
}

fn execute(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Demo(args) => demo::execute(&args),
        Command::Serve(args) => serve::execute(&args),
        Command::Run(args) => run::execute(&args),
        Command::Smoke(args) => smoke::execute(&args),
        Command::Exec(args) => exec::execute(args),
        Command::ExecAgent => exec::serve_as_agent(),
        Command::Build(args) => build::execute(&args),
        Command::KernelConfig(args) => kernel_config::execute(&args),
        Command::Cache(args) => cache::execute(&args),
        Command::Completions(args) => usage::completions(&args, Cli::command()),
        Command::Man(args) => usage::man(&args, Cli::command()),
        Command::Scenario(args) => scenario::execute(&args),
        Command::Predict(args) => predict::execute(&args),
        Command::Bench(args) => bench::execute(&args),
        Command::Timing(args) => timing::execute(&args),
        Command::Status(args) => inspect::status(&args),
        Command::Regs(args) => inspect::regs(&args),
        Command::Fault(args) => fault::execute(&args),
        Command::Replay(args) => replay::execute(&args),
        Command::Trace(command) => trace::execute(&command),
        Command::VerbsCheck(args) => hfi1_smoke::verbs_check::run(&args, std::io::stdout())
            .map(|()| ExitCode::SUCCESS)
            .map_err(Failure::from),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_examples(command: &clap::Command) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(help.contains(command.get_name()), "{} has no example", command.get_name());
        for example in help.lines().skip(1) {
            let words = shlex::split(example).unwrap().into_iter().take_while(|word| word != ">");
            Cli::try_parse_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
        command.get_subcommands().filter(|command| !command.is_hide_set()).for_each(check_examples);
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        check_examples(&Cli::command());
    }
}
