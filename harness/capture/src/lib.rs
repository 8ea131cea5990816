//! Packet captures and timelines.
