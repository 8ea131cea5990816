//! Scenarios against `hfi1-sim serve`.

use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixListener;
use std::process::Stdio;

use crate::Folder;
use crate::common::KilledOnDrop;

fn serve(folder: &Folder, arguments: &str) -> KilledOnDrop {
    let mut command = folder.command(&format!("serve --sm none {arguments}"));
    let mut server = KilledOnDrop(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    // The server prints QEMU's arguments once it listens.
    BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    server
}

#[test]
fn all_pass_but_those_that_need_the_model() {
    let folder = Folder::new();
    let _server = serve(&folder, "--socket a b c");
    let output = folder.scenario("--all --socket a --socket b --socket c --time-limit 120").passed();
    assert!(output.ends_with(" passed, 0 failed, 13 skipped\n"), "{output}");
}

#[test]
fn what_the_back_end_lacks_skips_a_script() {
    let folder = Folder::new();
    let _server = serve(&folder, "--fabric cable --socket a b");
    let skipped = |script| folder.script(script, "--socket a --socket b").passed();
    assert_eq!(skipped("fabric(3);"), "skip  test: it needs 3 HFIs and has 2\n");
    assert!(skipped("cable()[0].counter(\"rx_packets\");").contains("needs the model in process"));
}

#[test]
fn configuration_space_is_reached_through_a_socket() {
    let folder = Folder::new();
    let _server = serve(&folder, "--socket a b");
    let output = folder.script(crate::language::CONFIG_SPACE, "--socket a --socket b").passed();
    assert!(output.contains("assertions: 4"), "{output}");
}

#[test]
fn a_device_that_cannot_be_reached_gives_125() {
    let folder = Folder::new();
    folder.scenario("--all --socket missing --socket b").failed(125, &["missing", "hfi1-sim serve"]);
    folder.scenario("--all --vfio missing --vfio b").failed(125, &["missing", "lspci"]);
}

#[test]
fn a_server_that_never_answers_meets_the_time_limit() {
    let folder = Folder::new();
    let _listener = UnixListener::bind(folder.path("mute")).unwrap();
    folder.script("fabric(1);", "--socket mute --time-limit 1").failed(1, &["--time-limit"]);
}
