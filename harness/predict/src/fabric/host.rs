//! A host with two SDMA engines and one receive context.

use hfi1_model::lab::{self, Ahg, Buffer, Header, Lab, ReceiveOptions, Receiver, SdmaEngine, SdmaOptions};
use hfi1_model::{HfiId, Instance};

use crate::Error;

pub(super) struct Host {
    /// They take turns, since one has too little memory to hide the latency of its reads.
    engines: [SdmaEngine; 2],
    /// It starts with the HFI's number.
    payload: Buffer,
    receiver: Receiver,
    /// The packets that have been given to the engines, and those that they have been told of.
    pub(super) queued: u64,
    submitted: u64,
}

impl Host {
    /// The rings have room for little more than a step's packets, since a thousand hosts add up.
    pub(super) fn new(lab: &mut Lab, hfi: HfiId) -> Result<Self, Error> {
        let receiving = ReceiveOptions::default()
            .headers(32)
            .eager_bytes(16 << 10)
            .tids(0)
            .hold_headers(true)
            .hold_eager(true);
        let receiver = lab.open_receiver(hfi, receiving)?;
        let sending = SdmaOptions::default().descriptors(64);
        let engines = [lab.open_sdma(hfi, sending)?, lab.open_sdma(hfi, sending)?];
        let payload = lab.allocate(hfi, lab::MTU)?;
        payload.store(lab, &(hfi.index() as u32).to_le_bytes());
        Ok(Self { engines, payload, receiver, queued: 0, submitted: 0 })
    }

    /// The header names the sender and the receiver, so that a packet that goes astray is noticed.
    pub(super) fn header_to(&self, other: &Self) -> Header {
        let mut header = Header::eager(self.receiver.hfi(), &other.receiver);
        header.words[..2].copy_from_slice(&[self, other].map(|host| host.receiver.hfi().index() as u32));
        header
    }

    /// Whether the ring had room.
    pub(super) fn queue(&mut self, lab: &mut Lab, header: &Header) -> Result<bool, Error> {
        match self.engines[self.queued as usize % 2].queue(lab, header, &[self.payload], Ahg::Off) {
            Ok(_) => self.queued += 1,
            Err(lab::Error::Full { .. }) => return Ok(false),
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }

    pub(super) fn submit(&mut self, lab: &mut Lab) {
        if std::mem::replace(&mut self.submitted, self.queued) != self.queued {
            self.engines.iter().for_each(|engine| engine.submit(lab));
        }
    }

    /// Takes the packets that have arrived, and gives their number.
    pub(super) fn receive(&mut self, lab: &mut Lab) -> Result<u64, Error> {
        let mut count = 0;
        while let Some(packet) = self.receiver.poll(lab) {
            let [from, to, ..] = packet.words();
            let is_whole = !packet.rhf().has_errors() && packet.payload().bytes() == lab::MTU;
            let is_ours = to as usize == self.receiver.hfi().index();
            if !is_whole || !is_ours || packet.payload().load(lab, &mut [0; 4]) != from.to_le_bytes() {
                return Err(Error::Lost);
            }
            count += 1;
        }
        if count != 0 {
            self.receiver.release(lab);
        }
        Ok(count)
    }
}
