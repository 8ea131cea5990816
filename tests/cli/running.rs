//! The commands that ask a running twin.

use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

use rustix::process::{Pid, Signal, geteuid, kill_process};

use crate::common::KilledOnDrop;
use crate::{command, hfi1_sim};

/// Starts `serve`, and waits until it answers.
pub(crate) fn start(folder: &Path, arguments: &str) -> KilledOnDrop {
    await_answer(folder, command(folder, arguments).stdout(Stdio::null()).stderr(Stdio::piped()))
}

fn await_answer(folder: &Path, serve: &mut Command) -> KilledOnDrop {
    let twin = KilledOnDrop(serve.spawn().unwrap());
    let answers = || hfi1_sim(folder, &format!("status --twin {}", twin.0.id())).0 == 0;
    assert!((0..600).any(|_| answers() || {
        thread::sleep(Duration::from_millis(50));
        false
    }));
    twin
}

/// Ends it as Ctrl-C would. Gives its exit code and its messages.
pub(crate) fn stop(mut twin: KilledOnDrop) -> (i32, String) {
    kill_process(Pid::from_child(&twin.0), Signal::INT).unwrap();
    let messages = io::read_to_string(twin.0.stderr.take().unwrap()).unwrap();
    (twin.0.wait().unwrap().code().unwrap(), messages)
}

#[test]
fn status_and_regs_find_the_one_twin_and_ask_which_of_several() {
    let folder = tempfile::tempdir().unwrap();
    let ask = |arguments: &str| hfi1_sim(folder.path(), arguments);
    assert!(ask("status").2.contains("no twin of yours is running"));

    let first = start(folder.path(), "serve --socket a --socket b");
    assert!(ask("status").1.contains("hfi1_1: LID 0, the port is Down: no driver"));
    let status: serde_json::Value = serde_json::from_str(&ask("status --json").1).unwrap();
    assert_eq!(status["hfis"][1]["name"], "hfi1_1");
    assert!(
        ask("regs cce_dc_ctrl --hfi 1")
            .1
            .ends_with("\n  hfi1_1 CCE_DC_CTRL at 0xb8 = 0x0000000000000001  reset: true\n")
    );
    for wrong in ["regs cce_dc_ctrl --hfi 2", "regs nonsense", "trace set nonsense"] {
        assert_eq!(ask(wrong).0, 2, "{wrong}");
    }

    let second = start(folder.path(), "serve --socket c");
    let (code, _, message) = ask("status");
    assert!(
        code == 2 && [&first, &second].iter().all(|twin| message.contains(&twin.0.id().to_string())),
        "{message}"
    );
    drop(first);
    assert!(!ask("status").1.contains("hfi1_1"), "the killed twin is forgotten");
    assert_eq!(ask("status").0, 0);
}

#[test]
fn the_traced_events_can_be_changed_while_the_twin_runs() {
    let folder = tempfile::tempdir().unwrap();
    let _twin = start(folder.path(), "serve --socket a --socket b --sm none --out . --trace link");
    let run_and_count = |events: &str| {
        assert_eq!(hfi1_sim(folder.path(), "scenario first-packet --socket a --socket b").0, 0);
        assert_eq!(hfi1_sim(folder.path(), &format!("trace set {events}")).0, 0);
        let trace = fs::read_to_string(folder.path().join("device.trace")).unwrap();
        ["logical Active", "input_ibhdr"].map(|text| trace.matches(text).count())
    };
    assert_eq!(run_and_count("input_ibhdr"), [2, 0]);
    let [links, headers] = run_and_count("");
    assert!(links == 2 && headers > 0, "{links} {headers}");
}

#[test]
fn idle_clients_of_the_control_socket_hold_up_nobody() {
    let folder = tempfile::tempdir().unwrap();
    let twin = start(folder.path(), "serve --socket a");
    let socket = folder.path().join(format!("hfi1-sim-{}/{}", geteuid().as_raw(), twin.0.id()));
    let _idle = [(); 3].map(|()| UnixStream::connect(&socket).unwrap());
    assert_eq!(hfi1_sim(folder.path(), "status").0, 0);
    assert_eq!(fs::metadata(socket).unwrap().mode() & 0o777, 0o600);
}

#[test]
fn a_hangup_ends_a_twin_unless_it_runs_under_nohup() {
    let folder = tempfile::tempdir().unwrap();
    let hang_up = |wrapper: &[&str]| {
        // The tests themselves may run under nohup.
        let mut serve = Command::new("env");
        serve.arg("--default-signal=HUP").args(wrapper);
        serve.args([env!("CARGO_BIN_EXE_hfi1-sim"), "serve", "--socket", "a"]);
        serve.current_dir(&folder).env("XDG_RUNTIME_DIR", folder.path());
        let twin = await_answer(folder.path(), serve.stdout(Stdio::null()).stderr(Stdio::null()));
        kill_process(Pid::from_child(&twin.0), Signal::HUP).unwrap();
        twin
    };
    assert!(hang_up(&[]).0.wait().unwrap().success());

    let _protected = hang_up(&["nohup"]);
    assert!((0..5).all(|_| hfi1_sim(folder.path(), "status").0 == 0));
}

#[test]
fn the_log_shows_vfio_user_messages_and_dma_maps_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let log_of = |option: &str, filter: &str| {
        let log = folder.path().join("log");
        let mut serve = command(folder.path(), &format!("serve --socket a --sm none{option}"));
        serve.env("HFI1_SIM_LOG", filter).stdout(Stdio::null()).stderr(fs::File::create(&log).unwrap());
        let twin = await_answer(folder.path(), &mut serve);
        fs::write(folder.path().join("one.rhai"), "fabric(1);").unwrap();
        assert_eq!(hfi1_sim(folder.path(), "scenario one.rhai --socket a").0, 0);
        drop(twin);
        let log = fs::read_to_string(log).unwrap();
        ["control request", "DMA map", "Read("].map(|text| log.contains(text))
    };
    assert_eq!(log_of("", ""), [false; 3]);
    assert_eq!(log_of(" -v", ""), [true, true, false]);
    assert_eq!(log_of("", "hfi1_vfio_user=trace"), [false, true, true]);
    let refused = command(folder.path(), "timing").env("HFI1_SIM_LOG", "a=loud").output().unwrap();
    assert_eq!(refused.status.code(), Some(2));
}
