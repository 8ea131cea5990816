//! The results that other programs show: the timeline and the packet capture.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;

use hfi1_capture::{CAPTURE_FILE, Capture, DISSECTOR, DISSECTOR_FILE, TIMELINE_FILE, Timeline};
use hfi1_model::{Host, Simulation, Timing};

use crate::error::{WriteError, writing};

pub(crate) struct Pictures {
    folder: PathBuf,
    timeline: Timeline,
    capture: Option<Capture>,
    limit_told: Once,
}

impl Pictures {
    pub(crate) fn create(folder: &Path, capture: bool, timing: &Timing) -> Result<Self, WriteError> {
        let [timeline, packets, dissector] =
            [TIMELINE_FILE, CAPTURE_FILE, DISSECTOR_FILE].map(|name| folder.join(name));
        let create_capture = || {
            std::fs::write(&dissector, DISSECTOR).map_err(writing(&dissector))?;
            Capture::create(&packets).map_err(writing(&packets))
        };
        Ok(Self {
            folder: folder.to_owned(),
            timeline: Timeline::create(&timeline).map_err(writing(&timeline))?.with_timing(timing),
            capture: capture.then(create_capture).transpose()?,
            limit_told: Once::new(),
        })
    }

    pub(crate) fn attach(&self, simulation: &mut Simulation<impl Host>) {
        simulation.add_sink(Timeline::events(), self.timeline.clone());
        self.capture.iter().for_each(|capture| simulation.add_sink(Capture::events(), capture.clone()));
    }

    /// Brings the files up to date, and gives their failures so far.
    pub(crate) fn save(&self) -> impl Iterator<Item = WriteError> {
        let timeline = (TIMELINE_FILE, self.timeline.flush(), self.timeline.losses());
        if let Some(time) = timeline.2.limit_reached {
            let limit = Timeline::LIMIT >> 20;
            let tell = || {
                writeln!(
                    io::stderr(),
                    "hfi1-sim: {TIMELINE_FILE} ends at {time} s, at its limit of {limit} MiB"
                )
            };
            self.limit_told.call_once(|| drop(tell()));
        }
        let capture = self.capture.as_ref().map(|capture| (CAPTURE_FILE, capture.flush(), capture.losses()));
        std::iter::once(timeline).chain(capture).filter_map(|(name, flushed, losses)| {
            flushed.err().map(|cause| WriteError {
                path: self.folder.join(name),
                cause,
                lost: losses.unwritten,
            })
        })
    }
}
