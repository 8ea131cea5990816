//! 8-byte messages as PSM2 sends them: inside a KDETH header, one block each, in windows.

use std::time::Instant;

use hfi1_model::lab::{
    self, Buffer, Header, Lab, PioContext, PioOptions, ReceiveOptions, Receiver, SdmaEngine, SdmaOptions,
};
use hfi1_model::{Setup, Span};

use crate::Error;

/// The messages that each HFI has under way, as in `osu_mbw_mr`, or one for each queue if it has more.
const WINDOW: usize = 64;
/// The send memory of a chip, in blocks.
const BLOCKS: usize = 16_384;

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) hfis: usize,
    /// How many of the HFIs send, each to the next.
    pub(crate) senders: usize,
    /// Send contexts of each sender. Each has a receive context of its own.
    pub(crate) contexts: usize,
    pub(crate) engines: usize,
}

impl Shape {
    pub(crate) const PLAIN: Self = Self { hfis: 2, senders: 1, contexts: 1, engines: 0 };
}

/// One receive context, and what sends to it.
struct Stream {
    header: Header,
    pio: PioContext,
    engine: Option<(SdmaEngine, Buffer)>,
    receiver: Receiver,
}

pub(crate) struct Traffic {
    lab: Lab,
    streams: Vec<Stream>,
    burst: usize,
}

impl Traffic {
    pub(crate) fn new(shape: Shape) -> Result<Self, Error> {
        Self::on(lab::start(Setup::new(shape.hfis))?, shape)
    }

    /// `lab` has the HFIs of `shape`.
    pub(crate) fn on(mut lab: Lab, shape: Shape) -> Result<Self, Error> {
        let mut streams = Vec::new();
        // As the driver sets a process's context up: credits return when a third are due.
        let credits = (BLOCKS / shape.contexts).min(1024);
        let sending = PioOptions::default().credits(credits).threshold(credits / 3).early_return(true);
        for (sender, number) in
            (0..shape.senders).flat_map(|hfi| (0..shape.contexts).map(move |number| (hfi, number)))
        {
            let here = lab.hfi(sender)?;
            let there = lab.hfi((sender + 1) % shape.hfis)?;
            let receiver =
                lab.open_receiver(there, ReceiveOptions::default().number(Some(number)).eager_bytes(4096))?;
            let engine = match number < shape.engines {
                true => Some((lab.open_sdma(here, SdmaOptions::default())?, lab.allocate(here, 0)?)),
                false => None,
            };
            streams.push(Stream {
                header: Header::eager(here, &receiver),
                pio: lab.open_pio(here, sending)?,
                engine,
                receiver,
            });
        }
        Ok(Self { lab, streams, burst: WINDOW.div_ceil(shape.contexts) })
    }

    pub(crate) fn lab(&self) -> &Lab {
        &self.lab
    }

    /// Moves at least so many, and gives the nanoseconds that each took.
    pub(crate) fn run(&mut self, packets: u64) -> Result<f64, Error> {
        let lab = &mut self.lab;
        let start = Instant::now();
        let mut moved = 0_u64;
        let mut balance = 0_u32;
        while moved < packets {
            let mut awaited = 0;
            for Stream { header, pio, engine, .. } in &mut self.streams {
                for _ in 0..self.burst {
                    header.words[..2].copy_from_slice(&[moved as u32, awaited]);
                    pio.send(lab, header, &[])?;
                    engine
                        .as_mut()
                        .map(|(engine, nothing)| engine.send(lab, header, *nothing))
                        .transpose()?;
                    let copies = 1 + u32::from(engine.is_some());
                    balance = balance.wrapping_add((moved as u32 ^ awaited).wrapping_mul(copies));
                    awaited += copies;
                }
            }
            moved += u64::from(awaited);
            lab.wait(Span::micros(20));
            for Stream { receiver, .. } in &mut self.streams {
                while let Some(message) = receiver.poll(lab) {
                    let [first, second, ..] = message.words();
                    balance = balance.wrapping_sub(first ^ second);
                    awaited = awaited.wrapping_sub(1);
                }
                receiver.release(lab);
            }
            if (balance, awaited) != (0, 0) {
                return Err(Error::WrongData("small messages"));
            }
        }
        Ok(start.elapsed().as_nanos() as f64 / moved as f64)
    }
}
