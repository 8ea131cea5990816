//! The `hfi1-sim` command.

fn main() -> std::process::ExitCode {
    hfi1_sim::main()
}
