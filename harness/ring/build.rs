//! Compiles the plugin, so that the library can carry it. Stable Cargo cannot make one crate's output another's input.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    let variable = |name: &str| env::var_os(name).expect("Cargo sets it for a build script");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["plugin/lib.rs", "--crate-name=hfi1_ring", "--crate-type=cdylib", "--edition=2024"]);
    // A panic must not unwind into QEMU.
    rustc.args(["-Copt-level=3", "-Clto", "-Cpanic=abort", "-Cstrip=debuginfo"]);
    rustc.arg("--target").arg(variable("TARGET"));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg("-o").arg(Path::new(&variable("OUT_DIR")).join("plugin.so"));
    assert!(rustc.status().expect("rustc starts").success(), "the plugin does not compile");
    for source in ["plugin", "src/grant.rs", "src/layout.rs", "src/linux.rs", "src/producer.rs"] {
        println!("cargo::rerun-if-changed={source}");
    }
}
