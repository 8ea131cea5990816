//! 1 MiB messages by SDMA into expected buffers, over more memory than any cache holds.

use std::time::Instant;

use hfi1_model::lab::{self, Ahg, Buffer, Header, Lab, ReceiveOptions, Receiver, SdmaEngine, SdmaOptions};
use hfi1_model::{Setup, Span};

use crate::Error;

const MESSAGE_BYTES: usize = 1 << 20;
const MESSAGES: usize = 256;
/// What PSM2 puts into an expected packet.
const PACKET_BYTES: usize = 8192;

pub(crate) struct Bulk {
    lab: Lab,
    engine: SdmaEngine,
    receiver: Receiver,
    source: Buffer,
    target: Buffer,
    passes: u64,
}

impl Bulk {
    pub(crate) fn new() -> Result<Self, Error> {
        let mut lab = lab::start(Setup::new(2))?;
        let here = lab.hfi(0)?;
        let there = lab.hfi(1)?;
        let engine = lab.open_sdma(here, SdmaOptions::default().descriptors(2048))?;
        let receiver = lab.open_receiver(there, ReceiveOptions::default())?;
        let [source, target] = [here, there].map(|hfi| lab.allocate(hfi, MESSAGES * MESSAGE_BYTES));
        Ok(Self { lab, engine, receiver, source: source?, target: target?, passes: 0 })
    }

    /// Moves the bytes by SDMA, and returns the rate in GB/s.
    pub(crate) fn by_sdma(&mut self) -> Result<f64, Error> {
        self.pass(|bulk| (0..MESSAGES).try_for_each(|message| bulk.send(message * MESSAGE_BYTES)))
    }

    pub(crate) fn by_memcpy(&mut self) -> Result<f64, Error> {
        self.pass(|bulk| {
            let [source, target] = bulk.bytes();
            let messages = target.chunks_mut(MESSAGE_BYTES).zip(source.chunks(MESSAGE_BYTES));
            messages.for_each(|(target, source)| target.copy_from_slice(source));
            Ok(())
        })
    }

    /// Times `copy`, between making new data and checking it.
    fn pass(&mut self, copy: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<f64, Error> {
        self.passes += 1;
        let numbers = self.passes << 48..;
        self.bytes()[0]
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(numbers)
            .for_each(|(word, number)| *word = number.to_ne_bytes());
        let start = Instant::now();
        copy(self)?;
        let elapsed = start.elapsed();
        let [source, target] = self.bytes();
        let rate = source.len() as f64 / elapsed.as_nanos() as f64;
        if source == target { Ok(rate) } else { Err(Error::WrongData("large messages")) }
    }

    fn bytes(&mut self) -> [&mut [u8]; 2] {
        self.lab
            .backend_mut()
            .host_mut()
            .both([self.source, self.target])
            .expect("they are in different computers")
    }

    fn send(&mut self, start: usize) -> Result<(), Error> {
        let Self { lab, engine, receiver, .. } = self;
        let tid = receiver.expect(lab, 0, self.target.slice(start, MESSAGE_BYTES))?;
        receiver.start_flow(lab, 0, 0)?;
        let header = Header::expected(engine.hfi(), receiver, tid, 0);
        for (psn, offset) in (0..).zip((0..MESSAGE_BYTES).step_by(PACKET_BYTES)) {
            let header = header.psn(psn).offset(offset).suppress(offset + PACKET_BYTES < MESSAGE_BYTES);
            engine.queue(lab, &header, &[self.source.slice(start + offset, PACKET_BYTES)], Ahg::Off)?;
        }
        engine.submit(lab);
        lab.wait(Span::micros(200));
        let last = receiver.poll(lab).filter(|last| !last.rhf().has_errors());
        receiver.release(lab);
        last.map(drop).ok_or(Error::WrongData("large messages"))
    }
}
