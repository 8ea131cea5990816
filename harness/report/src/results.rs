//! The files under `--out`.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hfi1_model::{Event, EventSet, Host, Node, Selection, Setup, Simulation, Time, Timing};

use crate::capture_files::{self, CaptureFiles};
use crate::counters::CountersFile;
use crate::destination::{Destination, Loss};
use crate::merge::{MergedFiles, RecordKind, Unmerged};
use crate::output::{OutFolder, OutputError, OutputKind, Problem};
use crate::{draw, json, trace};

const TRACE: &str = "device.trace";
const JSON_TRACE: &str = "device.jsonl";
const COUNTERS: &str = "counters.json";
const DRAWING: &str = "fabric.dot";

/// The results that are written only on request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extras {
    /// The trace as JSON Lines.
    pub jsonl: bool,
    /// A capture of the packets.
    pub pcap: bool,
}

/// What the user wants kept of a run.
#[derive(Clone, Debug)]
pub struct ResultOptions {
    /// The folder of `--out`.
    pub folder: Option<PathBuf>,
    /// The events that go to the trace.
    pub traced: Selection,
    /// The results beyond the usual ones.
    pub extras: Extras,
    /// Whether a report of the checker, or a fault that never fired, fails the run.
    pub strict: bool,
}

impl ResultOptions {
    /// Creates the results in the claimed `folder`, and makes `simulation` fill them and tell the checker's reports.
    pub fn attach(
        &self,
        simulation: &mut Simulation<impl Host>,
        setup: &Setup,
        folder: Option<&OutFolder>,
    ) -> Result<Results, OutputError> {
        Ok(self.connect(self.create(simulation, setup, folder)?, simulation))
    }

    /// The same for the first part of a fabric. Its `events` go to the merging of all parts', which is to fill the files
    /// that this returns.
    pub fn attach_to_first_part(
        &self,
        simulation: &mut Simulation<impl Host>,
        setup: &Setup,
        folder: Option<&OutFolder>,
        events: impl Write + Send + 'static,
    ) -> Result<(Results, MergedFiles), OutputError> {
        let results = self.create(simulation, setup, folder)?;
        let (timeline, capture) = results.captures.as_ref().map(|files| files.share(simulation)).unzip();
        let (text, json) = (results.text.clone(), results.json.clone());
        let files = MergedFiles { text, json, timeline, capture: capture.flatten() };
        Ok((self.connect_part(results, simulation, setup, 0, Unmerged::new(events)), files))
    }

    /// The same for any other `part`, which has no files.
    pub fn attach_to_further_part(
        &self,
        simulation: &mut Simulation<impl Host>,
        setup: &Setup,
        part: usize,
        events: impl Write + Send + 'static,
    ) -> Results {
        let json = self.extras.jsonl.then(|| Destination::new(io::sink()));
        self.connect_part(
            Results { json, ..Results::default() },
            simulation,
            setup,
            part,
            Unmerged::new(events),
        )
    }

    fn connect_part(
        &self,
        results: Results,
        simulation: &mut Simulation<impl Host>,
        setup: &Setup,
        part: usize,
        unmerged: Unmerged,
    ) -> Results {
        if self.folder.is_some() {
            capture_files::encode_part(simulation, part, self.extras.pcap, &setup.timing, &unmerged);
        }
        self.connect(Results { unmerged: Some(unmerged), ..results }, simulation)
    }

    fn create(
        &self,
        simulation: &Simulation<impl Host>,
        setup: &Setup,
        folder: Option<&OutFolder>,
    ) -> Result<Results, OutputError> {
        folder.filter(|_| has_several_switches(simulation)).map_or(Ok(()), |folder| folder.check(DRAWING))?;
        Results::create(folder, self.extras, &setup.timing)
    }

    fn connect(&self, results: Results, simulation: &mut Simulation<impl Host>) -> Results {
        results.note_selection(&self.traced, simulation);
        results.attach(simulation, &self.traced);
        crate::findings::announce_mistakes(simulation);
        results
    }

    /// Why a `simulation` that has ended fails the run, if it does.
    pub fn objection(&self, simulation: &Simulation<impl Host>) -> Option<String> {
        crate::strict_objection(simulation).filter(|_| self.strict)
    }
}

/// Where a simulation's results go: to a folder, or without one, the trace alone to standard error.
pub struct Results {
    folder: Option<OutFolder>,
    text: Arc<Destination>,
    json: Option<Arc<Destination>>,
    captures: Option<CaptureFiles>,
    /// Takes the events of a part of a fabric, which reach the files only by merging.
    unmerged: Option<Unmerged>,
}

impl Default for Results {
    fn default() -> Self {
        Self {
            folder: None,
            text: Destination::new(io::stderr()),
            json: None,
            captures: None,
            unmerged: None,
        }
    }
}

