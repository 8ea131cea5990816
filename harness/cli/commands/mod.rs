//! The commands: their arguments, and the wiring of the crates that do the work.

pub(crate) mod bench;
pub(crate) mod build;
pub(crate) mod cache;
pub(crate) mod demo;
pub(crate) mod exec;
pub(crate) mod fault;
pub(crate) mod inspect;
pub(crate) mod kernel_config;
pub(crate) mod predict;
pub(crate) mod replay;
pub(crate) mod run;
pub(crate) mod scenario;
pub(crate) mod serve;
pub(crate) mod smoke;
pub(crate) mod timing;
pub(crate) mod trace;
pub(crate) mod usage;
