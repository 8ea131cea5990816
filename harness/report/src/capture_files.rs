//! The results that other programs show: the timeline and the packet capture.

use std::io::Write;
use std::sync::Once;

use hfi1_model::{Event, Host, Node, Simulation, Time, Timing};

use crate::capture::{
    CAPTURE_FILE, Capture, DISSECTOR, DISSECTOR_FILE, FileSink, Format, Pcapng, Perfetto, TIMELINE_FILE,
    Timeline,
};
use crate::merge::{RecordKind, Unmerged};
use crate::output::{OutFolder, OutputError, Problem};
use crate::tell;

pub(crate) struct CaptureFiles {
    folder: OutFolder,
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
            folder: folder.clone(),
            timeline: Timeline::to_file(folder.create(TIMELINE_FILE)?).with_timing(timing),
            capture: packets.then(create_capture).transpose()?,
            limit_told: Once::new(),
        })
    }

    pub(crate) fn attach(&self, simulation: &mut Simulation<impl Host>) {
        simulation.add_sink(Timeline::events(), self.timeline.clone());
        self.capture.iter().for_each(|capture| simulation.add_sink(Capture::events(), capture.clone()));
    }

    /// Makes these the files that all parts of the `simulation`'s fabric share, in place of [`Self::attach`].
    pub(crate) fn share(&self, simulation: &Simulation<impl Host>) -> (Timeline, Option<Capture>) {
        let hfis = Vec::from_iter(simulation.hfis());
        self.timeline.share(&hfis);
        self.capture.iter().for_each(|capture| capture.share(&hfis));
        (self.timeline.clone(), self.capture.clone())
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
            Some(self.folder.error(name, problem))
        })
    }
}

/// Makes the `simulation` of one `part` of a fabric send its share of the timeline, and of the capture of `packets`.
pub(crate) fn encode_part(
    simulation: &mut Simulation<impl Host>,
    part: usize,
    packets: bool,
    timing: &Timing,
    unmerged: &Unmerged,
) {
    add_encoder(simulation, part, Perfetto::new(timing), RecordKind::Timeline, unmerged.clone());
    if packets {
        add_encoder(simulation, part, Pcapng::default(), RecordKind::Capture, unmerged.clone());
    }
}

fn add_encoder<F: Format + 'static>(
    simulation: &mut Simulation<impl Host>,
    part: usize,
    mut format: F,
    kind: RecordKind,
    unmerged: Unmerged,
) {
    // The shared file has its start already.
    format.begin(&mut Vec::new());
    format.share(part, &Vec::from_iter(simulation.hfis()), &mut Vec::new());
    let mut sent = 0;
    simulation.add_sink(FileSink::<F>::events(), move |time: Time, node: Node, event: &Event| {
        // A part that has filled the file by itself need not load the network with more.
        if sent <= F::LIMIT {
            sent += unmerged.add(time, kind, |out| format.encode(time, node, event, out));
        }
    });
}
