//! A guest that hangs: gdb, the time limit, and the stacks.

use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::common::KilledOnDrop;
use crate::ended::{Ended, read};
use crate::guest::{Counters, HFI1_SIM, take_turn};
use crate::kernel_log::assert_quiet_kernel;
use crate::lcov::has_run;

/// The job reads this from its standard input. On the simulator the driver deadlocks when it takes a link down.
const JOB: &[u8] = b"rmmod hfi1\n";

#[test]
fn gdb_stops_in_the_probe_and_holds_the_clock_and_a_timeout_shows_the_stacks_the_status_and_the_coverage() {
    let (_turn, results) = (take_turn(), tempfile::tempdir().unwrap());
    let results = results.path();
    let options = "run --hfis 1 --identity simulator --module-param num_sdma=8 --gdb --coverage --timeout 4 --stdin --out";
    let mut command = Command::new("timeout");
    command.args(["1200", HFI1_SIM]).args(options.split(' ')).arg(results).args(["--", "sh"]);
    let mut run = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().map(KilledOnDrop).unwrap();
    io::copy(&mut &*JOB, &mut run.0.stdin.take().unwrap()).unwrap();
    let mut messages = BufReader::new(run.0.stderr.take().unwrap());
    let attach = (&mut messages).lines().map(Result::unwrap).find(|line| line.ends_with("/gdb")).unwrap();

    // The pause at the second breakpoint is longer than the job's limit.
    let steps = [
        "break init_one",
        "continue",
        "backtrace",
        "list",
        "break remove_one",
        "continue",
        "shell sleep 5",
        "next",
        "delete",
    ];
    let mut gdb = Command::new("sh");
    gdb.args(["-c", &format!("exec timeout 300 {attach} -batch \"$@\""), "sh"])
        .args(steps.iter().flat_map(|step| ["-ex", step]));
    let texts = [
        "init_one (pdev=0x",
        " at drivers/infiniband/hw/hfi1/init.c:",
        " in local_pci_probe (",
        "struct hfi1_devdata *dd;",
        "remove_one (pdev=",
        "detached",
    ];
    Ended::of(&mut gdb).assert(0, &texts);

    let messages = io::read_to_string(messages).unwrap();
    let ended = Ended { code: run.0.wait().unwrap().code().unwrap(), output: String::new(), messages };
    let stack = [
        "Comm: rmmod",
        " acquire_lcb_access+",
        "[hfi1] drivers/infiniband/hw/hfi1/chip.c:",
        "Show Blocked State",
    ];
    let ended =
        ended.assert(124, &stack).assert(124, &["hfi1_0: LID 2, the port is Active", "Link credits: "]);
    assert!(!ended.messages.contains("serial8250"), "{}", ended.messages);
    assert!(has_run(results, "drivers/infiniband/hw/hfi1/chip.c", "hfi1_quiet_serdes"));
    assert!(!has_run(results, "drivers/infiniband/hw/hfi1/init.c", "hfi1_free_devdata"));
    assert!(read(&results.join("console.log")).contains("SDMA num_sdma: 8"));
    Counters::read(results).assert_each_moved(&["mad_packets", "interrupts"]);
    assert_quiet_kernel(results, &[]);
}
