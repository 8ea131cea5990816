//! The timing profile as a file, and predictions of a card's speed from running the model with it.
//!
//! Two modelled processes run a benchmark over a modelled PSM2, on two HFIs of the simulation. A fabric of many
//! HFIs gets plain streams of packets.
#![forbid(unsafe_code)]

mod benchmark;
mod costs;
mod executor;
mod fabric;
mod measured;
mod plot;
mod profile;
mod psm2;
mod size;
mod stopwatch;
mod table;

pub use crate::benchmark::{Benchmark, Breakdown, Prediction, predict};
pub use crate::fabric::{FabricPrediction, Latency, Pattern, predict_fabric};
pub use crate::measured::Measurements;
pub use crate::plot::plot;
pub use crate::profile::{Profile, ProfileError};
pub use crate::psm2::Protocol;
pub use crate::size::{Size, SizeError};
pub use crate::stopwatch::Phase;
pub use crate::table::Table;

/// Why a prediction failed. No profile that can be read should cause one.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The driver could not set something up.
    #[error("the simulated hosts failed: {0}")]
    Driver(#[from] hfi1_model::lab::Error),
    /// A packet came damaged or not at all.
    #[error("the simulated hosts lost a packet; please report this, with the timing profile")]
    Lost,
    /// The plot could not be drawn.
    #[error("cannot draw the plot: {0}")]
    Plot(String),
}
