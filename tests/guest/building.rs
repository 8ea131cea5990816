//! Building patches and folders for Debian's kernel. Nothing here boots, so it runs in the time that guests leave idle.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use crate::contents::contents_of;
use crate::ended::Ended;
use crate::guest::{HFI1_SIM, lock};

pub(crate) const FIX: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/0001-fix.patch");

/// Tests that build take turns, because each undoes the other's patches.
pub(crate) fn take_workbench() -> File {
    lock("workbench.lock")
}

/// `hfi1-sim` with these arguments, at the lowest priority.
fn idly(folder: &Path, arguments: &[&str]) -> Ended {
    Ended::of(Command::new("nice").args(["-n", "19", HFI1_SIM]).args(arguments).current_dir(folder))
}

fn build(folder: &Path, patch: impl AsRef<[u8]>) -> Ended {
    fs::write(folder.join("my é.patch"), patch).unwrap();
    idly(folder, &["build", "--patch", "my é.patch", "--out", "out"])
}

/// A diff that adds `line` to a file, between two lines that it has.
fn insertion(file: &str, before: &str, line: &str, after: &str) -> String {
    format!(
        "diff --git a/{file} b/{file}\n--- a/{file}\n+++ b/{file}\n@@ -9,2 +9,3 @@\n {before}\n+{line}\n {after}\n"
    )
}

fn in_dummy(before: &str, line: &str) -> String {
    insertion("drivers/net/dummy.c", before, line, "")
}

const DUMMY_ANCHOR: &str = "static int numdummies = 1;";
const FIRST_LINE: &str = "MODULE_INFO(first, \"yes\");";
const SECOND_LINE: &str = "MODULE_INFO(second, \"yes\");";

#[test]
fn patches_and_folders_are_built_or_refused_with_the_cause() {
    let _workbench = take_workbench();
    let folder = tempfile::TempDir::with_prefix("a series, é").unwrap();
    let folder = folder.path();
    a_series_gives_the_same_module_however_it_was_saved(folder);
    faulty_patches_give_2(folder);
    a_changed_header_rebuilds_its_users(folder);
    a_folder_is_only_read_and_gives_125_if_it_does_not_build(folder);

    idly(folder, &["build", "--patch", FIX, "--out", "out"]).assert(0, &["out/hfi1.ko"]);
    // The parameters are checked once all has been fetched and read.
    idly(folder, &["run", "--coverage", "--module-param", "no_such=1"]).assert(2, &["has no parameter"]);
}

fn a_series_gives_the_same_module_however_it_was_saved(folder: &Path) {
    let first = in_dummy(DUMMY_ANCHOR, FIRST_LINE);
    let second = in_dummy(FIRST_LINE, SECOND_LINE);
    build(folder, format!("{first}{second}")).assert(0, &["out/dummy.ko"]);
    let module = fs::read(folder.join("out/dummy.ko")).unwrap();
    assert!(String::from_utf8_lossy(&module).contains("second=yes"));

    let mail = |subject: &str, headers: &str, body: &str| {
        format!(
            "From nobody Mon Sep 17 00:00:00 2001\nFrom: nobody\nSubject: {subject}\n{headers}\nWhy.\n---\n{body}-- \n2.47\n\n"
        )
    };
    let quoted = first.replace('=', "=3D").replace(" \n", "=20\n").replace("MODULE_", "MODULE=\n_");
    let unwanted = in_dummy(DUMMY_ANCHOR, "#error no part of the series");
    let thread = [
        mail("[PATCH v2 0/2] Both", "", &unwanted),
        mail("[PATCH v2 2/2] Second", "", &second),
        mail("Re: [PATCH v2 2/2] Second", "", &unwanted),
        mail("[PATCH v2 1/2] First", "Content-Transfer-Encoding: quoted-printable\n", &quoted),
    ];
    let again = build(folder, format!("\u{feff}{}", thread.concat().replace('\n', "\r\n"))).assert(0, &[]);
    assert!(!again.messages.contains("Compiling"), "{}", again.messages);
    assert!(fs::read(folder.join("out/dummy.ko")).unwrap() == module);
}

fn faulty_patches_give_2(folder: &Path) {
    let new_file = |file: &str| format!("--- /dev/null\n+++ b/{file}\n@@ -0,0 +1 @@\n+int a;\n");
    for (patch, cause) in [
        (in_dummy("no such line", FIRST_LINE), "error: drivers/net/dummy.c: patch does not apply"),
        (in_dummy(DUMMY_ANCHOR, "int a = undeclared;"), "drivers/net/dummy.c:"),
        (
            insertion("kernel/fork.c", "#include <linux/anon_inodes.h>", "int a;", "#include <linux/slab.h>"),
            "--kernel TREE",
        ),
        (new_file("Documentation/a.rst"), "nothing that this kernel compiles"),
        (new_file("../outside.c"), "invalid path"),
        ("Hello\n".to_owned(), "has no diff"),
    ] {
        build(folder, patch).assert(2, &[cause]);
    }
}

fn a_changed_header_rebuilds_its_users(folder: &Path) {
    let patch =
        insertion("include/uapi/linux/nbd-netlink.h", "#define _UAPILINUX_NBD_NETLINK_H", FIRST_LINE, "");
    assert_eq!(build(folder, patch).assert(0, &[]).output, "out/nbd.ko\n");
    assert!(String::from_utf8_lossy(&fs::read(folder.join("out/nbd.ko")).unwrap()).contains("first=yes"));
}

fn a_folder_is_only_read_and_gives_125_if_it_does_not_build(folder: &Path) {
    let source = folder.join("my module");
    fs::create_dir(&source).unwrap();
    fs::write(source.join("Makefile"), "obj-m := mine.o\r\nmine-y := a.o b.o\r\n").unwrap();
    fs::write(source.join("a.c"), "#include <linux/module.h>\nMODULE_LICENSE(\"GPL\");\n").unwrap();
    let build = |text: &str| {
        fs::write(source.join("b.c"), text).unwrap();
        let before = contents_of(&source);
        let ended = idly(folder, &["build", "--module", "my module", "--out", "out"]);
        assert!(contents_of(&source) == before);
        ended
    };
    build("int b;\n").assert(0, &["out/mine.ko"]);
    let again = build("int b = ;\n").assert(125, &["my_module/b.c:1:", "expected expression"]);
    assert!(!again.messages.contains("a.c"), "{}", again.messages);
}
