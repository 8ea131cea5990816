//! From a patch to evidence: building, coverage, `file:line`, and reloading in a guest that stays up.

use std::path::Path;
use std::process::Command;

use crate::building::{FIX, take_workbench};
use crate::ended::Ended;
use crate::guest::{Counters, Guest, HFI1_SIM, PACKAGES, take_turn};
use crate::kernel_log::assert_quiet_kernel;
use crate::lcov::{assert_covered_if_printed, has_run, lines_with};

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guest");
const INIT_C: &str = "drivers/infiniband/hw/hfi1/init.c";
/// Takes the first HFI from the driver, and lists the names of the other's counters.
const USE_NAMES_AFTER_UNBIND: &str =
    "basename $(realpath /sys/class/infiniband/hfi1_0/device) > /sys/bus/pci/drivers/hfi1/unbind
    rdma statistic show";

fn hfi1_sim(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(HFI1_SIM);
    command.args(arguments).current_dir(folder);
    command
}

#[test]
fn a_patch_is_built_tested_covered_and_seen_to_fix_its_bug() {
    let _workbench = take_workbench();
    the_fix_is_reloaded_into_a_running_guest_where_the_stock_driver_then_oopses();
    smoke_compiles_one_file_and_lists_the_changed_lines_that_did_not_run();
    the_coverage_of_a_folder_spans_reloads_guests_and_a_crash();
    a_lone_cpu_that_spins_with_interrupts_off_shows_its_stack();
}

fn the_fix_is_reloaded_into_a_running_guest_where_the_stock_driver_then_oopses() {
    let modules = tempfile::tempdir().unwrap();
    let share = modules.path().to_str().unwrap();
    let build = || {
        Ended::of(&mut hfi1_sim(modules.path(), &["build", "--patch", FIX, "--out", "."]))
            .assert(0, &["hfi1.ko"])
    };
    let mut guest = Guest::boot(&format!(
        "--append slub_debug=FZP --numa 2 --memory 4G --env MINE=$x --qemu-arg=-smbios --qemu-arg type=1,serial=mine --share {share}"
    ));
    let machine =
        "echo $MINE; cat /sys/class/dmi/id/product_serial /sys/class/infiniband/hfi1_?/device/numa_node
        awk '/^MemTotal/ { print int($2 / 1000000) }' /proc/meminfo";
    guest.sh(machine).assert_printed(&["$x\nmine\n0\n1\n4\n"]);

    let twin = guest.run.id().to_string();
    let exec = |script: &str| {
        let script = format!(". {}; {script}", hfi1_smoke::PRELUDE_PATH);
        hfi1_sim(modules.path(), &["exec", "--twin", &twin, "--", "sh", "-ec", &script])
    };
    let echoed = Ended::of(exec("echo $MINE >&2; cat; exit 3").stdin(std::fs::File::open(FIX).unwrap()))
        .assert(3, &[]);
    assert_eq!((echoed.messages, echoed.output), ("$x\n".to_owned(), crate::ended::read(FIX.as_ref())));
    build();
    let before = guest.counters().each("rx_packets");
    let reload = format!(
        "rmmod hfi1; insmod hfi1.ko; await_ports; pair ibv_rc_pingpong -n 5; {USE_NAMES_AFTER_UNBIND}"
    );
    Ended::of(&mut exec(&reload)).assert(0, &["link hfi1_1/1 ", " TxPkt "]);
    assert!(guest.counters().each("rx_packets").iter().zip(before).all(|(after, before)| *after > before));
    assert!(!guest.file("console.log").contains("Call Trace"));

    guest.send(&format!("reload; {USE_NAMES_AFTER_UNBIND}; exit 0"));
    assert_eq!(guest.exit_code(), 123);
    let messages = guest.messages();
    for text in [
        "RIP: 0010:strlen+",
        " lib/string.c:",
        " nla_put_string include/net/netlink.h:",
        "[ib_core] drivers/infiniband/core/nldev.c:",
    ] {
        assert!(messages.contains(text), "{text:?} is not in:\n{messages}");
    }
}

