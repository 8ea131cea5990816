//! Any bytes as the text of traces, and as the words of `--trace` and `--fault`.

use std::fs;

use hfi1_diff::{Options, compare};
use hfi1_model::{Fault, Selection};

/// The device's trace comes before the first form feed, and the guest's after it.
pub fn trace_text(bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let [device, guest] = ["device", "guest"].map(|name| folder.path().join(name));
    let mut parts = bytes.splitn(2, |&byte| byte == 0x0c);
    [&device, &guest].iter().for_each(|path| fs::write(path, parts.next().unwrap_or_default()).unwrap());
    let options = Options { partial: bytes.len().is_multiple_of(4), only: None, examples: 5 };
    let said = compare(&device, &[guest], &options)
        .map_or_else(|error| error.to_string(), |report| report.to_string());
    assert!(!said.is_empty());

    let first_line =
        bytes.split(|&byte| byte == b'\n').next().map(String::from_utf8_lossy).unwrap_or_default();
    // A recording keeps both as their text.
    if let Ok(fault) = first_line.parse::<Fault>() {
        assert_eq!(fault.to_string().parse(), Ok(fault));
    }
    if let Ok(traced) = first_line.parse::<Selection>() {
        assert_eq!(traced.to_string().parse(), Ok(traced));
    }
}
