//! Sends 8 KiB by PIO, by SDMA and into an expected buffer, and prints how long each took in model time.

use hfi1_model::lab::{self, Header, Lab, PioOptions, ReceiveOptions, Receiver, SdmaOptions};
use hfi1_model::{Setup, Span};

const BYTES: usize = 8192;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut lab = lab::start(Setup::new(2))?;
    let here = lab.hfi(0)?;
    let there = lab.hfi(1)?;
    let mut pio = lab.open_pio(here, PioOptions::default())?;
    let mut sdma = lab.open_sdma(here, SdmaOptions::default())?;
    let mut receiver = lab.open_receiver(there, ReceiveOptions::default())?;

    let message = [0x5a; BYTES];
    let source = lab.allocate(here, BYTES)?;
    let target = lab.allocate(there, BYTES)?;
    source.store(&mut lab, &message);

    pio.send(&mut lab, &Header::eager(here, &receiver), &message)?;
    report("PIO, eager", &mut lab, &mut receiver)?;

    sdma.send(&mut lab, &Header::eager(here, &receiver), source)?;
    report("SDMA, eager", &mut lab, &mut receiver)?;

    let tid = receiver.expect(&mut lab, 0, target)?;
    sdma.send(&mut lab, &Header::expected(here, &receiver, tid, 0), source)?;
    report("SDMA, expected", &mut lab, &mut receiver)?;
    assert_eq!(target.to_vec(&lab), message);
    Ok(())
}

fn report(way: &str, lab: &mut Lab, receiver: &mut Receiver) -> Result<(), &'static str> {
    let sent = lab.now();
    let packet = lab.wait_for(Span::millis(1), |lab| receiver.poll(lab)).ok_or("nothing arrived")?;
    println!("{way}: {} bytes in {} ns", packet.payload_bytes(), (lab.now() - sent).as_picos() / 1000);
    receiver.release(lab);
    Ok(())
}
