//! A second command or shell in a running guest.
//!
//! A [`client`] connects to the run's [`broker`], which carries the frames of all clients over one virtio port to an
//! [`agent`] in the guest. The agent is started when the first client comes.

mod agent;
mod broker;
mod client;
mod frame;

pub use agent::serve_as_agent;
pub(crate) use broker::Broker;
pub use client::exec;
