//! The timing profile, predictions, shared buses and links, and the time scale.

mod fabric;
mod manual;
mod predict;
mod profile;
mod scale;
mod sharing;
mod traffic;

use std::process::Command;

/// Runs in a new folder that holds `profile` as p.toml. Gives the output, or the exit code and the messages.
fn hfi1_sim(arguments: &str, profile: impl AsRef<[u8]>) -> Result<String, (i32, String)> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("p.toml"), profile).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_hfi1-sim"));
    let output = command.current_dir(&folder).args(arguments.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    match output.status.code().unwrap() {
        0 => Ok(text(output.stdout)),
        code => Err((code, text(output.stderr))),
    }
}

/// The figure that `predict` gives for one size.
fn predicted(benchmark: &str, size: usize, profile: &str) -> f64 {
    let json =
        hfi1_sim(&format!("predict {benchmark} --size {size} --json --timing p.toml"), profile).unwrap();
    let rows: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(rows[0]["size"], size);
    rows[0][if benchmark == "latency" { "latency_us" } else { "mb_per_s" }].as_f64().unwrap()
}

#[track_caller]
fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value / expected - 1.0).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}
