//! Every probe failure and every error bit, on both kernels. The manual describes the driver's bugs that this finds.

use std::process::Command;

use hfi1_fault::{Kind, Stage, Words};

use crate::guest::{Counters, Guest, HFI1_SIM, take_turn};

const KERNELS: [&str; 2] = ["6.12", "7.3"];

/// Tells whether the probe has failed, and whether it succeeds without the fault. The driver must then unload.
const PROBE_AGAIN: &str = "
    test ! -e /sys/class/infiniband/hfi1_0 || exit 10
    hfi1-sim fault clear
    probe 1
    test -e /sys/class/infiniband/hfi1_0 || exit 11
    await_ports
    rmmod hfi1";

/// What the kernel makes of a fault during the probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    /// The probe fails, and the next one succeeds.
    Recovers,
    /// The probe succeeds despite the fault.
    GoesUnnoticed,
    /// The next probe fails too.
    StaysBroken,
    /// The kernel takes a page fault.
    Oops,
}

/// Each fault, with the outcome that both kernels have.
fn probe_faults() -> Vec<(String, Outcome)> {
    let stages = Stage::words().map(|stage| {
        let outcome = match stage {
            Stage::SendMemory | Stage::SerdesFirmware => Outcome::StaysBroken,
            Stage::Revision
            | Stage::Interrupts
            | Stage::ControllerMemory
            | Stage::ControllerFirmware
            | Stage::ControllerStart
            | Stage::ControllerCommand => Outcome::Recovers,
        };
        (format!("probe,stage={stage}"), outcome)
    });
    // The card leaves the bus, and a loop of the driver takes all ones for its bound. The first two loops write
    // beyond the BAR, however slow the host is. The third repeats one write until the card is back.
    let losses = [
        ("all-ones,on-write=CCE_DC_CTRL,for=200s", Outcome::Oops),
        ("all-ones,on-write=RCV_QP_MAP_TABLE,for=200s", Outcome::Oops),
        ("all-ones,on-write=RCV_CTXT_CTRL,for=20s", Outcome::GoesUnnoticed),
    ];
    let losses = losses.map(|(fault, outcome)| (fault.to_owned(), outcome));
    stages.chain(losses).collect()
}

/// Any other end than an [`Outcome`], such as a crash of the twin, gives the messages of `run`.
fn probe_with(kernel: &str, fault: &str) -> Result<Outcome, String> {
    let _turn = take_turn();
    let results = tempfile::tempdir().unwrap();
    let job = format!(". {}{PROBE_AGAIN}", hfi1_smoke::PRELUDE_PATH);
    let mut run = Command::new(HFI1_SIM);
    run.args(["run", "--hfis", "1", "--timeout", "180", "--kernel", kernel, "--fault", fault]);
    run.args(fault.ends_with("interrupts").then_some("--root-bus")).arg("--out").arg(results.path());
    let run = run.args(["--", "sh", "-ec", &job]).output().unwrap();
    let messages = String::from_utf8_lossy(&run.stderr).into_owned();
    let fired = Counters::read(results.path()).fired(fault.split(',').next().unwrap());
    assert_eq!(fired, 1, "{fault}: {messages}");
    match run.status.code() {
        Some(0) => Ok(Outcome::Recovers),
        Some(10) => Ok(Outcome::GoesUnnoticed),
        Some(11) => Ok(Outcome::StaysBroken),
        Some(123) if messages.contains("BUG: unable to handle page fault") => Ok(Outcome::Oops),
        _ => Err(messages),
    }
}

#[test]
fn every_probe_failure_has_its_known_outcome() {
    let mut surprises = Vec::new();
    for kernel in KERNELS {
        for (fault, expected) in probe_faults() {
            let outcome = probe_with(kernel, &fault);
            println!("{kernel} {fault}: {outcome:?}");
            if outcome != Ok(expected) {
                surprises.push(format!("{kernel} {fault}: {outcome:?} in place of {expected:?}"));
            }
        }
    }
    assert!(surprises.is_empty(), "{surprises:#?}");
}

/// The banks whose errors the driver is meant to survive under traffic. Those of the link may take it down.
const BANKS: [Kind; 9] = [
    Kind::EngineError,
    Kind::ContextError,
    Kind::SdmaError,
    Kind::PioError,
    Kind::EgressError,
    Kind::ReceiveError,
    Kind::SendError,
    Kind::CceError,
    Kind::MiscError,
];

#[test]
fn traffic_outlasts_every_error_bit() {
    // `sdma_engine_error` takes a mere halt for no error.
    let mut known_unlogged = vec![(Kind::EngineError, 6)];
    // `port_inactive_err` compares a bit's position with two masks, and takes these bits for a link that is down.
    known_unlogged.extend((16..=32).map(|bit| (Kind::EgressError, bit)));
    // The driver masks the two errors of a firmware's signature.
    known_unlogged.extend([(Kind::MiscError, 4), (Kind::MiscError, 5)]);
    for kernel in KERNELS {
        let mut guest = Guest::boot(&format!("--kernel {kernel} --timeout 1500"));
        let mut unlogged = Vec::new();
        for kind in BANKS {
            for bit in 0..kind.bits() {
                let logged = guest.file("console.log").len();
                let step = guest.sh(&format!(
                    "hfi1-sim fault {kind},bit={bit},hfi=0,after-packets=40; pair ibv_rc_pingpong -c -n 4 -s 32768"
                ));
                assert!(step.counters.fired(kind.name()) == 1 && !step.output.contains("invalid data"));
                if !guest.file("console.log")[logged..].contains(kind.kernel_message().unwrap()) {
                    unlogged.push((kind, bit));
                }
            }
        }
        guest.assert_traffic_flows();
        guest.power_off();
        assert_eq!(unlogged, known_unlogged, "{kernel}");
        guest.assert_no_complaints();
    }
}
