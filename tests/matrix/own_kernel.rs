//! `--kernel` with a package, and `--module`. Debian's own kernel stands in for a user's.

use std::fs;
use std::process::Command;

use crate::guest::{Counters, HFI1_SIM, take_turn};

/// Takes hfi1 out of a guest, and makes one copy with another message and one for another kernel.
const EDIT_DRIVER: &str = r#"
    cp "$(modinfo -n hfi1)" /tmp/signed.ko
    # The signature's length stands before its mark of 28 bytes, in the last 4 of a header of 12.
    signature=$(tail -c 32 /tmp/signed.ko | od -An -N 4 -t u4 --endian=big)
    head -c -$((signature + 40)) /tmp/signed.ko > /tmp/plain.ko
    sed 's/Setting partition keys/Setting a planted text/' /tmp/plain.ko > hfi1.ko
    sed 's/vermagic=./vermagic=1/' /tmp/plain.ko > old.ko
    echo text > text.ko"#;

#[test]
fn a_package_boots_with_a_swapped_driver_and_wrong_files_are_refused() {
    let (_turn, folder) = (take_turn(), tempfile::TempDir::with_prefix("a patch, é").unwrap());
    let run = |options: &str, script: &str| {
        let mut command = Command::new(HFI1_SIM);
        command.args(["run", "--timeout", "120", "--share", "."]).args(options.split(' '));
        let run = command.args(["--", "sh", "-ec", script]).current_dir(&folder).output().unwrap();
        (run.status.code().unwrap(), String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned())
    };
    let (code, said) = run("--hfis 0", &format!("uname -r > release{EDIT_DRIVER}"));
    assert_eq!(code, 0, "{said}");

    let cache = Command::new(HFI1_SIM).arg("cache").output().unwrap().stdout;
    let cache = String::from_utf8(cache).unwrap().split_once(" holds ").unwrap().0.to_owned();
    let package =
        format!("linux-image-{}_", fs::read_to_string(folder.path().join("release")).unwrap().trim());
    let mut debs = fs::read_dir(cache + "/apt/archives").unwrap().map(|file| file.unwrap().path());
    let deb = debs.find(|deb| deb.to_string_lossy().contains(&package)).unwrap();
    std::os::unix::fs::symlink(deb, folder.path().join("linux.deb")).unwrap();

    for (options, cause) in [
        ("--module old.ko", "is for \"1."),
        ("--module text.ko", "is not a kernel module"),
        ("--module missing.ko", "cannot be read"),
        ("--kernel text.ko", "is not a whole Debian package"),
    ] {
        let (code, said) = run(options, "true");
        assert!(code == 2 && said.contains(cause), "{options}: {said}");
    }
    let (code, said) = run("--hfis 1 --kernel linux.deb --module hfi1.ko --out .", "dmesg | grep planted");
    assert!(code == 0 && said.contains("hfi1_0: Setting a planted text"), "{said}");
    Counters::read(folder.path()).assert_each_moved(&["mad_packets"]);
}
