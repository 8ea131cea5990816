//! The files under `--out`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hfi1_model::{Event, EventSet, Host, Node, Simulation, Time, Timing};

use crate::counters::CountersFile;
use crate::destination::Destination;
use crate::error::{WriteError, writing};
use crate::pictures::Pictures;
use crate::{Selection, json, trace};

const TRACE: &str = "device.trace";
const JSON_TRACE: &str = "device.jsonl";
const COUNTERS: &str = "counters.json";

fn create(path: &Path) -> Result<Arc<Destination>, WriteError> {
    File::create(path).map(Destination::new).map_err(writing(path))
}

/// Where a simulation's results go: to a folder, or without one, the trace alone to standard error.
pub struct Results {
    folder: Option<PathBuf>,
    trace: Arc<Destination>,
    json: Option<Arc<Destination>>,
    pictures: Option<Pictures>,
}

impl Results {
    /// Creates the folder if it is missing, and starts an empty trace.
    pub fn create(folder: Option<&Path>) -> Result<Self, WriteError> {
        let trace = match folder {
            Some(folder) => {
                fs::create_dir_all(folder).map_err(writing(folder))?;
                create(&folder.join(TRACE))?
            }
            None => Destination::new(io::stderr()),
        };
        Ok(Self { folder: folder.map(Path::to_owned), trace, json: None, pictures: None })
    }

    /// If that is `wanted`, keeps the trace in the folder as JSON Lines too.
    pub fn with_json(mut self, wanted: bool) -> Result<Self, WriteError> {
        let folder = self.folder.as_ref().filter(|_| wanted);
        self.json = folder.map(|folder| create(&folder.join(JSON_TRACE))).transpose()?;
        Ok(self)
    }

    /// Keeps a timeline in the folder, and a packet `capture` if that is wanted.
    pub fn with_pictures(mut self, capture: bool, timing: &Timing) -> Result<Self, WriteError> {
        self.pictures =
            self.folder.as_ref().map(|folder| Pictures::create(folder, capture, timing)).transpose()?;
        Ok(self)
    }

    /// Makes `simulation` add events to the trace. [`Simulation::select`] changes later which they are.
    pub fn attach(&self, simulation: &mut Simulation<impl Host>, selection: &Selection) {
        let (text, json) = (self.trace.clone(), self.json.clone());
        simulation.trace(EventSet::default(), move |time: Time, node: Node, event: &Event| {
            text.add(|buffer| trace::write(buffer, time, node, event));
            if let Some(json) = &json {
                json.add(|buffer| json::write(buffer, time, node, event));
            }
        });
        simulation.select(selection.filter());
        self.pictures.iter().for_each(|pictures| pictures.attach(simulation));
    }

    /// Notes in the trace's file which events it gets from now on.
    pub fn note_selection(&self, selection: &Selection, hfis: usize) {
        if let Some(header) = trace::header(selection, hfis).filter(|_| self.folder.is_some()) {
            self.trace.add(|buffer| buffer.extend(header.bytes()));
        }
    }

    /// Where the guest kernel's messages belong.
    pub fn console_log(&self) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join("console.log"))
    }

    /// Brings the files up to date. A reader never finds the counters half written.
    pub fn save(&self, simulation: &Simulation<impl Host>) -> Result<(), WriteError> {
        let losses =
            [(TRACE, self.trace.settle()), (JSON_TRACE, self.json.as_ref().and_then(|json| json.settle()))];
        // A reader of standard error that has gone away is no failure of the twin.
        let Some(folder) = &self.folder else { return Ok(()) };
        let worst = losses
            .into_iter()
            .filter_map(|(name, loss)| {
                loss.map(|loss| WriteError { path: folder.join(name), cause: loss.cause, lost: loss.lines })
            })
            .chain(self.pictures.iter().flat_map(Pictures::save))
            .max_by_key(|error| error.lost);
        let counters = CountersFile::of(simulation, worst.as_ref().map_or(0, |error| error.lost));
        let (draft, path) = (folder.join(format!(".{COUNTERS}")), folder.join(COUNTERS));
        let saved = serde_json::to_string_pretty(&counters)
            .map_err(io::Error::from)
            .and_then(|json| fs::write(&draft, json + "\n"))
            .and_then(|()| fs::rename(&draft, &path))
            .map_err(writing(&path));
        // On a full disk the counters fail too, and only the message can tell of the loss.
        worst.map_or(saved, Err)
    }
}
