//! Sends so many 8-byte messages through a switch, as the first row of `hfi1-sim bench` does.
//! `harness/bench/scripts/instructions.sh` counts what one costs.

use hfi1_model::lab::{self, Header, PioOptions, ReceiveOptions};
use hfi1_model::{Setup, Span};

const WINDOW: usize = 64;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let packets: usize = std::env::args().nth(1).ok_or("give the number of packets")?.parse()?;
    let mut lab = lab::start(Setup::new(2))?;
    let (here, there) = (lab.hfi(0)?, lab.hfi(1)?);
    let mut sender =
        lab.open_pio(here, PioOptions::default().credits(1024).threshold(341).early_return(true))?;
    let mut receiver = lab.open_receiver(there, ReceiveOptions::default())?;
    let header = Header::eager(here, &receiver);
    for _ in 0..packets / WINDOW {
        for _ in 0..WINDOW {
            sender.send(&mut lab, &header, &[])?;
        }
        lab.wait(Span::micros(20));
        assert_eq!(std::iter::from_fn(|| receiver.poll(&lab)).count(), WINDOW);
        receiver.release(&mut lab);
    }
    Ok(())
}
