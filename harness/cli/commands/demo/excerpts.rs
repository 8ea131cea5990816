//! The few events that the demo picks out of its trace.

use std::sync::mpsc::{self, Receiver};

use hfi1_model::{Event, EventKind, EventSet, Host, Node, Simulation, Time};

use crate::exit::Failure;
use crate::stdout::print;

/// A few events in a row that tell one story. Each is looked for once the one before it is complete.
struct Excerpt {
    title: &'static str,
    starts: fn(&Event) -> bool,
    includes: fn(Node, &Event) -> bool,
    lines: usize,
}

const WATCHED: [EventKind; 9] = [
    EventKind::LinkState,
    EventKind::SubnetManager,
    EventKind::PioOutputIbhdr,
    EventKind::AckOutputIbhdr,
    EventKind::SdmaOutputIbhdr,
    EventKind::InputIbhdr,
    EventKind::CreditReturn,
    EventKind::Hfi1SdmaDescriptor,
    EventKind::Interrupt,
];

const EXCERPTS: [Excerpt; 3] = [
    Excerpt {
        title: "the first port comes up",
        starts: |event| event.kind() == EventKind::LinkState,
        includes: |node, event| match *event {
            Event::LinkState(..) => node == Node::Hfi(Default::default()),
            Event::SubnetManager(hfi, ..) => hfi == Default::default(),
            _ => false,
        },
        lines: 11,
    },
    Excerpt {
        title: "a small message leaves by PIO, arrives and is acknowledged",
        starts: |event| matches!(event, Event::PioOutput(headers) if !headers.is_management()),
        includes: |_, _| true,
        lines: 6,
    },
    Excerpt {
        title: "an SDMA engine gathers a larger one",
        starts: |event| matches!(event, Event::SdmaDescriptor(.., descriptor) if descriptor.first()),
        includes: |_, event| ["sdma", "rx"].contains(&event.kind().group()),
        lines: 4,
    },
];

/// The lines that have been found so far, each with the index of its excerpt.
pub(super) struct Excerpts(Receiver<(usize, String)>);

impl Excerpts {
    pub(super) fn watch(simulation: &mut Simulation<impl Host>) -> Self {
        let (sender, lines) = mpsc::channel();
        let mut index = 0;
        let mut taken = 0;
        simulation.add_sink(EventSet::of(&WATCHED), move |time: Time, node: Node, event: &Event| {
            let Some(excerpt) = EXCERPTS.get(index) else { return };
            if (taken > 0 || (excerpt.starts)(event)) && (excerpt.includes)(node, event) {
                let _ = sender.send((index, hfi1_report::line(time, node, event).to_string()));
                taken += 1;
            }
            if taken == excerpt.lines {
                index += 1;
                taken = 0;
            }
        });
        Self(lines)
    }

    pub(super) fn print(self) -> Result<(), Failure> {
        let lines: Vec<_> = self.0.try_iter().collect();
        for (index, excerpt) in EXCERPTS.iter().enumerate() {
            print(format_args!("\n== The device's side: {}", excerpt.title))?;
            lines.iter().filter(|line| line.0 == index).try_for_each(|(_, line)| print(line))?;
        }
        Ok(())
    }
}