impl Results {
    /// Creates the files. They replace the earlier ones at [`OutFolder::start`].
    pub fn create(folder: Option<&OutFolder>, extras: Extras, timing: &Timing) -> Result<Self, OutputError> {
        let Some(folder) = folder else { return Ok(Self::default()) };
        let create = |name| folder.create(name).map(Destination::new);
        folder.check(COUNTERS)?;
        Ok(Self {
            folder: Some(folder.clone()),
            text: create(TRACE)?,
            json: extras.jsonl.then(|| create(JSON_TRACE)).transpose()?,
            captures: Some(CaptureFiles::create(folder, extras.pcap, timing)?),
            unmerged: None,
        })
    }

    /// Makes `simulation` add events to the trace. [`Simulation::select`] changes later which they are.
    pub fn attach(&self, simulation: &mut Simulation<impl Host>, selection: &Selection) {
        let text = self.outlet(&self.text, RecordKind::Text);
        let json = self.json.as_ref().map(|json| self.outlet(json, RecordKind::Json));
        simulation.trace(EventSet::default(), move |time: Time, node: Node, event: &Event| {
            text.add(time, |buffer| trace::write(buffer, time, node, event));
            if let Some(json) = &json {
                json.add(time, |buffer| json::write(buffer, time, node, event));
            }
        });
        simulation.select(selection.filter());
        if let (Some(captures), None) = (&self.captures, &self.unmerged) {
            captures.attach(simulation);
        }
    }

    /// Notes in the trace's file which events it gets from now on.
    pub fn note_selection(&self, selection: &Selection, simulation: &Simulation<impl Host>) {
        if let Some(header) =
            trace::header(selection, simulation.hfis().count()).filter(|_| self.folder.is_some())
        {
            self.outlet(&self.text, RecordKind::Text)
                .add(simulation.now(), |buffer| buffer.extend(header.bytes()));
        }
    }

    fn outlet(&self, file: &Arc<Destination>, kind: RecordKind) -> Outlet {
        match &self.unmerged {
            Some(unmerged) => Outlet::Unmerged(unmerged.clone(), kind),
            None => Outlet::File(Arc::clone(file)),
        }
    }

    /// Passes on the events of a part up to `now`, so that the merging can go so far.
    pub fn release_events(&self, now: Time) {
        self.unmerged.iter().for_each(|unmerged| unmerged.release(now));
    }

    /// The bytes of a part's events since the last [`Self::release_events`].
    pub fn unreleased_bytes(&self) -> u64 {
        self.unmerged.as_ref().map_or(0, Unmerged::bytes_since_mark)
    }

    /// Brings the files up to date. A reader never finds the counters half written.
    pub fn save(&self, simulation: &Simulation<impl Host>) -> Result<(), OutputError> {
        let problem = |Loss { lines, cause }| Problem::EventsLost { count: lines, cause };
        let Self { text, json, .. } = self;
        let Some(folder) = &self.folder else {
            // A reader of standard error that has closed its pipe wants no more.
            let loss = text.settle().filter(|loss| loss.cause.kind() != ErrorKind::BrokenPipe);
            return loss
                .map_or(Ok(()), |loss| Err(problem(loss).with(Path::new("/dev/stderr"), OutputKind::Trace)));
        };
        let losses = [(TRACE, text.settle()), (JSON_TRACE, json.as_ref().and_then(|json| json.settle()))];
        let worst = losses
            .into_iter()
            .filter_map(|(name, loss)| Some(folder.error(name, problem(loss?))))
            .chain(self.captures.iter().flat_map(CaptureFiles::save))
            .max_by_key(OutputError::events_lost);
        let counters = CountersFile::of(simulation, worst.as_ref().map_or(0, OutputError::events_lost));
        let json = serde_json::to_string_pretty(&counters).expect("counters are numbers under names");
        let saved = folder.replace(COUNTERS, (json + "\n").as_bytes());
        let saved =
            saved.and_then(|()| match has_several_switches(simulation).then(|| draw(simulation)).flatten() {
                Some(drawing) => folder.replace(DRAWING, drawing.as_bytes()),
                None => Ok(()),
            });
        // On a full disk the counters fail too, and only the message can tell of the loss.
        worst.map_or(saved, Err)
    }
}

/// Where the lines of one kind go.
enum Outlet {
    File(Arc<Destination>),
    Unmerged(Unmerged, RecordKind),
}

impl Outlet {
    fn add(&self, time: Time, fill: impl FnOnce(&mut Vec<u8>)) {
        match self {
            Self::File(file) => file.add(fill),
            Self::Unmerged(records, kind) => _ = records.add(time, *kind, fill),
        }
    }
}

fn has_several_switches(simulation: &Simulation<impl Host>) -> bool {
    simulation.topology().is_some_and(|topology| topology.switches().len() > 1)
}
