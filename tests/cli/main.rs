//! The command line, where it needs no guest.

mod back_end;
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/contents.rs"]
mod contents;
mod faults;
mod manual;
mod outputs;
mod replay;
mod running;
mod set_up;

use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;

/// Runs in `folder`, with an empty cache and no other twin in sight.
fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hfi1-sim"));
    command.current_dir(folder).env("XDG_CACHE_HOME", folder).env("XDG_RUNTIME_DIR", folder);
    command.args(arguments.split(' '));
    command
}

/// Gives the exit code, the output and the messages.
fn hfi1_sim(folder: &Path, arguments: &str) -> (i32, String, String) {
    let output = command(folder, arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn wrong_arguments_give_2_and_a_remedy_before_anything_is_fetched() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("file"), "").unwrap();
    std::fs::write(folder.path().join("a.out"), "\x7fELF").unwrap();
    for (arguments, remedy) in [
        ("run -- ./a.out", "add --share ."),
        ("run -- ./file", "the script is empty"),
        ("run --trace pio,input_ibhrd", "the nearest is input_ibhdr"),
        ("run --script missing.sh", "check the path"),
        ("run --script file", "the script is empty"),
        ("run --script /dev/zero", "exceeds 16 MiB"),
        ("run --script file -- true", "cannot be used with"),
        ("run --timeout 0", "above 0"),
        ("run --timeout nan", "above 0"),
        ("run --hfis 9", "0..=8"),
        ("run --package Not_A_Name", "lower-case"),
        ("run --module-param krcvqs", "KEY=VALUE"),
        ("run --out file/results", "give --out a folder"),
        ("run --fabric cable --hfis 3", "exactly 2 HFIs"),
        ("serve --socket a --socket b --fabric cable --sm builtin", "use --fabric switch"),
        ("run --kernel ../linux", "give a series"),
        ("run --nodes 200 --hfis 2", "256 at most"),
        ("run --nodes 257", "1..=256"),
        ("run --topology fat-tree:2 --hfis 3", "ports for 2"),
        ("run --topology fat-tree:1153", "give 2 to 1152"),
        ("run --topology missing.xml", "one like fat-tree:96"),
        ("run --topology file", "no <Report>"),
        ("run --topology /dev/zero", "exceeds 64 MiB"),
        ("run --topology fat-tree:4 --fabric cable", "a cable has no switches"),
        ("run --topology fat-tree:4 --fault link-down,switch=spine2", "the number of switches is 4"),
        ("run --fault drop,switch=0,port=3", "port 3 of switch 0 has no cable"),
        ("predict latency --pattern shift", "for `predict fabric`"),
        ("predict fabric --size 8", "leave out --size"),
        ("predict fabric --hfis 1", "2 HFIs or more"),
        ("predict fabric --packets 50000000", "fewer --packets"),
        ("run --sm none --extended-lids", "built-in manager"),
        ("run --patch missing.patch", "cannot be read"),
        ("run --patch file", "is empty"),
        ("run --patch /dev/zero", "exceeds 64 MiB"),
        ("run --module .", "has no Kbuild or Makefile"),
        ("build --out modules", "nothing to build"),
        ("run --memory 4", "such as 4G"),
        ("run --numa 2 --cpus 3", "a multiple of 2"),
        ("run --numa 2 --root-bus", "leave out --root-bus or --numa"),
        ("run --coverage --accel kvm", "leave out --accel kvm"),
        ("run --transport ring --accel kvm", "leave out --transport ring or --accel kvm"),
        ("run --clock virtual --accel kvm", "leave out --clock virtual or --accel kvm"),
        ("smoke --clock virtual --transport socket", "the virtual clock needs the ring"),
        ("run --clock virtual --hfis 0", "give --hfis 1 or more"),
        ("run --opa-fm-config file", "add --sm opa-fm"),
        ("run --sm opa-fm --opa-fm-config missing.xml", "cannot read the settings file"),
        ("run --sm opa-fm --hfis 0", "opa-fm needs an HFI"),
        ("serve --sm opa-fm --socket a.sock", "give --sm none"),
        ("run --transport pipe", "socket, ring"),
        ("run --env A-B=1", "write KEY=VALUE"),
        ("smoke --steps verbs,mpi", "some of verbs, psm2"),
        ("smoke --sm none", "need the built-in subnet manager"),
        ("serve --hfis 2", "QEMU-ARGUMENT"),
        ("serve", "--socket"),
        ("serve --socket-path=a --fd=3", "cannot be used with"),
        ("serve --fd=1", "pass a Unix stream socket"),
        ("serve --fd=999", "pass a Unix stream socket"),
        ("run --fault dorp", "the nearest is drop"),
        ("run --fault drop,chance=1", "it takes for, rate"),
        ("run --fault drop,rate=2", "0 to 1"),
        ("run --fault link-down,hfi=2", "the number of HFIs is 2"),
        ("run --record missing/file", "give --record a file"),
        ("fault freeze,for=1s", "it takes hfi"),
        ("replay missing", "check the path"),
        ("replay file", "not a recording"),
        ("replay /dev/zero", "not a recording"),
    ] {
        let (code, output, messages) = hfi1_sim(folder.path(), arguments);
        assert_eq!((code, output.as_str()), (2, ""), "{arguments}: {messages}");
        assert!(messages.contains(remedy), "{arguments}: {messages}");
    }
    assert!(!folder.path().join("hfi1-sim").exists());
}

