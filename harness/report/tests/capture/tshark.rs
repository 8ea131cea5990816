//! Wireshark's own reading of a capture.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use hfi1_report::capture::{DISSECTOR, DISSECTOR_FILE};

/// The machine's tshark, or else Debian's, unpacked into the target folder.
static PROGRAM: LazyLock<Result<PathBuf, String>> = LazyLock::new(|| {
    if Command::new("tshark").arg("--version").output().is_ok() {
        return Ok("tshark".into());
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tshark");
    if !folder.exists() {
        let script = include_str!("fetch-tshark.sh");
        let fetch = Command::new("sh").args(["-c", script, "fetch-tshark"]).arg(&folder).output().unwrap();
        if !fetch.status.success() {
            return Err(String::from_utf8_lossy(&fetch.stderr).into());
        }
    }
    Ok(folder.join("tshark"))
});

pub(crate) struct Tshark {
    capture: PathBuf,
    options: Vec<String>,
}

impl Tshark {
    pub(crate) fn reading(capture: PathBuf) -> Self {
        Self { capture, options: Vec::new() }
    }

    pub(crate) fn with_dissector(mut self) -> Self {
        let script = self.capture.with_file_name(DISSECTOR_FILE);
        fs::write(&script, DISSECTOR).unwrap();
        self.options.extend(["-X".into(), format!("lua_script:{}", script.display())]);
        self
    }

    /// A line for each packet that passes `filter`, with the values of `fields`. Spaces part both.
    pub(crate) fn fields(&self, filter: &str, fields: &str) -> Vec<String> {
        let program = PROGRAM.as_ref().unwrap_or_else(|error| {
            panic!("cannot fetch tshark; install it with `sudo apt-get install tshark`\n{error}")
        });
        let output = Command::new(program)
            // Keeps the user's own preferences and plug-ins out.
            .env("HOME", self.capture.parent().unwrap())
            .env_remove("XDG_CONFIG_HOME")
            .args(&self.options)
            .args(["-n", "-Y", filter, "-T", "fields", "-r"])
            .arg(&self.capture)
            .args(fields.split_whitespace().flat_map(|field| ["-e", field]))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let line = |line: &str| line.split_whitespace().map(portable).collect::<Vec<_>>().join(" ");
        str::from_utf8(&output.stdout).unwrap().lines().map(line).collect()
    }
}

/// Versions of tshark differ in how they print flags, and in leading zeros.
fn portable(value: &str) -> String {
    match (value, value.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok())) {
        ("True", _) => "1".into(),
        ("False", _) => "0".into(),
        (_, Some(number)) => format!("{number:#x}"),
        _ => value.into(),
    }
}

pub(crate) const SENT: &str = "opa.snc.direction == 0";
pub(crate) const RECEIVED: &str = "opa.snc.direction == 1";
