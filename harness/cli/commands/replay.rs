//! `hfi1-sim replay`.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use hfi1_model::{Selection, Simulation};
use hfi1_record::{Divergence, Ending, Error, Outcome, Recording, ReplayHost, is_recording};
use hfi1_report::{JunitPlace, Outputs, tell};

use crate::args::result::ResultArgs;
use crate::exit::Failure;
use crate::stdout::print;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What --record has written. Without --trace, the same events are traced as then
    file: PathBuf,

    #[command(flatten)]
    results: ResultArgs,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let unreadable = |error| unreplayable(&args.file, error);
    let recording = Recording::open(BufReader::new(open_seekable(&args.file)?)).map_err(unreadable)?;
    let setup = recording.setup.clone();
    let release = recording.release.clone();
    let options = args.results.options();
    let start = Instant::now();
    options.traced.check(setup.hfis).map_err(Failure::input)?;
    let mut simulation = Simulation::new(setup.clone(), ReplayHost::default()).map_err(Failure::input)?;
    let outputs =
        Outputs::claim(options.folder.as_deref(), None, &JunitPlace::Nowhere).map_err(Failure::input)?;
    let results = options.attach(&mut simulation, &setup, outputs.folder.as_ref()).map_err(Failure::input)?;
    outputs.start().map_err(Failure::twin)?;

    let outcome = recording.replay(&mut simulation, &mut |simulation, events| {
        if !args.results.names_events() {
            match events.parse::<Selection>() {
                Ok(traced) => {
                    results.note_selection(&traced, simulation);
                    simulation.select(traced.filter());
                }
                Err(error) => {
                    tell(format_args!("the events that were traced cannot be traced again: {error}"))
                }
            }
        }
    });
    let saved = results.save(&simulation);
    let Outcome { ending, divergence } = outcome.map_err(unreadable)?;
    let now = simulation.now();
    saved.map_err(Failure::twin)?;
    hfi1_report::tell_findings(&simulation);
    if ending == Ending::Cut {
        tell(format_args!("the recording is cut off at {now} s, as by a crash; replayed up to the cut"));
    }
    if let Some(Divergence { time, first, differences }) = divergence {
        return Err(Failure::check(format_args!(
            "the replay diverges at {time} s: {first}. It went on to the end at {now} s; differences in all: \
             {differences}. The model differs from that of hfi1-sim {}, which made the recording",
            release.escape_debug()
        )));
    }
    print(format_args!("replayed {now} s in {:.3} s, with no difference", start.elapsed().as_secs_f64()))?;
    options.objection(&simulation).map(Failure::check).map_or(Ok(ExitCode::SUCCESS), Err)
}

fn unreplayable(path: &Path, error: Error) -> Failure {
    Failure::input(format_args!("cannot replay {path:?}: {error}"))
}

/// A recording is read twice, to check it and to replay it, so one that comes from a pipe is copied first.
fn open_seekable(path: &Path) -> Result<File, Failure> {
    let unreadable = |error| unreplayable(path, Error::Read(error));
    let mut file = File::open(path).map_err(unreadable)?;
    if file.rewind().is_ok() {
        return Ok(file);
    }
    let mut start = Vec::new();
    (&file).take(64).read_to_end(&mut start).map_err(unreadable)?;
    if !is_recording(&start[..]) {
        return Err(unreplayable(path, Error::NotARecording));
    }
    let copy = tempfile::tempfile().and_then(|mut copy| {
        copy.write_all(&start)?;
        io::copy(&mut file, &mut copy)?;
        Ok(copy)
    });
    copy.map_err(|error| {
        Failure::twin(format_args!("cannot copy {path:?} to a temporary file: {error}; make room in TMPDIR"))
    })
}
