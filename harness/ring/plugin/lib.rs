//! The plugin that makes QEMU's `vfio-user-pci` pass register accesses through a ring.
#![allow(unreachable_pub, reason = "the library exports items of the modules that it shares with the plugin")]

#[path = "../src/layout.rs"]
#[allow(dead_code, reason = "some of it is for the server")]
mod layout;
#[path = "../src/linux.rs"]
#[allow(dead_code, reason = "some of it is for the server")]
mod linux;
#[path = "../src/producer.rs"]
mod producer;
mod qemu;
mod router;
