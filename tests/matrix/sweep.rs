//! Every probe failure and every error bit, to find what the kernel cannot bear.
//!
//! A report of the kernel fails a test unless `docs/driver-bugs.md` lists it.

use std::process::Command;

use hfi1_fault::{Kind, Stage, Words};

use crate::guest::{Counters, Guest, HFI1_SIM, take_turn};

const KERNELS: [&str; 2] = ["6.12", "7.3"];

/// The probe has failed. It should succeed without the fault, and the driver should then unload.
const AFTER_A_FAILURE: &str = "
    test ! -e /sys/class/infiniband/hfi1_0 || echo the probe has succeeded
    hfi1-sim fault clear
    probe 1; await_ports
    rmmod hfi1";

#[test]
fn every_probe_failure_is_survived_or_known() {
    let stages = Stage::words().map(|stage| format!("probe,stage={stage}"));
    // The card leaves the bus: during its reset, while its tables are filled, and when all but the link is up.
    let losses = ["CCE_DC_CTRL", "RCV_QP_MAP_TABLE", "RCV_CTXT_CTRL"]
        .map(|at| format!("all-ones,on-write={at},for=20s"));
    let faults: Vec<_> = stages.chain(losses).collect();
    let mut unknown = Vec::new();
    for (kernel, fault) in KERNELS.iter().flat_map(|kernel| faults.iter().map(move |fault| (kernel, fault))) {
        let (_turn, results) = (take_turn(), tempfile::tempdir().unwrap());
        let job = format!("{}{AFTER_A_FAILURE}", hfi1_smoke::PRELUDE);
        let mut run = Command::new(HFI1_SIM);
        run.args(["run", "--hfis", "1", "--timeout", "60", "--kernel", kernel, "--fault", fault]);
        run.args(fault.ends_with("interrupts").then_some("--root-bus")).arg("--out").arg(results.path());
        let run = run.args(["--", "sh", "-ec", &job]).output().unwrap();
        assert_eq!(Counters::read(results.path()).fired(fault.split(',').next().unwrap()), 1, "{fault}");

        let said = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
        let remarks: Vec<_> =
            said.lines().filter(|line| line.starts_with("hfi1-sim:") || line.contains("probe")).collect();
        println!("{kernel} {fault}: {}\n{remarks:#?}", run.status);
        if !run.status.success() && !is_listed(fault) {
            unknown.push((kernel, fault, results.keep()));
        }
    }
    assert!(unknown.is_empty(), "{unknown:#?}");
}

fn is_listed(fault: &str) -> bool {
    let (_, findings) = include_str!("../../docs/driver-bugs.md").split_once("### Failed probes").unwrap();
    findings.contains(fault)
}

#[test]
fn traffic_outlasts_every_error_bit() {
    for kernel in KERNELS {
        let mut guest = Guest::boot(&format!("--kernel {kernel} --timeout 1500"));
        for kind in Kind::words().filter(|kind| kind.bits() != 0) {
            let mut unlogged = Vec::new();
            for bit in 0..kind.bits() {
                let logged = guest.file("console.log").len();
                let step = guest.sh(&format!(
                    "hfi1-sim fault {kind},bit={bit},hfi=0,after-packets=40; pair ibv_rc_pingpong -c -n 4 -s 32768"
                ));
                assert!(step.counters.fired(kind.name()) == 1 && !step.output.contains("invalid data"));
                if !guest.file("console.log")[logged..].contains(kind.kernel_message().unwrap()) {
                    unlogged.push(bit);
                }
            }
            println!("{kernel}: bits of {kind} that the driver does not log: {unlogged:?}");
        }
        println!("{kernel}: the checker's reports: {:#?}", guest.events("driver_mistake"));
        guest.assert_traffic_flows();
        guest.power_off();
    }
}
