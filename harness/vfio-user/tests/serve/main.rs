//! The server with the real model behind it, as its clients see it.

mod abuse;
mod binding;
mod clients;
mod independent;
mod interrupts;
mod memory;
mod protocol;
mod raw;
mod rig;
mod rings;
mod virtual_clock;