#[test]
fn a_socket_in_use_is_left_alone_and_so_are_its_servers_results() {
    let folder = tempfile::tempdir().unwrap();
    let _listener = UnixListener::bind(folder.path().join("taken")).unwrap();
    let (code, output, messages) = hfi1_sim(folder.path(), "serve --socket taken --out .");
    assert_eq!((code, output.as_str(), messages.lines().count()), (125, "", 1), "{messages}");
    assert!(messages.contains("taken"), "{messages}");
    assert!(folder.path().join("taken").exists() && !folder.path().join("device.trace").exists());
}

#[test]
fn the_manual_lists_every_event_fault_and_register_as_the_program_does() {
    for (command, page) in [
        ("trace list", include_str!("../../docs/tracing.md")),
        ("fault list", include_str!("../../docs/faults.md")),
        ("regs --table", include_str!("../../docs/registers.md")),
    ] {
        let (code, list, _) = hfi1_sim(&std::env::temp_dir(), command);
        assert!(code == 0 && list.lines().count() > 50 && page.contains(list.trim()), "{list}");
    }
}

#[test]
fn out_gets_a_timeline_and_on_request_a_capture() {
    let folder = tempfile::tempdir().unwrap();
    let size = |name: &str| std::fs::metadata(folder.path().join(name)).map_or(0, |file| file.len());
    assert_eq!(hfi1_sim(folder.path(), "scenario first-packet --out plain").0, 0);
    assert_eq!(hfi1_sim(folder.path(), "scenario first-packet --out full --pcap").0, 0);
    let timeline = std::fs::read(folder.path().join("plain/timeline.pftrace")).unwrap();
    assert!(String::from_utf8_lossy(&timeline).contains("UD_SEND_ONLY"));
    assert_eq!(size("plain/wire.pcapng"), 0);
    assert!(size("full/wire.pcapng") > 300 && size("full/opa16b.lua") > 0);
    assert_eq!(hfi1_sim(folder.path(), "scenario first-packet --pcap").0, 2);
}

#[test]
fn bench_checks_its_traffic_and_gives_every_figure() {
    let (code, output, messages) = hfi1_sim(&std::env::temp_dir(), "bench --json --rounds 1");
    assert_eq!(code, 0, "{messages}");
    let figures: serde_json::Value = serde_json::from_str(&output).unwrap();
    let rates = ["small_packets_per_s", "bulk_gb_per_s", "memcpy_gb_per_s"];
    for key in rates.into_iter().chain(["served_packet_ns", "read_us", "peer_read_us", "ring_read_us"]) {
        assert!(figures[key].as_f64().is_some_and(|figure| figure > 0.0), "{key}: {output}");
    }
}
