//! Which accesses take the ring, and which stay on the socket.

use crate::layout::{Access, HANDSHAKE, HANDSHAKE_REGION};
use crate::lockstep::SharedLockstep;
use crate::producer::{Producer, ServerGone};

const BAR_0: u8 = 0;

/// One of QEMU's vfio-user devices.
pub(crate) trait Device {
    /// A number that no other device has at the same time.
    fn identity(&self) -> usize;

    /// Reads the start of `region` over the device's socket.
    fn read_over_socket(&self, region: u8) -> Option<[u8; 8]>;

    /// Makes this the device that signals the interrupts of `hfi`.
    fn stand_for(&self, hfi: u8);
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

/// What takes the accesses.
pub(crate) enum Link {
    /// The ring, under the wall's clock.
    Free(Producer),
    /// The ring, under the virtual clock.
    Lockstep(SharedLockstep),
    /// The server has failed to answer.
    Lost,
}

pub(crate) struct Router {
    link: Link,
    /// The devices that have been asked, each with the number of its HFI if it is on the ring.
    devices: Vec<(usize, Option<u8>)>,
}

impl Router {
    pub(crate) fn new(link: Link) -> Self {
        Self { link, devices: Vec::new() }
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
            if let Link::Lockstep(lockstep) = &self.link {
                lockstep.lock().before_socket();
            }
            return Routed::Socket;
        }
        let (is_read, bytes) = match &operation {
            Operation::Read(into) => (true, into.len()),
            Operation::Write(data) => (false, data.len()),
        };
        let hfi = self.hfi_of(device);
        let (Some(hfi), Ok(offset), Ok(bytes @ ..=8)) = (hfi, u32::try_from(offset), u8::try_from(bytes))
        else {
            return Routed::Socket;
        };
        let mut word = [0; 8];
        if let Operation::Write(data) = operation {
            word[..data.len()].copy_from_slice(data);
        }
        let access = Access { hfi, offset, bytes, is_read };
        let data = u64::from_le_bytes(word);
        let value = match &mut self.link {
            Link::Free(producer) => match producer.access(access, data, || handshake(device).is_some()) {
                Ok(value) => Some(value),
                Err(ServerGone) => {
                    self.link = Link::Lost;
                    return Routed::Failed;
                }
            },
            Link::Lockstep(lockstep) => lockstep.lock().access(access, data),
            Link::Lost => None,
        };
        let Some(value) = value else { return Routed::Socket };
        if let Operation::Read(into) = operation {
            into.copy_from_slice(&value.to_le_bytes()[..into.len()]);
        }
        Routed::Done
    }

    fn hfi_of(&mut self, device: &impl Device) -> Option<u8> {
        if let Some(&(_, hfi)) = self.devices.iter().find(|&&(identity, _)| identity == device.identity()) {
            return hfi;
        }
        let hfi = handshake(device).inspect(|&hfi| device.stand_for(hfi));
        self.devices.push((device.identity(), hfi));
        hfi
    }
}

/// The number of the device's HFI, if its server has it on a ring.
fn handshake(device: &impl Device) -> Option<u8> {
    let [mark @ .., hfi] = device.read_over_socket(HANDSHAKE_REGION)?;
    (mark == HANDSHAKE).then_some(hfi)
}
