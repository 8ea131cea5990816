//! `--kernel` with a package or a tree, `--module`, and `smoke` on them. Debian's own kernel stands in for a user's.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::guest::{Counters, HFI1_SIM, PACKAGES, take_turn};
use crate::kernel_log::{NFS_SERVER, assert_quiet_kernel};

/// Takes hfi1 out of a guest, and makes one copy with another message and one for another kernel. Nothing
/// in a guest loads `dummy.ko`.
const EDIT_DRIVER: &str = r#"
    cp "$(modinfo -n hfi1)" /tmp/signed.ko
    # The signature's length stands before its mark of 28 bytes, in the last 4 of a header of 12.
    signature=$(tail -c 32 /tmp/signed.ko | od -An -N 4 -t u4 --endian=big)
    head -c -$((signature + 40)) /tmp/signed.ko > /tmp/plain.ko
    sed 's/Setting partition keys/Setting a planted text/' /tmp/plain.ko > hfi1.ko
    sed 's/vermagic=./vermagic=1/' /tmp/plain.ko > old.ko
    xzcat "$(modinfo -n dummy)" > dummy.ko
    echo text > text.ko"#;

/// Runs on the host. Lays out `linux.deb` as `make` would have, with an hfi1 that is unsigned and has debug
/// information. Debian's key is not to be had, so `sign-file` only notes its calls.
const MAKE_TREE: &str = r#"
    dpkg-deb --extract linux.deb package
    home=$(dirname "$(find "$PWD/package" -name modules.builtin)")
    mkdir -p tree/arch/x86/boot tree/include/config tree/scripts
    cp release tree/include/config/kernel.release
    cp package/boot/vmlinuz-* tree/arch/x86/boot/bzImage
    { echo CONFIG_MODULE_SIG_FORCE=y; echo 'CONFIG_MODULE_SIG_KEY="my key.pem"'; cat package/boot/config-*; } > tree/.config
    cp "$home"/modules.builtin* tree
    cd tree
    while read -r module; do
        mkdir -p "${module%/*}"
        xz -dc "$home/kernel/$module.xz" > "$module"
    done < ../modules.order
    cp ../modules.order .
    objcopy --add-section .debug_planted=.config ../hfi1.ko drivers/infiniband/hw/hfi1/hfi1.ko
    printf '#!/bin/sh\necho "$1,$2,$3" >> ../signed\n' > scripts/sign-file"#;

/// The modules that a guest loads, as a tree would list them.
const LIST_MODULES: &str = r#"
    modprobe -a --show-depends hfi1 ib_umad virtio_pci virtio_console virtio_blk erofs overlay 9p 9pnet_virtio crc32c |
        sed -n 's|^insmod .*/kernel/\(.*\.ko\).*|\1|p' | sort -u > modules.order"#;

fn run_in(folder: &Path, options: &str, script: &str) -> (i32, String) {
    let mut command = Command::new(HFI1_SIM);
    command.args(["run", "--timeout", "120", "--share", "."]).args(options.split(' '));
    let run = command.args(["--", "sh", "-ec", script]).current_dir(folder).output().unwrap();
    (run.status.code().unwrap(), String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned())
}