fn smoke_compiles_one_file_and_lists_the_changed_lines_that_did_not_run() {
    let (_turn, results) = (take_turn(), tempfile::TempDir::with_prefix("results, é").unwrap());
    let results = results.path();
    let planted = format!("{TESTS}/jobs/planted.patch");
    let mut smoke =
        hfi1_sim(results, &["smoke", "--patch", FIX, "--patch", &planted, "--coverage", "--out", "."]);
    smoke.args(["--steps", "psm2", "--record", "smoke.rec", "--seed", "7"]).args(PACKAGES.split_whitespace());
    let smoke = Ended::of(&mut smoke).assert(0, &["a rebuilt hfi1.ko"]);
    let compiled: Vec<_> =
        smoke.messages.lines().filter_map(|line| line.strip_prefix("Compiling ")).collect();
    assert_eq!(compiled, [INIT_C]);

    let planted = lines_with(results, INIT_C, "planted line");
    let [silent] = assert_covered_if_printed(results, INIT_C, &planted, &["console.log"])[..] else {
        panic!()
    };
    // Nothing has unloaded the driver, so the fix's own lines have not run either.
    let [call] = lines_with(results, INIT_C, "hfi1_free_cntr_descs")[..] else { panic!() };
    let missed: Vec<_> = smoke.output.lines().filter_map(|line| line.strip_suffix(": did not run")).collect();
    assert_eq!(missed[..2], [call, silent].map(|line| format!("{INIT_C}:{line}")), "{}", smoke.output);
    assert!(missed[2..].iter().all(|place| place.contains("/verbs.c:")), "{}", smoke.output);
    assert!(smoke.output.contains("\n--steps reload should reach 2 of the 4 lines "), "{}", smoke.output);
    let ending =
        format!(": PSM2 passed with no kernel warning; 5 of {} changed lines ran.\n", 5 + missed.len());
    assert!(smoke.output.ends_with(&ending), "{}", smoke.output);
    assert!(has_run(results, "drivers/infiniband/hw/hfi1/user_sdma.c", "hfi1_user_sdma_process_request"));
    assert!(!has_run(results, "drivers/infiniband/hw/hfi1/uc.c", "hfi1_uc_rcv"));
    assert!(has_run(results, "drivers/infiniband/sw/rdmavt/vt.c", "rvt_register_device"));
    Counters::read(results).assert_each_moved(&["rx_expected"]);
    assert_quiet_kernel(results, &[]);

    let mut genhtml = Command::new("genhtml");
    Ended::of(
        genhtml
            .args(["../coverage.info", "--no-prefix", "-o", "../html"])
            .current_dir(results.join("coverage-src")),
    )
    .assert(0, &["hfi1/init.c"]);
    Ended::of(Command::new("grep").args(["-r", "planted line"]).arg(results.join("html")))
        .assert(0, &["init.c.gcov.html"]);
}

fn the_coverage_of_a_folder_spans_reloads_guests_and_a_crash() {
    const FILE: &str = "planted/planted.c";
    let (_turn, results) = (take_turn(), tempfile::tempdir().unwrap());
    let results = results.path();
    // Other modules get the addresses in between.
    let job =
        "rmmod planted; modprobe dummy; rmmod dummy; modprobe planted path=1; rmmod planted; modprobe veth
        on n1 'rmmod planted; modprobe planted path=2'; modprobe planted path=3";
    let mut run = hfi1_sim(results, &["run", "--nodes", "2", "--coverage", "--out", ".", "--timeout", "120"]);
    run.args(["--module", &format!("{TESTS}/planted")]).args(PACKAGES.split_whitespace());
    let run = Ended::of(run.args(["--", "sh", "-ec", job]));

    let place = |text| format!("{FILE}:{}", lines_with(results, FILE, text)[0]);
    run.assert(
        123,
        &[&format!("store {} [inline]", place("The fault.")), &format!("[planted] {}", place("The call."))],
    );
    let planted = lines_with(results, FILE, "\tPLANT();");
    assert_eq!(
        assert_covered_if_printed(results, FILE, &planted, &["console.log", "console.n1.log"]).len(),
        3
    );
    Counters::read(results).assert_each_moved(&["mad_packets"]);
}

fn a_lone_cpu_that_spins_with_interrupts_off_shows_its_stack() {
    let (_turn, results) = (take_turn(), tempfile::tempdir().unwrap());
    let mut run =
        hfi1_sim(results.path(), &["run", "--cpus", "1", "--hfis", "1", "--timeout", "4", "--out", "."]);
    run.args([
        "--module",
        &format!("{TESTS}/planted"),
        "--",
        "sh",
        "-c",
        "echo $(nproc) CPU; rmmod planted; modprobe planted path=4",
    ]);
    Ended::of(&mut run).assert(124, &["1 CPU\n", "RIP: 0010:spin+", "[planted] planted/planted.c:"]);
    Counters::read(results.path()).assert_each_moved(&["mad_packets"]);
}
