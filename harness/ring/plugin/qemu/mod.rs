//! All that the plugin assumes of QEMU. Each file begins with its assumptions.
#![expect(unsafe_code, reason = "the plugin calls and replaces QEMU's private functions")]

pub(crate) mod clock;
mod cpus;
mod main_loop;
mod requests;
mod root_port;
mod symbols;
mod vfio;

pub(crate) use clock::replace_clock;
pub(crate) use cpus::{Cpu, Exit, Machine, take_over_cpus};
pub(crate) use vfio::route_accesses;
