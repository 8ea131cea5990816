//! Which accesses take the ring, and which stay on the socket.

use crate::layout::{Access, HANDSHAKE, HANDSHAKE_REGION};
use crate::producer::{Producer, ServerGone};

const BAR_0: u8 = 0;

/// One of QEMU's vfio-user devices.
pub(crate) trait Device {
    /// A number that no other device has at the same time.
    fn identity(&self) -> usize;

    /// Reads the start of `region` over the device's socket.
    fn read_over_socket(&self, region: u8) -> Option<[u8; 8]>;
}

/// A read, or a posted write of some bytes.
pub(crate) enum Operation<'a> {
    Read(&'a mut [u8]),
    Write(&'a [u8]),
}

/// What became of an access.
pub(crate) enum Routed {
    Done,
    /// It is left to the socket.
    Socket,
    /// The server has not answered.
    Failed,
}

pub(crate) struct Router {
    /// `None` once the server has failed to answer.
    producer: Option<Producer>,
    /// The devices that have been asked, each with the number of its HFI if it is on the ring.
    devices: Vec<(usize, Option<u8>)>,
}

impl Router {
    pub(crate) fn new(producer: Producer) -> Self {
        Self { producer: Some(producer), devices: Vec::new() }
    }

    pub(crate) fn route(
        &mut self,
        device: &impl Device,
        region: u8,
        offset: i64,
        operation: Operation,
    ) -> Routed {
        if region != BAR_0 {
            // A new device may have the identity of one that was unplugged. Its configuration space is read first.
            self.devices.retain(|&(identity, _)| identity != device.identity());
            return Routed::Socket;
        }
        let (is_read, bytes) = match &operation {
            Operation::Read(into) => (true, into.len()),
            Operation::Write(data) => (false, data.len()),
        };
        let hfi = self.hfi_of(device);
        let (Some(producer), Some(hfi), Ok(offset), Ok(bytes @ ..=8)) =
            (&mut self.producer, hfi, u32::try_from(offset), u8::try_from(bytes))
        else {
            return Routed::Socket;
        };
        let mut word = [0; 8];
        if let Operation::Write(data) = operation {
            word[..data.len()].copy_from_slice(data);
        }
        let access = Access { hfi, offset, bytes, is_read };
        match (producer.access(access, u64::from_le_bytes(word), || handshake(device).is_some()), operation) {
            (Ok(value), Operation::Read(into)) => into.copy_from_slice(&value.to_le_bytes()[..into.len()]),
            (Ok(_), Operation::Write(_)) => {}
            (Err(ServerGone), _) => {
                self.producer = None;
                return Routed::Failed;
            }
        }
        Routed::Done
    }

    fn hfi_of(&mut self, device: &impl Device) -> Option<u8> {
        if let Some(&(_, hfi)) = self.devices.iter().find(|&&(identity, _)| identity == device.identity()) {
            return hfi;
        }
        let hfi = handshake(device);
        self.devices.push((device.identity(), hfi));
        hfi
    }
}

/// The number of the device's HFI, if its server has it on a ring.
fn handshake(device: &impl Device) -> Option<u8> {
    let [mark @ .., hfi] = device.read_over_socket(HANDSHAKE_REGION)?;
    (mark == HANDSHAKE).then_some(hfi)
}
