//! `hfi1-sim replay`.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use hfi1_model::Simulation;
use hfi1_record::{Cast, Ending, Error, Recording};
use hfi1_report::Selection;

use crate::failure::{Failure, print, tell};
use crate::result_args::ResultArgs;
use crate::verdict;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What --record has written. Without --trace, the same events are traced as then
    file: PathBuf,

    #[command(flatten)]
    results: ResultArgs,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let unreadable = |error| Failure::input(format_args!("cannot replay {:?}: {error}", args.file));
    let file = File::open(&args.file).map(BufReader::new).map_err(Error::Read);
    let recording = file.and_then(Recording::open).map_err(unreadable)?;
    let (setup, release, start) = (recording.setup.clone(), recording.release.clone(), Instant::now());
    args.results.traced().check(setup.hfis).map_err(Failure::input)?;
    let mut simulation = Simulation::new(setup.clone(), Cast::default()).map_err(Failure::input)?;
    let results = args.results.attach(&mut simulation, &setup)?;

    let ending = recording.replay(&mut simulation, &mut |simulation, events| {
        if !args.results.names_events() {
            match events.parse::<Selection>() {
                Ok(traced) => {
                    results.note_selection(&traced, setup.hfis);
                    simulation.select(traced.filter());
                }
                Err(error) => {
                    tell(format_args!("the events that were traced cannot be traced again: {error}"))
                }
            }
        }
    });
    let saved = results.save(&simulation);
    let (ending, now) = (ending.map_err(unreadable)?, simulation.now());
    saved.map_err(Failure::twin)?;
    verdict::sum_up(&simulation);
    match ending {
        Ending::Whole => {}
        Ending::Cut => {
            tell(format_args!("the recording is cut off at {now} s, as by a crash; replayed up to the cut"))
        }
        Ending::Diverged(difference) => {
            return Err(Failure::check(format_args!(
                "the replay diverges at {now} s: {difference}. The model differs from that of hfi1-sim {release}, \
                 which made the recording"
            )));
        }
    }
    print(format_args!("replayed {now} s in {:.3} s, with no difference", start.elapsed().as_secs_f64()))?;
    if args.results.strict {
        verdict::require_no_mistake(&simulation)?;
    }
    Ok(ExitCode::SUCCESS)
}
