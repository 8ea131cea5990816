//! Kernels of the user's, the cache, and hosts that lack something.

use std::fs;
use std::path::Path;

use crate::{command, hfi1_sim};

#[track_caller]
fn assert_refused(folder: &Path, arguments: &str, expected: i32, remedy: &str) {
    let (code, _, message) = hfi1_sim(folder, arguments);
    assert_eq!((code, message.lines().count()), (expected, 1), "{message}");
    assert!(message.contains(remedy), "{message}");
}

fn create(file: &Path, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, contents).unwrap();
}

#[test]
fn what_a_kernel_tree_lacks_is_named_before_anything_is_fetched() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, config) = (folder.path(), hfi1_sim(folder.path(), "kernel-config").1);
    let put = |file: &str, text: &str| create(&folder.join("é,tree").join(file), text);
    put("Makefile", "");
    assert_refused(folder, "run --kernel é,tree", 2, "has no \".config\"; run `make");
    put(".config", &config.replace("CONFIG_INFINIBAND_HFI1=m", "").replace("CONFIG_NFSD=m", ""));
    assert_refused(folder, "run --kernel é,tree", 2, "lacks CONFIG_INFINIBAND_HFI1=m (for boot); add");
    assert_refused(folder, "smoke --kernel é,tree --out .", 2, "(for boot), CONFIG_NFSD=m (for smoke)");
    assert!(
        fs::read_to_string(folder.join("junit.xml")).unwrap().contains("<failure message=\"the kernel lacks")
    );
    put(".config", &config);
    assert_refused(folder, "run --kernel é,tree", 2, "has no \"arch/x86/boot/bzImage\"");
    put("arch/x86/boot/bzImage", "");
    put("modules.order", "drivers/hfi1.o\n");
    assert_refused(folder, "run --kernel é,tree", 2, "has no \"drivers/hfi1.ko\"");
    put(".config", &format!("{config}CONFIG_CMDLINE_OVERRIDE=y\n"));
    assert_refused(folder, "run --kernel é,tree", 2, "has CONFIG_CMDLINE_OVERRIDE, so");
    put("include/config/kernel.release", "5.4.0+\n");
    assert_refused(
        folder,
        "run --kernel é,tree",
        2,
        "Linux 5.4.0+ is too old for a guest; use 5.10 or later",
    );
    assert!(!folder.join("hfi1-sim").exists());
}

/// One file of each thing that a cache may hold.
const CACHED: [&str; 9] = [
    "apt/empty/partial/file",
    "building/entry/half",
    "building.hfi1-sim/half",
    "kernel-0123456789ab/modules.erofs",
    "own-kernel-0123456789ab.ba9876543210/modules.erofs",
    "qemu-0123456789ab/usr/bin/qemu-system-x86_64",
    "root-0123456789ab/root.erofs",
    "root-ba9876543210/root.erofs",
    "tools-0123456789ab/usr/bin/mkfs.erofs",
];

#[test]
fn the_cache_is_shown_and_cleared() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("hfi1-sim");
    for file in CACHED.iter().chain(&["notes"]) {
        create(&cache.join(file), vec![0; 2 << 20]);
    }
    let shown = hfi1_sim(folder.path(), "cache").1;
    assert!(shown.contains(" holds 18 MiB\n") && shown.contains("2 root             4 MiB\n"), "{shown}");
    assert!(hfi1_sim(folder.path(), "cache clear").1.ends_with(" holds 0 MiB\n"));
    let mut left: Vec<_> = fs::read_dir(cache).unwrap().map(|file| file.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["lock", "notes"]);
}

#[test]
fn a_checkout_in_the_caches_place_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let checkout = folder.path().join("hfi1-sim");
    let files = [
        ".git/HEAD",
        "Cargo.toml",
        "apt/sources.list",
        "building/entry/notes",
        "building/README",
        "kernel-0123456789ab/vmlinux",
        "lock",
        "root-saved/root.erofs",
        "../elsewhere/root.erofs",
    ];
    files.iter().for_each(|file| create(&checkout.join(file), "mine"));
    let link = checkout.join("root-ba9876543210");
    std::os::unix::fs::symlink("../elsewhere", &link).unwrap();
    create(&checkout.join("root-0123456789ab/root.erofs"), "");

    assert_eq!(hfi1_sim(folder.path(), "cache clear").0, 0);
    assert!(!checkout.join("root-0123456789ab").exists() && link.is_symlink());
    assert_refused(folder.path(), "run --mirror file:/no/mirror -- true", 125, "did not make what is there");
    for file in files {
        assert_eq!(fs::read_to_string(checkout.join(file)).unwrap(), "mine", "{file}");
    }
}

#[test]
fn a_cache_that_cannot_be_written_gives_125_and_the_remedy() {
    let folder = tempfile::tempdir().unwrap();
    // Root may write anywhere, but nobody can make a folder of a file.
    fs::write(folder.path().join("hfi1-sim"), "").unwrap();
    assert_refused(folder.path(), "run -- true", 125, "set XDG_CACHE_HOME");
}

#[test]
fn a_host_without_apt_is_told_what_to_install() {
    let folder = tempfile::tempdir().unwrap();
    let run = command(folder.path(), "demo").env("PATH", folder.path()).output().unwrap();
    let message = String::from_utf8(run.stderr).unwrap();
    assert_eq!(run.status.code(), Some(125), "{message}");
    assert!(
        message.contains("lacks apt-get, apt-cache, dpkg-deb") && message.contains("dnf install"),
        "{message}"
    );
    assert!(hfi1_sim(folder.path(), "cache").1.ends_with(" holds 0 MiB\n"));
}

#[test]
fn an_empty_variable_names_no_mirror() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = command(folder.path(), "run --qemu /no/qemu -- true");
    let message = String::from_utf8(run.env("HFI1_SIM_MIRROR", "").output().unwrap().stderr).unwrap();
    assert!(message.contains("\"/no/qemu\" cannot be started"), "{message}");
}

#[test]
fn a_socket_too_deep_for_qemu_is_refused() {
    let folder = tempfile::TempDir::with_prefix("x".repeat(110)).unwrap();
    assert_refused(folder.path(), "serve --socket a", 2, "at most 107 bytes");
}

#[test]
fn completions_and_man_pages_know_the_commands() {
    let folder = tempfile::tempdir().unwrap();
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            hfi1_sim(folder.path(), &format!("completions {shell}")).1.contains("module-param"),
            "{shell}"
        );
    }
    assert_eq!(hfi1_sim(folder.path(), "man man1").0, 0);
    assert!(fs::read_to_string(folder.path().join("man1/hfi1-sim-run.1")).unwrap().contains("ibv_devinfo"));
}
