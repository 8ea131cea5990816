//! A safe interface to the little of libibverbs that the check uses. All of the crate's `unsafe` is here.
#![expect(unsafe_code, reason = "calls into a C library")]

pub(crate) mod abi;
mod device;
mod library;
mod queue_pair;

pub(crate) use device::{Device, PORT, Port};
pub(crate) use library::Library;
pub(crate) use queue_pair::{QueuePair, WorkRequest};
