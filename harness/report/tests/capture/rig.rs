//! HFIs that are recorded from power-on.

use std::path::PathBuf;

use hfi1_csr::fields::RcvBypass;
use hfi1_csr::flags::SendChecks;
use hfi1_model::lab::{self, Header, Lab, PioContext, PioOptions, ReceiveOptions, Receiver, reg};
use hfi1_model::{Event, HfiId, Instance, Node, Setup, Sink, Span, Time};
use hfi1_report::capture::{CAPTURE_FILE, Capture, TIMELINE_FILE, Timeline};
use hfi1_wire::Pbc;
use tempfile::TempDir;

use crate::perfetto::Trace;
use crate::tshark::Tshark;

pub(crate) struct Rig {
    pub(crate) lab: Lab,
    pub(crate) here: HfiId,
    pub(crate) there: HfiId,
    /// On `here`, which has LID 2.
    pub(crate) sender: PioContext,
    /// On `there`, which has LID 3.
    pub(crate) receiver: Receiver,
    pub(crate) capture: Capture,
    pub(crate) timeline: Timeline,
    folder: TempDir,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with(Setup::new(2), |capture, timeline| (capture, timeline))
    }

    /// `choose` may change or replace the recordings.
    pub(crate) fn with(setup: Setup, choose: impl FnOnce(Capture, Timeline) -> (Capture, Timeline)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (capture, timeline) = choose(
            Capture::create(&folder.path().join(CAPTURE_FILE)).unwrap(),
            Timeline::create(&folder.path().join(TIMELINE_FILE)).unwrap().with_timing(&setup.timing),
        );
        let mut simulation = lab::simulation(setup).unwrap();
        let mut sinks = (capture.clone(), timeline.clone());
        simulation.trace(
            Capture::events().union(Timeline::events()),
            move |time: Time, node: Node, event: &Event| {
                sinks.0.record(time, node, event);
                sinks.1.record(time, node, event);
            },
        );
        let mut lab = Lab::new(simulation).unwrap();
        let (here, there) = (lab.hfi(0).unwrap(), lab.hfi(1).unwrap());
        let sender = lab.open_pio(here, PioOptions::default()).unwrap();
        let receiver = lab.open_receiver(there, ReceiveOptions::default()).unwrap();
        Self { lab, here, there, sender, receiver, capture, timeline, folder }
    }

    pub(crate) fn ud(&self) -> Header {
        Header::ud(self.here, &self.receiver)
    }

    /// Sends by PIO, and waits until the packet has arrived.
    pub(crate) fn send(&mut self, header: Header, payload: &[u8]) {
        self.sender.send(&mut self.lab, &header, payload).unwrap();
        self.settle();
    }

    /// Sends any bytes likewise, past the send checks.
    pub(crate) fn send_raw(&mut self, pbc: Pbc, contents: &[u8]) {
        self.lab.write(self.here, reg::SEND_CTXT_CHECK_ENABLE, self.sender.context(), SendChecks::empty());
        let pbc = pbc.with_dwords((Pbc::BYTES + contents.len()) / 4);
        self.sender.send_unchecked(&mut self.lab, &pbc.into_bits().to_le_bytes(), contents);
        self.settle();
    }

    /// Sends so many packets, and takes each from the queue.
    pub(crate) fn stream(&mut self, packets: u32) {
        for psn in 0..packets {
            self.send(self.ud().psn(psn), &[0x5a; 64]);
            assert_eq!(self.receiver.poll(&self.lab).map(|packet| packet.psn()), Some(psn));
            self.receiver.release(&mut self.lab);
        }
    }

    pub(crate) fn admit_16b(&mut self, admit: bool) {
        let control = self.lab.read(self.there, reg::RCV_CTRL, ()).with_bypass(admit);
        self.lab.write(self.there, reg::RCV_CTRL, (), control);
        let context = self.receiver.context().index() as u8;
        self.lab.write(
            self.there,
            reg::RCV_BYPASS,
            (),
            RcvBypass::new().with_context(context).with_header_dwords(4),
        );
    }

    pub(crate) fn settle(&mut self) {
        self.lab.wait(Span::micros(20));
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn tshark(&self) -> Tshark {
        self.capture.flush().unwrap();
        Tshark::reading(self.path(CAPTURE_FILE))
    }

    pub(crate) fn trace(&self) -> Trace {
        self.timeline.flush().unwrap();
        Trace::read(&self.path(TIMELINE_FILE))
    }
}
