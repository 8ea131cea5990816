//! `hfi1-sim predict`.

mod fabric;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueEnum;
use hfi1_predict::{Benchmark, Prediction, Size, Table, plot, predict};
use hfi1_report::{OutputFile, OutputKind};
use serde_json::{Value, json};

use crate::args::timing::TimingArgs;
use crate::exit::Failure;
use crate::stdout::print;

#[derive(Clone, Copy, ValueEnum)]
enum Figure {
    /// Half the round trip of an MPI ping-pong
    Latency,
    /// The rate of osu_mbw_mr, with one pair and a window of 64
    Bandwidth,
    /// Throughput, latency and waits of a traffic pattern among many HFIs
    Fabric,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to predict
    #[arg(value_enum, ignore_case = true)]
    figure: Figure,

    /// Message sizes, up to 16M. K and M count 1024s [default: the powers of two up to 4M]
    #[arg(long = "size", value_name = "BYTES", num_args = 1.., value_delimiter = ',', allow_negative_numbers = true)]
    sizes: Vec<Size>,

    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,

    /// Also draw the whole curve, with a real card's points on it
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,

    #[command(flatten)]
    timing: TimingArgs,

    #[command(flatten)]
    fabric: fabric::Args,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let (benchmark, key) = match args.figure {
        Figure::Latency => (Benchmark::Latency, "latency_us"),
        Figure::Bandwidth => (Benchmark::Bandwidth, "mb_per_s"),
        Figure::Fabric if args.sizes.is_empty() && args.plot.is_none() => {
            return fabric::execute(&args.fabric, args.timing.timing()?, args.json);
        }
        Figure::Fabric => {
            return Err(Failure::input(
                "`predict fabric` has packets of one size; leave out --size and --plot",
            ));
        }
    };
    if args.fabric.is_given() {
        return Err(Failure::input(
            "--pattern, --topology, --hfis, --packets and --draw are for `predict fabric`",
        ));
    }
    let profile = args.timing.profile.read()?;
    let plot_file = args.plot.as_deref().map(|path| OutputFile::claim(path, OutputKind::Plot));
    let plot_file = plot_file.transpose().map_err(Failure::input)?;
    let run = |size: Size| predict(benchmark, size, &profile, args.timing.seed).map_err(Failure::twin);
    let sizes = if args.sizes.is_empty() { Size::usual().collect() } else { args.sizes.clone() };
    let predictions = sizes.iter().copied().map(run).collect::<Result<Vec<_>, _>>()?;

    if let Some(file) = plot_file {
        let others = Size::usual().filter(|size| !sizes.contains(size)).map(run);
        let curve = predictions.iter().cloned().map(Ok).chain(others).collect::<Result<Vec<_>, _>>()?;
        file.finish(plot(benchmark, &curve).map_err(Failure::twin)?.as_bytes()).map_err(Failure::twin)?;
    }
    if args.json {
        let row = |Prediction { size, figure, .. }: &Prediction| json!({ "size": size.bytes(), key: figure });
        print(format_args!("{:#}", predictions.iter().map(row).collect::<Value>()))?;
    } else {
        print(Table(benchmark, &predictions))?;
    }
    Ok(ExitCode::SUCCESS)
}
