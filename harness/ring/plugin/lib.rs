//! The plugin that makes QEMU's `vfio-user-pci` pass register accesses through a ring, and that runs the guest on the
//! virtual clock. All that it assumes of QEMU is under [`qemu`].
#![allow(unreachable_pub, reason = "the library exports items of the modules that it shares with the plugin")]

mod entry;
#[path = "../src/grant.rs"]
#[allow(dead_code, reason = "some of it is for the server")]
mod grant;
#[path = "../src/layout.rs"]
#[allow(dead_code, reason = "some of it is for the server")]
mod layout;
#[path = "../src/linux.rs"]
#[allow(dead_code, reason = "some of it is for the server")]
mod linux;
mod lockstep;
#[path = "../src/producer.rs"]
mod producer;
mod qemu;
mod router;
mod scheduler;
