//! `smoke` on the packages of older Debians' kernels.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::ended::{Ended, read};
use crate::guest::{Counters, PACKAGES, beside_others};

/// Takes hfi1 and a module that nothing loads out of the package, and gives hfi1 another message.
const EDIT_DRIVER: &str = r#"
    dpkg-deb --fsys-tarfile "$0" | tar -x --wildcards --transform 's|.*/||' '*/hfi1.ko' '*/net/dummy.ko'
    # The signature's length stands before its mark of 28 bytes, in the last 4 of a header of 12.
    signature=$(tail -c 32 hfi1.ko | od -An -N 4 -t u4 --endian=big)
    truncate -s -$((signature + 40)) hfi1.ko
    LC_ALL=C sed -i 's/Setting partition keys/Setting a planted text/' hfi1.ko"#;

fn on_host(folder: &Path, script: &str, arguments: &[&str]) {
    let mut shell = Command::new("nice");
    Ended::of(shell.args(["-n", "19", "sh", "-ec", script]).args(arguments).current_dir(folder))
        .assert(0, &[]);
}

fn package(suite: &str, series: &str) -> PathBuf {
    let tests = Path::new(env!("CARGO_TARGET_TMPDIR"));
    on_host(tests, include_str!("jobs/fetch-kernel.sh"), &["fetch-kernel.sh", suite, series, suite]);
    tests.join(suite).join("linux.deb")
}

/// Asserts that all six steps pass, with their results in `folder`.
fn smoke(folder: &Path, package: &Path, options: &[&str]) -> Ended {
    let mut command = beside_others();
    command
        .args(["smoke", "--strict", "--out", ".", "--kernel"])
        .arg(package)
        .args(PACKAGES.split_whitespace());
    let smoke = Ended::of(command.args(options).current_dir(folder)).assert(0, &["\nTested on hfi1-sim "]);
    assert_eq!(smoke.output.lines().filter(|line| line.starts_with("ok ")).count(), 6);
    let junit = read(&folder.join("junit.xml"));
    assert!(junit.contains(r#"tests="7""#) && junit.contains(r#"failures="0""#), "{junit}");
    Counters::read(folder).assert_each_moved(&["mad_packets", "rx_expected", "rx_rsm_steered", "freezes"]);
    smoke
}

#[test]
fn smoke_passes_on_5_10_and_names_only_the_module_that_was_loaded() {
    let (package, folder) = (package("bullseye", "5.10"), tempfile::tempdir().unwrap());
    on_host(folder.path(), EDIT_DRIVER, &[package.to_str().unwrap()]);
    let smoke = smoke(folder.path(), &package, &["--module", "hfi1.ko", "--module", "dummy.ko"]);
    let smoke = smoke.assert(
        0,
        &["a rebuilt hfi1.ko (", "Linux 5.10.", "with no kernel warning.", "module dummy was not loaded"],
    );
    assert!(!smoke.output.contains("dummy"));
    assert!(read(&folder.path().join("console.log")).contains("hfi1_0: Setting a planted text"));
}

#[test]
fn smokes_steps_pass_on_6_1_whose_rdmavt_warns() {
    let (package, folder) = (package("bookworm", "6.1"), tempfile::tempdir().unwrap());
    let warning = r#"single field "&wqe->wr""#;
    smoke(folder.path(), &package, &["--allow-warning", warning])
        .assert(0, &["Linux 6.1.", "the allowed warning"]);
}
