//! Packet captures for Wireshark, and timelines for Perfetto. Both are sinks that stream to a file.

mod erf;
mod file_sink;
mod pcapng;
mod spool;
mod timeline;

pub use self::file_sink::{FileSink, Format, Losses};
pub use self::pcapng::Pcapng;
pub use self::timeline::Perfetto;

/// Every packet that an HFI sends or receives.
pub type Capture = FileSink<Pcapng>;
/// What each context, engine and link does over time.
pub type Timeline = FileSink<Perfetto>;

/// The usual name of a [`Capture`].
pub const CAPTURE_FILE: &str = "wire.pcapng";
/// The usual name of a [`Timeline`].
pub const TIMELINE_FILE: &str = "timeline.pftrace";
/// The usual name of [`DISSECTOR`].
pub const DISSECTOR_FILE: &str = "opa16b.lua";
/// A Lua script with which Wireshark decodes the 16B packets of a [`Capture`].
pub const DISSECTOR: &str = include_str!("../../opa16b.lua");
