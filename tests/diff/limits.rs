//! Traces that are too large, for the comparison or for the process's memory.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};

use crate::{DEVICE, GUEST, Outcome, diff, outcome};

/// Compares `DEVICE` with the `guest` file under a cap of 600 MiB, and writes `input` until that is refused.
fn under_cap(guest: &str, input: impl Iterator<Item = String>) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("device"), DEVICE).unwrap();
    File::create(folder.path().join("sparse")).unwrap().set_len(3 << 30).unwrap();
    let script = format!("ulimit -v 614400; exec \"$0\" trace diff device {guest}");
    let mut command = Command::new("sh");
    command.current_dir(&folder).args(["-c", &script, env!("CARGO_BIN_EXE_hfi1-sim")]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut pipe = BufWriter::new(child.stdin.take().unwrap());
    input.map(|line| pipe.write_all(line.as_bytes())).find(Result::is_err);
    drop(pipe);
    outcome(child.wait_with_output().unwrap())
}

#[test]
fn endless_input_of_any_shape_is_refused_under_a_cap_on_memory() {
    let long = "x".repeat(60_000);
    let shapes: [(&dyn Fn(u32) -> String, &str); 5] = [
        (&|_| "1: a:\n".to_owned(), "limit of 600 MiB of memory"),
        (&|_| format!("1: input_ibhdr: {long}\n"), "limit of 600 MiB of memory"),
        (&|_| "\n".repeat(1000), "limit of 10000000 lines"),
        (&|n| format!("1: event_{n}: x\n"), "10000 kinds of event"),
        (&|n| format!("1: input_ibhdr: [{n:x}:01:00.0] x\n"), "256 devices"),
    ];
    for (line, limit) in shapes {
        under_cap("/dev/stdin", (0..).map(line)).assert(2, &[limit, "pick fewer events"]);
    }
    under_cap("/dev/stdin", [GUEST.to_owned()].into_iter()).assert(0, &["No difference"]);
}

#[test]
fn a_file_beyond_the_limits_is_refused_before_it_is_held() {
    under_cap("sparse", [].into_iter())
        .assert(2, &["\"sparse\" exceeds the limit of 10000000 lines or 2 GiB"]);
    diff(DEVICE, b"\0\n".repeat(10_000_001)).assert(2, &["\"guest.trace\" exceeds the limit"]);
}

#[test]
fn a_line_of_very_many_fields_is_compared_whole() {
    let fields: String = (0..5000).map(|n| format!(" f{n}=1")).collect();
    let with =
        |last| diff(format!("1: input_ibhdr:{fields} z=1\n"), format!("1: input_ibhdr:{fields} z={last}\n"));
    with(1).assert(0, &[]);
    with(2).assert(1, &[" 1 differing"]);
}
