//! Captures as tshark decodes them, and timelines as a reader of their own does.

mod bypass;
mod files;
mod heap;
mod packets;
#[path = "../../../../sim/tests/properties/parted_fabric.rs"]
mod parted_fabric;
mod parts;
mod perfetto;
mod rig;
mod timeline;
mod tshark;
