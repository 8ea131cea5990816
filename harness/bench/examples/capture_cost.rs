//! Measures what recording adds to a small packet: `capture_cost FOLDER`. The files are left there to look at.

use std::error::Error;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use hfi1_model::lab::{self, Header, Lab, PioOptions, ReceiveOptions};
use hfi1_model::{Event, Node, Setup, Span, Time};
use hfi1_report::capture::{CAPTURE_FILE, Capture, FileSink, Format, TIMELINE_FILE, Timeline};

const BURST: u32 = 20;
const BURSTS_IN_A_ROUND: u32 = 100;
const ROUNDS: u32 = 100;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name a folder for the files")?);
    std::fs::create_dir_all(&folder)?;
    println!("not recorded: {:?} a packet", time_for_a_packet(lab::start(Setup::new(2))?)?);
    let mut simulation = lab::simulation(Setup::new(2))?;
    simulation.trace(Timeline::events(), |_: Time, _: Node, _: &Event| {});
    println!("the timeline's events alone: {:?} a packet", time_for_a_packet(Lab::new(simulation)?)?);
    let timeline = folder.join(TIMELINE_FILE);
    let capture = folder.join(CAPTURE_FILE);
    for (time, path) in [
        (recorded(Timeline::create(&timeline)?)?, &timeline),
        (recorded(Capture::create(&capture)?)?, &capture),
    ] {
        let bytes = path.metadata()?.len() / u64::from(BURST * BURSTS_IN_A_ROUND * ROUNDS);
        println!("{}: {time:?} and {bytes} bytes a packet", path.display());
    }
    Ok(())
}

fn recorded<F: Format + 'static>(recording: FileSink<F>) -> Result<Duration, Box<dyn Error>> {
    let mut simulation = lab::simulation(Setup::new(2))?;
    simulation.trace(FileSink::<F>::events(), recording.clone());
    let time = time_for_a_packet(Lab::new(simulation)?)?;
    recording.flush()?;
    Ok(time)
}

/// The time for a packet in the quickest round, which other processes disturbed least.
fn time_for_a_packet(mut lab: Lab) -> Result<Duration, lab::Error> {
    let here = lab.hfi(0)?;
    let there = lab.hfi(1)?;
    let mut sender = lab.open_pio(here, PioOptions::default())?;
    let mut receiver = lab.open_receiver(there, ReceiveOptions::default())?;
    let header = Header::ud(here, &receiver);
    let mut quickest = Duration::MAX;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        for _ in 0..BURSTS_IN_A_ROUND {
            for psn in 0..BURST {
                sender.send(&mut lab, &header.psn(psn), &[0; 8])?;
            }
            lab.wait(Span::micros(10));
            while receiver.poll(&lab).is_some() {}
            receiver.release(&mut lab);
        }
        quickest = quickest.min(start.elapsed());
    }
    Ok(quickest / (BURST * BURSTS_IN_A_ROUND))
}
