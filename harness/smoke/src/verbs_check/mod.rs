//! Moves data between two RDMA devices with every kind of verb, and compares every byte.
//!
//! rdma-core's and perftest's tools barely look at what arrives. This one is meant to run inside the guest,
//! and loads `libibverbs.so.1` there, so building it needs no RDMA headers.

mod case;
mod compare;
mod endpoint;
mod error;
mod exchange;
mod operation;
mod verbs;

use std::io::Write;

use endpoint::Endpoint;
pub use error::Error;
use error::Failure;
use exchange::Exchange;
pub use operation::Transport;
use operation::{CHECKS, Check};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use verbs::{Device, Library};

/// What to check.
#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The first device
    #[arg(default_value = "hfi1_0")]
    pub first: String,

    /// The second device
    #[arg(default_value = "hfi1_1")]
    pub second: String,

    /// The transports to check, comma-separated
    #[arg(long = "transport", value_delimiter = ',', default_value = "rc,uc,ud", ignore_case = true)]
    pub transports: Vec<Transport>,

    /// Seed of the patterns, alignments and scatter/gather lists
    #[arg(long, default_value_t = 1, value_name = "N")]
    pub seed: u64,

    /// Passes over all the sizes, each with new patterns and alignments
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub rounds: u32,

    /// RC sends a packet again after 4.096 µs times 2 to this power. The default is about a second
    #[arg(long, default_value_t = 18, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=31))]
    pub ack_timeout: u8,

    /// Connect by this GID, not by LID: 1 for extended LIDs. RoCE always needs one [default there: 0]
    #[arg(long, value_name = "N")]
    pub gid_index: Option<u8>,
}

/// Checks each kind of operation in both directions, writing a line to `report` for each that passes.
/// Stops at the first failure.
pub fn run(args: &Args, mut report: impl Write) -> Result<(), Error> {
    let library = Library::load()?;
    let open =
        |name: &str| Device::open(&library, name, args.gid_index).map_err(|failure| failure.during(name));
    let devices = [open(&args.first)?, open(&args.second)?];
    let mut random = SmallRng::seed_from_u64(args.seed);
    for check in CHECKS.into_iter().filter(|check| args.transports.contains(&check.transport)) {
        let Tally { messages, bytes } = run_check(check, &devices, args, &mut random)?;
        writeln!(report, "{:<28} ok {messages:>6} messages {bytes:>11} bytes compared", check.to_string())
            .map_err(Failure::Report)?;
    }
    Ok(())
}

#[derive(Default)]
struct Tally {
    messages: u64,
    bytes: u64,
}

fn run_check(
    check: Check,
    devices: &[Device; 2],
    args: &Args,
    random: &mut SmallRng,
) -> Result<Tally, Error> {
    let mtu = devices[0].port().mtu.min(devices[1].port().mtu);
    let [first, second] =
        &mut Endpoint::connected_pair(devices, check.transport, mtu, args.ack_timeout, random)
            .map_err(|failure| failure.during(format!("connecting for {check}")))?;
    let mut requester = first;
    let mut responder = second;
    let mut tally = Tally::default();
    for _ in 0..args.rounds {
        for size in check.sizes(mtu.bytes()) {
            for _direction in 0..2 {
                let case = case::Case::random(check, size, random);
                let route = format!("{} to {}", requester.device_name(), responder.device_name());
                Exchange { requester, responder, case: &case }
                    .perform(random)
                    .map_err(|failure| failure.during(format!("{check}, {route}, {case}")))?;
                tally.messages += 1;
                tally.bytes += size as u64;
                std::mem::swap(&mut requester, &mut responder);
            }
        }
    }
    Ok(tally)
}
