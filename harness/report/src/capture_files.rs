//! The results that other programs show: the timeline and the packet capture.

use std::io::Write;
use std::sync::Once;

use hfi1_model::{Host, Simulation, Timing};

use crate::capture::{CAPTURE_FILE, Capture, DISSECTOR, DISSECTOR_FILE, TIMELINE_FILE, Timeline};
use crate::output::{OutFolder, OutputError, Problem};
use crate::tell;

pub(crate) struct CaptureFiles {
    /// `None` if another process has the files, and so sees their failures.
    folder: Option<OutFolder>,
    timeline: Timeline,
    capture: Option<Capture>,
    limit_told: Once,
}

impl CaptureFiles {
    pub(crate) fn create(folder: &OutFolder, packets: bool, timing: &Timing) -> Result<Self, OutputError> {
        let create_capture = || {
            let written = folder.create(DISSECTOR_FILE)?.write_all(DISSECTOR.as_bytes());
            written.map_err(|cause| folder.error(DISSECTOR_FILE, cause.into()))?;
            folder.create(CAPTURE_FILE).map(Capture::to_file)
        };
        Ok(Self {
            folder: Some(folder.clone()),
            timeline: Timeline::to_file(folder.create(TIMELINE_FILE)?).with_timing(timing),
            capture: packets.then(create_capture).transpose()?,
            limit_told: Once::new(),
        })
    }

    /// Sends each file to the writer that `open` gives for its name.
    pub(crate) fn send<W: Write + Send + 'static>(
        open: impl Fn(&str) -> W,
        packets: bool,
        timing: &Timing,
    ) -> Self {
        Self {
            folder: None,
            timeline: Timeline::new(open(TIMELINE_FILE)).with_timing(timing),
            capture: packets.then(|| Capture::new(open(CAPTURE_FILE))),
            limit_told: Once::new(),
        }
    }

    pub(crate) fn attach(&self, simulation: &mut Simulation<impl Host>) {
        simulation.add_sink(Timeline::events(), self.timeline.clone());
        self.capture.iter().for_each(|capture| simulation.add_sink(Capture::events(), capture.clone()));
    }

    /// Brings the files up to date, and gives their failures so far.
    pub(crate) fn save(&self) -> impl Iterator<Item = OutputError> {
        let timeline = (TIMELINE_FILE, self.timeline.flush(), self.timeline.losses());
        if let Some(time) = timeline.2.limit_reached {
            let limit = Timeline::LIMIT >> 20;
            self.limit_told.call_once(|| {
                tell(format_args!("{TIMELINE_FILE} ends at {time} s, at its limit of {limit} MiB"))
            });
        }
        let capture = self.capture.as_ref().map(|capture| (CAPTURE_FILE, capture.flush(), capture.losses()));
        std::iter::once(timeline).chain(capture).filter_map(|(name, flushed, losses)| {
            let problem = Problem::EventsLost { count: losses.unwritten, cause: flushed.err()? };
            Some(self.folder.as_ref()?.error(name, problem))
        })
    }
}
