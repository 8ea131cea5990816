//! Two HFIs at work, for a target to disturb.

use std::fmt::Write;

use hfi1_model::lab::{
    self, Buffer, Driver, Header, Hosts, Lab, PioContext, PioOptions, ReceiveOptions, Receiver, SdmaEngine,
    SdmaOptions,
};
use hfi1_model::{
    Event, EventKind, EventSet, Fabric, HfiId, Host, Node, Setup, Simulation, Sink, Span, Time,
};

/// Far more than the longest rings can cause.
const MOST_EVENTS: usize = 3_000_000;

pub(crate) struct Rig {
    pub(crate) lab: Lab,
    pub(crate) hfis: [HfiId; 2],
    pub(crate) pio: PioContext,
    pub(crate) engine: SdmaEngine,
    /// The first is context 0.
    pub(crate) receivers: [Receiver; 2],
    pub(crate) payload: Buffer,
    /// An RC, a UD, an eager and an expected packet for the second receiver.
    pub(crate) headers: [Header; 4],
}

pub(crate) fn setup(cable: bool) -> Setup {
    let mut setup = Setup::new(2);
    setup.fabric = if cable { Fabric::Cable } else { Fabric::UnmanagedSwitch };
    setup
}

/// Works out the text and the fields of each event, which look at the guest's bytes too.
pub(crate) fn spell_out() -> impl Sink {
    let mut text = String::new();
    move |_: Time, node: Node, event: &Event| {
        text.clear();
        write!(text, "{}", event.text(node)).unwrap();
        hfi1_trace::visit_fields(event, &mut |name, _| {
            assert!(hfi1_trace::field_names(event.kind()).any(|listed| listed == name), "{name} in {text}");
        });
    }
}

pub(crate) fn all_events() -> EventSet {
    EventSet::of(EventKind::ALL)
}

pub(crate) fn run(simulation: &mut Simulation<impl Host>, span: Span) {
    let limit = simulation.now() + span;
    assert!((0..MOST_EVENTS).any(|_| !simulation.step(limit)), "the events never end");
    simulation.run_until(limit);
}

impl Rig {
    pub(crate) fn new(simulation: Simulation<Hosts>) -> Self {
        Self::open(simulation).expect("a sound model comes up")
    }

    fn open(simulation: Simulation<Hosts>) -> Result<Self, lab::Error> {
        let mut lab = Driver::new(simulation)?;
        let hfis @ [here, there] = [lab.hfi(0)?, lab.hfi(1)?];
        let engine = lab.open_sdma(here, SdmaOptions::default().descriptors(64).head_in_memory(true))?;
        let pio = lab.open_pio(here, PioOptions::default().credits(300))?;
        let small = ReceiveOptions::default().headers(32).eager_bytes(4096).tids(8).interrupt(true);
        let receivers = [lab.open_receiver(there, small.number(Some(0)))?, lab.open_receiver(there, small)?];
        let payload = lab.allocate(here, 8192)?;
        let page = lab.allocate(there, 8192)?;
        let to = &receivers[1];
        let tid = to.expect(&mut lab, 0, page)?;
        to.start_flow(&mut lab, 0, 0)?;
        let headers = [
            Header::rc(here, to),
            Header::ud(here, to),
            Header::eager(here, to),
            Header::expected(here, to, tid, 0),
        ];
        lab.backend_mut().trace(all_events(), spell_out());
        Ok(Self { lab, hfis, pio, engine, receivers, payload, headers })
    }

    pub(crate) fn consume(&mut self) {
        for receiver in &mut self.receivers {
            (0..32).take_while(|_| receiver.poll(&self.lab).is_some()).for_each(drop);
            receiver.release(&mut self.lab);
        }
    }
}
