//! Sends small packets through a switch, half by PIO and half by SDMA, so that `cost.sh` can measure tracing.
//!
//! Usage: `traffic PACKETS EVENTS FOLDER`

use std::path::Path;

use hfi1_model::lab::{self, Driver, Header, PioOptions, ReceiveOptions, SdmaOptions};
use hfi1_model::{Selection, Setup, Span};
use hfi1_report::{OutFolder, Results};

const BURST: u32 = 16;
const PAYLOAD: [u8; 8] = [0; 8];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [packets, events, folder] = &arguments[..] else { return Err("give PACKETS EVENTS FOLDER".into()) };
    let packets: u32 = packets.parse()?;
    let events: Selection = events.parse()?;

    let folder = OutFolder::claim(Path::new(folder))?;
    let results = Results::create(Some(&folder), Default::default(), &Default::default())?;
    folder.start()?;
    let mut simulation = lab::simulation(Setup::new(2))?;
    results.attach(&mut simulation, &events);
    let mut lab = Driver::new(simulation)?;
    let here = lab.hfi(0)?;
    let there = lab.hfi(1)?;
    let mut pio = lab.open_pio(here, PioOptions::default())?;
    let mut sdma = lab.open_sdma(here, SdmaOptions::default())?;
    let mut receiver = lab.open_receiver(there, ReceiveOptions::default())?;
    let header = Header::ud(here, &receiver);
    let payload = lab.allocate(here, PAYLOAD.len())?;

    for first in (0..packets).step_by(BURST as usize) {
        for psn in (first..first + BURST).step_by(2) {
            pio.send(&mut lab, &header.psn(psn), &PAYLOAD)?;
            sdma.send(&mut lab, &header.psn(psn + 1), payload)?;
        }
        lab.wait(Span::micros(20));
        assert_eq!(std::iter::from_fn(|| receiver.poll(&lab)).count(), BURST as usize);
        receiver.release(&mut lab);
    }
    Ok(results.save(lab.backend())?)
}
