//! The kinds of output, and how each is told from a user's own file.

use std::fs::File;
use std::io::{self, Read};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::coverage::{COVERAGE_FILE, SOURCES_FOLDER};
use crate::capture::{CAPTURE_FILE, DISSECTOR_FILE, TIMELINE_FILE};
use crate::drawing::HEADING;

/// So much of a file is read to tell its kind. A plot has its legend at the end.
const HEAD_BYTES: u64 = 256 << 10;

/// The start of `file`, by which its kind is told.
pub(super) fn head_of(file: &File) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    file.take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok(head)
}

/// What an output holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[expect(missing_docs, reason = "each variant's display name documents it")]
pub enum OutputKind {
    #[display("folder of results")]
    Folder,
    #[display("trace")]
    Trace,
    #[display("trace in JSON")]
    JsonTrace,
    #[display("file of counters")]
    Counters,
    #[display("timeline")]
    Timeline,
    #[display("capture")]
    Capture,
    #[display("dissector")]
    Dissector,
    #[display("console log")]
    ConsoleLog,
    #[display("guest's trace")]
    GuestTrace,
    #[display("file of coverage")]
    Coverage,
    #[display("folder of covered sources")]
    CoveredSources,
    #[display("kernel module")]
    Module,
    #[display("JUnit report")]
    Junit,
    #[display("recording")]
    Recording,
    #[display("plot")]
    Plot,
    #[display("drawing")]
    Drawing,
    #[display("drawing of the fabric")]
    FabricDrawing,
    #[display("manual page")]
    ManPage,
}

impl OutputKind {
    /// What a file of this name under `--out` holds, if it is ours.
    pub(crate) fn of_result(name: &str) -> Option<Self> {
        static NODE: LazyLock<regex::Regex> =
            LazyLock::new(|| regex::Regex::new(r"^(console|guest)\.n[0-9]+\.").expect("a valid expression"));
        Some(match &*NODE.replace(name, "$1.") {
            "device.trace" => Self::Trace,
            "device.jsonl" => Self::JsonTrace,
            "counters.json" => Self::Counters,
            "fabric.dot" => Self::FabricDrawing,
            TIMELINE_FILE => Self::Timeline,
            CAPTURE_FILE => Self::Capture,
            DISSECTOR_FILE => Self::Dissector,
            "console.log" => Self::ConsoleLog,
            "guest.trace" => Self::GuestTrace,
            COVERAGE_FILE => Self::Coverage,
            SOURCES_FOLDER => Self::CoveredSources,
            "junit.xml" => Self::Junit,
            _ => return None,
        })
    }

    /// The option that says where it goes, and what that option takes.
    pub(super) fn option(self) -> (&'static str, &'static str) {
        match self {
            Self::Junit => ("--junit", "file"),
            Self::Recording => ("--record", "file"),
            Self::Plot => ("--plot", "file"),
            Self::Drawing => ("--draw", "file"),
            Self::ManPage => ("`man`", "folder"),
            Self::Folder
            | Self::Trace
            | Self::JsonTrace
            | Self::Counters
            | Self::FabricDrawing
            | Self::Timeline
            | Self::Capture
            | Self::Dissector
            | Self::ConsoleLog
            | Self::Coverage
            | Self::CoveredSources
            | Self::Module
            | Self::GuestTrace => ("--out", "folder"),
        }
    }

    /// Whether a file with this `head` is empty, or starts as an output of this kind from any release does.
    pub(super) fn recognises(self, head: &[u8]) -> bool {
        let pattern = match self {
            _ if head.is_empty() => return true,
            Self::Folder | Self::CoveredSources => return false,
            Self::Recording => return hfi1_record::is_recording(head),
            Self::Drawing | Self::FabricDrawing => return head.starts_with(HEADING.as_bytes()),
            Self::Trace => r"# hfi1-sim | *\d+\.\d{9}: \w+: ",
            Self::JsonTrace => r#"\{"version":\d+,"time_ns":"#,
            Self::Counters => r#"\{\n  "hfis": \[.*\n  "events_lost": "#,
            // The first packet interns the names of the opcodes.
            Self::Timeline => r"\x0a.{0,256}RC_SEND_FIRST",
            // A section header without options, which Wireshark would add, and then one of our interfaces, if any.
            Self::Capture => r"\x0a\x0d\x0d\x0a\x1c\x00\x00\x00.{20}(\z|.{0,64}hfi1_)",
            Self::Dissector => r"-- [^\n]* in the captures of hfi1-sim\.\n",
            Self::ConsoleLog => r"<\d+>\[ *0\.000000\]",
            Self::GuestTrace => r"# hfi1-sim |[^\n#]*-\d+ +\[\d+\] [^\n]* \d+\.\d{6}: \w+: ",
            Self::Coverage => r"TN:hfi1_sim\n",
            // A relocatable ELF file for x86-64.
            Self::Module => r"\x7fELF.{12}\x01\x00\x3e\x00",
            Self::Junit => r#"<\?xml [^\n]*\n<testsuites name="hfi1-sim""#,
            Self::Plot => r"<svg .*\nPredicted by hfi1-sim\n",
            Self::ManPage => r"\.ie [^\n]*\n\.el [^\n]*\n\.TH ",
        };
        Regex::new(&format!(r"(?s-u)\A(?:{pattern})")).expect("a valid expression").is_match(head)
    }
}
