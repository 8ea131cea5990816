//! The bytes that pass from one part to another.

use hfi1_wire::{IdleMessage, Line, Pbc, Pool, Refund, Serial, Signal};
use serde::{Deserialize, Serialize};

/// One record in a batch.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Crossing {
    /// The sender's time in picoseconds, which starts the batch. All that follows has happened by then.
    Time(u64),
    /// The first HFI has come up.
    CameUp,
    /// A signal on the cable with this number.
    Signal(usize, Symbol),
}

/// A [`Signal`] on its way. A packet's contents follow its record.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Symbol {
    Line(Line),
    Idle(u64),
    Packet { pbc: u64, serial: Option<u64> },
    Credits(u64),
}

/// A batch is not one that a part of the same fabric has made.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the signals from another part of the fabric are garbled")]
pub struct Garbled;

impl Crossing {
    pub(crate) fn write(&self, batch: &mut Vec<u8>) {
        postcard::to_io(self, batch).expect("memory takes all that is written");
    }

    /// Takes a record from the start of `batch`.
    pub(crate) fn read(batch: &mut &[u8]) -> Result<Self, Garbled> {
        let (record, rest) = postcard::take_from_bytes(batch).map_err(|_| Garbled)?;
        *batch = rest;
        Ok(record)
    }

    pub(crate) fn write_signal(cable: usize, signal: Signal, batch: &mut Vec<u8>, pool: &mut Pool) {
        let symbol = match &signal {
            Signal::Line(line) => Symbol::Line(**line),
            Signal::Idle(message) => Symbol::Idle(message.0),
            Signal::Credits(refund) => Symbol::Credits(refund.into_bits()),
            Signal::Packet(packet) => Symbol::Packet {
                pbc: packet.pbc().into_bits(),
                serial: packet.serial().map(|serial| serial.0),
            },
        };
        Self::Signal(cable, symbol).write(batch);
        if let Signal::Packet(packet) = signal {
            batch.extend_from_slice(packet.contents());
            pool.recycle(packet);
        }
    }
}

impl Symbol {
    /// Takes a packet's contents from the start of `batch`.
    pub(crate) fn into_signal(self, batch: &mut &[u8], pool: &mut Pool) -> Result<Signal, Garbled> {
        Ok(match self {
            Self::Line(line) => line.into(),
            Self::Idle(message) => Signal::Idle(IdleMessage(message)),
            Self::Credits(refund) => Signal::Credits(Refund::from_bits(refund)),
            Self::Packet { pbc, serial } => {
                let mut packet = pool.take(Pbc::from_bits(pbc));
                let contents = batch.split_off(..packet.contents().len()).ok_or(Garbled)?;
                packet.edit(|bytes| bytes.copy_from_slice(contents));
                serial.into_iter().for_each(|serial| packet.set_serial(Serial(serial)));
                Signal::Packet(packet)
            }
        })
    }
}
