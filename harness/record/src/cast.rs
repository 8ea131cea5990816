//! The host of a replay, which knows its lines and notices when the model departs from its own.

use hfi1_model::{BusAddr, HfiId, Host, Instance, Unreachable, Vector};

use crate::format::{Call, Record, Request};

/// Answers the model's DMAs from a recording.
#[derive(Default)]
pub struct Cast {
    /// The encoded calls up to the next step.
    pub(crate) calls: Vec<u8>,
    played: usize,
    pub(crate) difference: Option<String>,
}

fn split(encoded: &[u8]) -> Option<(Call<'_>, usize)> {
    match postcard::take_from_bytes(encoded).ok()? {
        (Record::Call(call), rest) => Some((call, encoded.len() - rest.len())),
        (Record::Step(..), _) => None,
    }
}

fn describe(hfi: u8, request: Request) -> String {
    format!("{request} by hfi1_{hfi}")
}

impl Cast {
    /// Gives the data of the recording's next call, which should be this one.
    fn expect(&mut self, hfi: HfiId, request: Request) -> Result<&[u8], Unreachable> {
        let hfi = hfi.index() as u8;
        match split(&self.calls[self.played..]) {
            Some((call, length)) if (call.hfi, call.request) == (hfi, request) => {
                self.played += length;
                if call.reached { Ok(call.data) } else { Err(Unreachable) }
            }
            other => {
                let recorded =
                    other.map_or("nothing".to_owned(), |(call, _)| describe(call.hfi, call.request));
                let made = describe(hfi, request);
                self.difference
                    .get_or_insert(format!("the model makes {made}, where the recording has {recorded}"));
                Err(Unreachable)
            }
        }
    }

    /// A step is over, so all its calls should have been made.
    pub(crate) fn end_step(&mut self) {
        if let Some((call, _)) = split(&self.calls[self.played..]) {
            let recorded = describe(call.hfi, call.request);
            self.difference
                .get_or_insert(format!("the recording has {recorded} by now, and the model has not"));
        }
        self.calls.clear();
        self.played = 0;
    }
}

impl Host for Cast {
    fn read(&mut self, hfi: HfiId, address: BusAddr, into: &mut [u8]) -> Result<(), Unreachable> {
        let data = self.expect(hfi, Request::Read { address: address.0, bytes: into.len() })?;
        into.copy_from_slice(data.get(..into.len()).ok_or(Unreachable)?);
        Ok(())
    }

    fn write(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) -> Result<(), Unreachable> {
        self.expect(hfi, Request::write(address.0, data)).map(drop)
    }

    fn interrupt(&mut self, hfi: HfiId, vector: Vector) {
        let _ = self.expect(hfi, Request::Interrupt { vector: vector.index() as u8 });
    }
}
