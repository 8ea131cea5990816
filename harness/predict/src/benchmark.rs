//! The two benchmarks, written as their MPI programs are.

use std::pin::pin;

use hfi1_model::{Setup, Span, Timing, lab};

use crate::costs::HostCosts;
use crate::executor::Executor;
use crate::psm2::{Call, Endpoint};
use crate::stopwatch::Stopwatch;
use crate::{Error, Phase, Profile, Protocol, Size};

/// The messages that `osu_mbw_mr` has in flight.
const WINDOW: usize = 64;
/// The length of the reply that `osu_mbw_mr` sends after each window.
const REPLY_BYTES: usize = 4;

/// Rounds differ a little, as credit returns fall at other places in them. Long ones average that out by themselves.
const MAX_ROUNDS: usize = 8;
const ENOUGH_BYTES: usize = 16 << 20;

/// The benchmark to predict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Benchmark {
    /// Half the round trip of a ping-pong with blocking sends, in microseconds.
    Latency,
    /// The rate of `osu_mbw_mr` with one pair and a window of 64, in 10^6 bytes a second.
    Bandwidth,
}

/// The outcome of one run.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The length of each message.
    pub size: Size,
    /// The protocol by which PSM2 sent each message.
    pub protocol: Protocol,
    /// The result, in the benchmark's unit.
    pub figure: f64,
    /// Where the time went.
    pub breakdown: Breakdown,
}

/// Where the time went.
#[derive(Clone, Debug, PartialEq)]
pub enum Breakdown {
    /// The microseconds of each of [`Phase::ALL`], which add up to the latency.
    Phases([f64; Phase::ALL.len()]),
    /// The shares of the time, from 0 to 1, for which three things that work at once were busy.
    Load {
        /// The sender's CPU.
        sender: f64,
        /// The link from sender to receiver.
        link: f64,
        /// The receiver's CPU.
        receiver: f64,
    },
}

impl Benchmark {
    fn call(self) -> Call {
        match self {
            Self::Latency => Call::Blocking,
            Self::Bandwidth => Call::NonBlocking,
        }
    }

    /// The messages that the first host sends in a round.
    fn burst(self) -> usize {
        match self {
            Self::Latency => 1,
            Self::Bandwidth => WINDOW,
        }
    }
}

/// Runs `benchmark` on a new simulation of two HFIs and a switch. The `seed` decides the bus's jitter.
pub fn predict(benchmark: Benchmark, size: Size, profile: &Profile, seed: u64) -> Result<Prediction, Error> {
    let mut setup = Setup::new(2);
    setup.timing = profile.timing();
    setup.timing.seed = seed;
    let Timing { link_rate, .. } = setup.timing;
    let executor = Executor::new(lab::start(setup)?);
    let costs: HostCosts = profile.part();
    let [mut first, mut second] = Endpoint::connected_pair(&executor, costs, costs.processor(benchmark))?;

    let bytes = size.bytes();
    let burst = benchmark.burst();
    let call = benchmark.call();
    let reply_bytes = match benchmark {
        Benchmark::Latency => bytes,
        Benchmark::Bandwidth => REPLY_BYTES,
    };
    let rounds = (ENOUGH_BYTES / (burst * bytes).max(1)).clamp(1, MAX_ROUNDS);
    let start = executor.now();
    let mut end = executor.now();
    executor.stopwatch.replace(Stopwatch::new(start));
    executor.run(vec![
        pin!(async {
            for _ in 0..rounds {
                first.send(burst, bytes, call).await?;
                first.receive(1).await?;
            }
            end = executor.now();
            Ok(())
        }),
        pin!(async {
            for _ in 0..rounds {
                second.receive(burst).await?;
                second.send(1, reply_bytes, Call::Blocking).await?;
            }
            Ok(())
        }),
    ])?;

    let elapsed = micros(end - start);
    let (figure, breakdown) = match benchmark {
        Benchmark::Latency => {
            let legs = 2.0 * rounds as f64;
            (
                elapsed / legs,
                Breakdown::Phases(executor.stopwatch.borrow().totals.map(|total| micros(total) / legs)),
            )
        }
        Benchmark::Bandwidth => {
            let on_wire =
                link_rate.time_for(executor.lab().backend().counters(first.hfi()).tx_bytes as usize);
            let [sender, link, receiver] =
                [first.busy(), on_wire, second.busy()].map(|busy| micros(busy) / elapsed);
            ((rounds * burst * bytes) as f64 / elapsed, Breakdown::Load { sender, link, receiver })
        }
    };
    Ok(Prediction { size, protocol: Protocol::of(bytes, call), figure, breakdown })
}

fn micros(span: Span) -> f64 {
    span.as_picos() as f64 / 1e6
}
