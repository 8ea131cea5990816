//! The options that choose a timing profile.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::builder::TypedValueParser;
use hfi1_model::Timing;
use hfi1_predict::Profile;

use crate::exit::Failure;

/// At this scale a 4 KiB packet takes 33 ms, and a few more would outlast the timeouts of verbs and PSM2.
const LARGEST_SCALE: i64 = 100_000;

#[derive(clap::Args)]
pub(crate) struct ProfileArgs {
    /// A timing profile in TOML. `hfi1-sim timing` prints the default one
    #[arg(long, value_name = "FILE")]
    timing: Option<PathBuf>,
}

impl ProfileArgs {
    pub(crate) fn read(&self) -> Result<Profile, Failure> {
        self.timing.as_deref().map_or_else(|| Ok(Profile::default()), Profile::read).map_err(Failure::input)
    }
}

#[derive(clap::Args)]
pub(crate) struct TimingArgs {
    #[command(flatten)]
    pub(crate) profile: ProfileArgs,

    /// Seed of all randomness
    #[arg(long, value_name = "N", default_value_t = Timing::default().seed)]
    pub(crate) seed: u64,
}

impl TimingArgs {
    pub(crate) fn timing(&self) -> Result<Timing, Failure> {
        let mut timing = self.profile.read()?.timing();
        timing.seed = self.seed;
        Ok(timing)
    }
}

#[derive(clap::Args)]
pub(crate) struct ScaleArgs {
    /// Move data packets N times slower, so that a slow guest sees credits run out and rings fill
    #[arg(
        long,
        value_name = "N",
        default_value = "1",
        value_parser = clap::value_parser!(u32).range(1..=LARGEST_SCALE).try_map(NonZeroU32::try_from),
    )]
    time_scale: NonZeroU32,
}

impl ScaleArgs {
    pub(crate) fn apply(&self, mut timing: Timing) -> Timing {
        timing.time_scale = self.time_scale;
        timing
    }
}
