//! `hfi1-sim predict fabric`.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueEnum;
use hfi1_model::{Setup, Span, Timing, Topology};
use hfi1_predict::{FabricPrediction, Pattern, predict_fabric};
use hfi1_report::{OutputFile, OutputKind, draw, end_name};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

use crate::args::topology::TopologyArgs;
use crate::exit::Failure;
use crate::stdout::print;

/// The time of each packet is kept, in 8 bytes.
const MAX_PACKETS: u64 = 50_000_000;
const LISTED_LINKS: usize = 10;

#[derive(Clone, Copy, Default, ValueEnum)]
enum PatternName {
    /// Each HFI sends to the next, which in a fat tree is on the next edge switch
    #[default]
    Shift,
    /// All others send to the first
    Incast,
    /// Each sends a packet to every other in turn
    AllToAll,
}

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Of a fabric")]
pub(super) struct Args {
    /// Who sends to whom [default: shift]
    #[arg(long, value_enum, ignore_case = true)]
    pattern: Option<PatternName>,

    #[command(flatten)]
    topology: TopologyArgs,

    /// The HFIs that take part [default: one on every port that the topology has for them]
    #[arg(long, value_name = "N")]
    hfis: Option<usize>,

    /// The packets of each sender [default: 256, or for an all-to-all the next whole round]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_PACKETS))]
    packets: Option<u64>,

    /// Also draw the topology for Graphviz, with each link's load and waits
    #[arg(long, value_name = "FILE.dot")]
    draw: Option<PathBuf>,
}

impl Args {
    pub(super) fn is_given(&self) -> bool {
        let Self { pattern, topology, hfis, packets, draw } = self;
        pattern.is_some() || topology.is_given() || hfis.is_some() || packets.is_some() || draw.is_some()
    }
}

pub(super) fn execute(args: &Args, timing: Timing, as_json: bool) -> Result<ExitCode, Failure> {
    let topology = args.topology.read()?;
    let hfis = args.hfis.unwrap_or_else(|| topology.clone().unwrap_or_default().hfi_ports());
    if hfis < 2 {
        return Err(Failure::input("traffic needs 2 HFIs or more; give more with --hfis or in the topology"));
    }
    let mut setup = Setup::new(hfis);
    (setup.topology, setup.timing) = (topology, timing);
    setup.check().map_err(Failure::input)?;
    let topology = setup.switches().unwrap_or_default();
    let pattern = match args.pattern.unwrap_or_default() {
        PatternName::Shift => Pattern::Shift,
        PatternName::Incast => Pattern::Incast,
        PatternName::AllToAll => Pattern::AllToAll,
    };
    let packets = args.packets.unwrap_or_else(|| pattern.usual_packets(hfis));
    let total = packets * pattern.senders(hfis) as u64;
    if total > MAX_PACKETS {
        return Err(Failure::input(format_args!(
            "{total} packets in all exceed {MAX_PACKETS}; give fewer --packets"
        )));
    }
    let drawing = args.draw.as_deref().map(|path| OutputFile::claim(path, OutputKind::Drawing));
    let drawing = drawing.transpose().map_err(Failure::input)?;

    let style = ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} packets, {eta} left");
    let bar = ProgressBar::new(total)
        .with_style(style.expect("a valid template"))
        .with_finish(ProgressFinish::AndClear);
    bar.tick();
    let prediction = predict_fabric(setup, pattern, packets, move |count| bar.set_position(count))
        .map_err(Failure::twin)?;

    if let Some((file, text)) = drawing.zip(args.draw.as_ref().and_then(|_| draw(prediction.lab.backend()))) {
        file.finish(text.as_bytes()).map_err(Failure::twin)?;
    }
    if as_json {
        print(format_args!("{:#}", document(&prediction, &topology)))?;
    } else {
        print(summary(&prediction, &topology))?;
    }
    match prediction.packets_received == total {
        true => Ok(ExitCode::SUCCESS),
        false => Err(Failure::twin(hfi1_predict::Error::Lost)),
    }
}

fn micros(span: Span) -> f64 {
    span.as_picos() as f64 / 1e6
}

fn document(prediction: &FabricPrediction, topology: &Topology) -> Value {
    let FabricPrediction { lab, senders, packets_sent, packets_received, duration, latency } = prediction;
    let hops = lab.backend().switch_counters().map(|counters| counters.forwarded + counters.between_switches);
    let waits = prediction.waits().into_iter().take(LISTED_LINKS).map(|(ends, load)| {
        let [from, to] = ends.map(|end| end_name(end, topology));
        json!({ "from": from, "to": to, "packets": load.packets, "bytes": load.bytes, "wait_us": micros(load.wait) })
    });
    json!({
        "hfis": lab.hfis().count(),
        "switches": topology.switches().len(),
        "senders": senders,
        "payload_bytes": FabricPrediction::PAYLOAD_BYTES,
        "packets_sent": packets_sent,
        "packets_received": packets_received,
        "switch_hops": hops,
        "duration_us": micros(*duration),
        "mb_per_s": prediction.mb_per_s(),
        "mb_per_s_per_hfi": prediction.mb_per_s() / *senders as f64,
        "latency_us": {
            "least": micros(latency.least),
            "median": micros(latency.median),
            "percentile_99": micros(latency.percentile_99),
            "most": micros(latency.most),
        },
        "longest_waits": waits.collect::<Value>(),
    })
}

fn summary(prediction: &FabricPrediction, topology: &Topology) -> impl Display {
    let FabricPrediction { lab, senders, packets_sent, packets_received, duration, latency } = prediction;
    fmt::from_fn(move |f| {
        writeln!(f, "HFIs:        {}, of which {senders} send", lab.hfis().count())?;
        writeln!(f, "Switches:    {}", topology.switches().len())?;
        let bytes = FabricPrediction::PAYLOAD_BYTES;
        writeln!(
            f,
            "Packets:     {packets_sent} sent and {packets_received} received, of {bytes} bytes, in {:.1} µs",
            micros(*duration)
        )?;
        let all = prediction.mb_per_s();
        writeln!(f, "Throughput:  {:.0} MB/s for each sender, {all:.0} MB/s in all", all / *senders as f64)?;
        let [least, median, high, most] =
            [latency.least, latency.median, latency.percentile_99, latency.most].map(micros);
        writeln!(
            f,
            "Latency:     {least:.2} µs at least, {median:.2} median, {high:.2} at the 99th percentile, {most:.2} at most"
        )?;
        let waits = prediction.waits();
        if waits.is_empty() {
            return write!(f, "No switch has waited for credits.");
        }
        write!(f, "The links that waited most for credits:")?;
        waits.into_iter().take(LISTED_LINKS).try_for_each(|(ends, load)| {
            let [from, to] = ends.map(|end| end_name(end, topology));
            write!(f, "\n{:10.1} µs  {from} to {to}, for {} packets", micros(load.wait), load.packets)
        })
    })
}
