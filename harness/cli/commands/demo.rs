//! `hfi1-sim demo`.

use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use hfi1_guest::{Job, Script, Slots};
use hfi1_model::{Counters, Event, EventKind, EventSet, Host, Node, Setup, Simulation, Time};

use crate::args::guest::BootArgs;
use crate::args::result::ResultArgs;
use crate::failure::{Failure, print};
use crate::machine::Machine;
use crate::outputs::JunitPlace;

const TIME_LIMIT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    results: ResultArgs,

    #[command(flatten)]
    boot: BootArgs,
}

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

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let job = Job::Script(Script::for_sh(include_str!("demo.sh")));
    let mut machine = Machine::new(
        Setup::default(),
        1,
        Slots::RootPorts,
        &args.results,
        &Default::default(),
        JunitPlace::Nowhere,
        job,
    )?;
    machine.run.timeout = Some(TIME_LIMIT);

    let (sender, lines) = mpsc::channel();
    let (mut index, mut taken) = (0, 0);
    machine.twin.simulation.add_sink(EventSet::of(&WATCHED), move |time: Time, node: Node, event: &Event| {
        let Some(excerpt) = EXCERPTS.get(index) else { return };
        if (taken > 0 || (excerpt.starts)(event)) && (excerpt.includes)(node, event) {
            let _ = sender.send((index, hfi1_report::line(time, node, event).to_string()));
            (index, taken) = if taken + 1 < excerpt.lines { (index, taken + 1) } else { (index + 1, 0) };
        }
    });
    let parts = args.boot.configure(&mut machine.run);
    let code = machine.boot(&parts, std::io::stdout())?.exit_code();
    if code == 0 {
        let lines: Vec<_> = lines.try_iter().collect();
        for (index, excerpt) in EXCERPTS.iter().enumerate() {
            print(format_args!("\n== The device's side: {}", excerpt.title))?;
            lines.iter().filter(|line| line.0 == index).try_for_each(|(_, line)| print(line))?;
        }
        print_counters(&machine.twin.simulation)?;
        print(
            "\nNext: `hfi1-sim run` gives you a shell in this guest, and `hfi1-sim trace list` the events.",
        )?;
    }
    Ok(code.into())
}

fn print_counters(simulation: &Simulation<impl Host>) -> Result<(), Failure> {
    type Row = (&'static str, fn(&Counters) -> u64);
    let rows: [Row; 7] = [
        ("packets sent by PIO", |counters| counters.pio_packets),
        ("packets sent by SDMA", |counters| counters.sdma_packets),
        ("packets received", |counters| counters.rx_packets),
        ("packets dropped", |counters| counters.rx_dropped + counters.tx_dropped),
        ("credit returns", |counters| counters.credit_returns),
        ("SDMA descriptors", |counters| counters.sdma_descriptors),
        ("interrupts", |counters| counters.interrupts),
    ];
    let names: String = simulation.hfis().map(|hfi| format!("{:>10}", hfi.to_string())).collect();
    print(format_args!("\n== The device's counters\n{:22}{names}", ""))?;
    rows.into_iter().try_for_each(|(name, value)| {
        let values: String =
            simulation.hfis().map(|hfi| format!("{:10}", value(simulation.counters(hfi)))).collect();
        print(format_args!("{name:22}{values}"))
    })
}
