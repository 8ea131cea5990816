//! The options that choose a timing profile.

use hfi1_model::Timing;

use crate::failure::Failure;

#[derive(clap::Args)]
pub(crate) struct TimingArgs {
    /// Seed of all randomness
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) seed: u64,
}

impl TimingArgs {
    pub(crate) fn timing(&self) -> Result<Timing, Failure> {
        Ok(Timing::default())
    }
}

#[derive(clap::Args)]
pub(crate) struct ScaleArgs {}

impl ScaleArgs {
    pub(crate) fn apply(&self, timing: Timing) -> Timing {
        timing
    }
}