fn read(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

/// A folder with Debian's kernel as `linux.deb`, and what the scripts above take out of a guest.
fn folder_with_kernel() -> tempfile::TempDir {
    let folder = tempfile::TempDir::with_prefix("a patch, é").unwrap();
    let script = format!("uname -r > release{EDIT_DRIVER}{LIST_MODULES}");
    let (code, said) = run_in(folder.path(), "--hfis 0", &script);
    assert_eq!(code, 0, "{said}");

    let cache = Command::new(HFI1_SIM).arg("cache").output().unwrap().stdout;
    let cache = String::from_utf8(cache).unwrap().split_once(" holds ").unwrap().0.to_owned();
    let package =
        format!("linux-image-{}_", fs::read_to_string(folder.path().join("release")).unwrap().trim());
    let mut debs = fs::read_dir(cache + "/apt/archives").unwrap().map(|file| file.unwrap().path());
    let deb = debs.find(|deb| deb.to_string_lossy().contains(&package)).unwrap();
    std::os::unix::fs::symlink(deb, folder.path().join("linux.deb")).unwrap();
    folder
}

#[test]
fn a_package_a_module_and_a_tree_boot_in_place_of_debians() {
    let _turn = take_turn();
    let folder = folder_with_kernel();
    wrong_files_are_refused(folder.path());
    smoke_passes_on_a_package_and_names_only_the_module_that_was_loaded(folder.path());
    a_trees_modules_are_stripped_and_signed_once_and_a_kernel_without_a_root_is_not_called_faulty(
        folder.path(),
    );
}

fn wrong_files_are_refused(folder: &Path) {
    for (options, cause) in [
        ("--module old.ko", "is for \"1."),
        ("--module text.ko", "is not a kernel module"),
        ("--module missing.ko", "cannot be read"),
        ("--kernel text.ko", "is not a whole Debian package"),
    ] {
        let (code, said) = run_in(folder, options, "true");
        assert!(code == 2 && said.contains(cause), "{options}: {said}");
    }
}

fn smoke_passes_on_a_package_and_names_only_the_module_that_was_loaded(folder: &Path) {
    let options = "--strict --kernel linux.deb --module hfi1.ko --module dummy.ko --out smoke";
    let mut command = Command::new(HFI1_SIM);
    command.arg("smoke").args(options.split(' ')).args(PACKAGES.split_whitespace());
    let smoke = command.current_dir(folder).output().unwrap();
    let shown = String::from_utf8(smoke.stdout).unwrap();
    let messages = String::from_utf8(smoke.stderr).unwrap();
    print!("{messages}{shown}");
    assert!(smoke.status.success());
    assert_eq!(shown.lines().filter(|line| line.starts_with("ok ")).count(), 6);

    let sentence = shown.lines().last().unwrap();
    assert!(sentence.starts_with("Tested on hfi1-sim ") && sentence.ends_with(" with no kernel warning."));
    assert!(sentence.contains("a rebuilt hfi1.ko (") && !sentence.contains("dummy"));
    assert!(messages.contains("the rebuilt module dummy was not loaded"));

    let results = folder.join("smoke");
    let junit = read(&results.join("junit.xml"));
    assert!(junit.contains(r#"tests="7""#) && junit.contains(r#"failures="0""#), "{junit}");
    assert!(read(&results.join("console.log")).contains("hfi1_0: Setting a planted text"));
    Counters::read(&results).assert_each_moved(&["mad_packets", "rx_expected", "rx_rsm_steered", "freezes"]);
    assert_quiet_kernel(&results, &[NFS_SERVER]);
}

fn a_trees_modules_are_stripped_and_signed_once_and_a_kernel_without_a_root_is_not_called_faulty(
    folder: &Path,
) {
    let run = |script: &str| run_in(folder, "--hfis 1 --kernel tree --out out", script);
    let on_host = |script: &str| {
        assert!(Command::new("sh").args(["-ec", script]).current_dir(folder).status().unwrap().success());
    };
    on_host(MAKE_TREE);
    let (code, said) = run("true");
    assert!(code == 2 && said.contains("loads only signed modules"), "{said}");

    on_host("chmod +x tree/scripts/sign-file");
    let (code, said) = run(r#"dmesg | grep planted; ! grep -q debug_planted "$(modinfo -n hfi1)""#);
    assert!(code == 0 && said.contains("hfi1_0: Setting a planted text"), "{said}");
    Counters::read(&folder.join("out")).assert_each_moved(&["mad_packets"]);
    assert_quiet_kernel(&folder.join("out"), &[]);

    // The kernel refuses a module whose signature is malformed.
    on_host("echo '~Module signature appended~' >> tree/fs/erofs/erofs.ko");
    let (code, said) = run("true");
    assert_eq!(code, 125, "{said}");
    assert!(read(&folder.join("out/console.log")).contains("cannot mount the guest's root"));
    assert_eq!(read(&folder.join("signed")), "sha256,my key.pem,certs/signing_key.x509\n");
}
