//! Predictions as text.

use std::fmt;

use crate::{Benchmark, Breakdown, Measurements, Phase, Prediction};

/// Predictions of one benchmark, beside the real card's figures and where the time went.
pub struct Table<'a>(pub Benchmark, pub &'a [Prediction]);

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(benchmark, predictions) = *self;
        let measurements = Measurements::of(benchmark);
        let (unit, parts, legend) = match benchmark {
            Benchmark::Latency => (
                "µs",
                Phase::ALL.map(|phase| phase.to_string()).to_vec(),
                "Half a round trip. Right of the bar, its parts: the first packet's way, the other packets, the \
                 receiver's software.",
            ),
            Benchmark::Bandwidth => (
                "MB/s",
                ["sender", "link", "receiver"].map(String::from).to_vec(),
                "64 messages in flight. Right of the bar, how busy each CPU and the link were.",
            ),
        };
        write!(f, "{:>8}  {:<10} {unit:>9} {:>9}  |", "bytes", "path", "measured")?;
        parts.iter().try_for_each(|part| write!(f, " {part:>9}"))?;
        for Prediction { size, protocol, figure, breakdown } in predictions {
            let path = protocol.to_string();
            let measured = measurements.at(*size).map(|figure| format!("{figure:.2}")).unwrap_or_default();
            write!(f, "\n{:>8}  {path:<10} {figure:>9.2} {measured:>9}  |", size.bytes())?;
            match *breakdown {
                Breakdown::Phases(phases) => phases.iter().try_for_each(|micros| write!(f, " {micros:>9.2}")),
                Breakdown::Load { sender, link, receiver } => [sender, link, receiver]
                    .iter()
                    .try_for_each(|share| write!(f, " {:>7.0} %", 100.0 * share)),
            }?;
        }
        write!(f, "\n\n{legend}")?;
        if predictions.iter().any(|prediction| measurements.at(prediction.size).is_some()) {
            write!(f, "\nMeasured on real cards by {}.", measurements.credit)?;
        }
        Ok(())
    }
}
