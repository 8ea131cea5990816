//! Captures as tshark decodes them, and timelines as a reader of their own does.

mod bypass;
mod files;
mod heap;
mod packets;
mod perfetto;
mod rig;
mod timeline;
mod tshark;
