//! `--kernel` with a tree, and wrong files for `--kernel` and `--module`. Debian's own kernel stands in for a user's.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::ended::read;
use crate::guest::{Counters, HFI1_SIM, take_turn};
use crate::kernel_log::assert_quiet_kernel;
use crate::lcov::has_run;

/// Makes files that are no modules for the guest's kernel.
const MAKE_WRONG_MODULES: &str = r#"
    sed 's/vermagic=./vermagic=1/' "$(modinfo -n hfi1)" > old.ko
    xzcat "$(modinfo -n dummy)" > stripped.ko
    echo text > text.ko"#;

/// Runs on the host. Lays out `linux.deb` as `make` would have, with an hfi1 and an rdmavt that are unsigned and have
/// debug information. Debian's key is not to be had, so `sign-file` only notes its calls.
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
    LC_ALL=C sed 's/Setting partition keys/Setting a planted text/' ../hfi1.ko > drivers/infiniband/hw/hfi1/hfi1.ko
    cp ../rdmavt.ko drivers/infiniband/sw/rdmavt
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

/// A folder with Debian's kernel as `linux.deb`, two of its modules with their debug information, and what the scripts above take out of a guest.
fn folder_with_kernel() -> tempfile::TempDir {
    let folder = tempfile::TempDir::with_prefix("a patch, é").unwrap();
    let script = format!("uname -r > release{MAKE_WRONG_MODULES}{LIST_MODULES}");
    let (code, said) = run_in(folder.path(), "--hfis 0 --coverage", &script);
    assert_eq!(code, 0, "{said}");

    let cache = Command::new(HFI1_SIM).arg("cache").output().unwrap().stdout;
    let cache = String::from_utf8(cache).unwrap().split_once(" holds ").unwrap().0.to_owned();
    for module in ["hfi1", "rdmavt"] {
        let entries =
            fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path().join(format!("{module}.zst")));
        let unpacked = entries.filter_map(|file| zstd::decode_all(fs::File::open(file).ok()?).ok());
        let release = read(&folder.path().join("release"));
        let mut fitting = unpacked.filter(|bytes| {
            String::from_utf8_lossy(bytes).contains(&format!("vermagic={} ", release.trim()))
        });
        fs::write(folder.path().join(format!("{module}.ko")), fitting.next().unwrap()).unwrap();
    }
    let package =
        format!("linux-image-{}_", fs::read_to_string(folder.path().join("release")).unwrap().trim());
    let mut debs = fs::read_dir(cache + "/apt/archives").unwrap().map(|file| file.unwrap().path());
    let deb = debs.find(|deb| deb.to_string_lossy().contains(&package)).unwrap();
    std::os::unix::fs::symlink(deb, folder.path().join("linux.deb")).unwrap();
    folder
}

#[test]
fn a_tree_boots_in_place_of_debians() {
    let _turn = take_turn();
    let folder = folder_with_kernel();
    wrong_files_are_refused(folder.path());
    a_trees_modules_are_stripped_and_signed_once_and_a_kernel_without_a_root_is_not_called_faulty(
        folder.path(),
    );
}

fn wrong_files_are_refused(folder: &Path) {
    for (options, cause) in [
        ("--module old.ko", "is for \"1."),
        ("--module text.ko", "is not a kernel module"),
        ("--module missing.ko", "cannot be read"),
        ("--module stripped.ko --coverage", "has no debug information"),
        ("--kernel text.ko", "is not a whole Debian package"),
    ] {
        let (code, said) = run_in(folder, options, "true");
        assert!(code == 2 && said.contains(cause), "{options}: {said}");
    }
}

fn a_trees_modules_are_stripped_and_signed_once_and_a_kernel_without_a_root_is_not_called_faulty(
    folder: &Path,
) {
    let run = |script: &str| run_in(folder, "--hfis 1 --kernel tree --coverage --out out", script);
    let on_host = |script: &str| {
        assert!(Command::new("sh").args(["-ec", script]).current_dir(folder).status().unwrap().success());
    };
    on_host(MAKE_TREE);
    let (code, said) = run("true");
    assert!(code == 2 && said.contains("loads only signed modules"), "{said}");

    on_host("chmod +x tree/scripts/sign-file");
    let (code, said) = run(r#"dmesg | grep planted; ! grep -q debug_line_str "$(modinfo -n hfi1)""#);
    assert!(code == 0 && said.contains("hfi1_0: Setting a planted text"), "{said}");
    Counters::read(&folder.join("out")).assert_each_moved(&["mad_packets"]);
    assert!(has_run(&folder.join("out"), "drivers/infiniband/hw/hfi1/init.c", "init_one"));
    assert_quiet_kernel(&folder.join("out"), &[]);

    // The kernel refuses a module whose signature is malformed.
    on_host("echo '~Module signature appended~' >> tree/fs/erofs/erofs.ko");
    let (code, said) = run("true");
    assert_eq!(code, 125, "{said}");
    assert!(read(&folder.join("out/console.log")).contains("cannot mount the guest's root"));
    assert_eq!(read(&folder.join("signed")), "sha256,my key.pem,certs/signing_key.x509\n".repeat(2));
}
