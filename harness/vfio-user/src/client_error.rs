//! What the user should hear about a client.

use std::mem::{Discriminant, discriminant};

use hfi1_model::BusAddr;
use rustix::io::Errno;

use crate::codec::{BadFraming, MAX_FDS};
use crate::refusal::Refusal;

const SHARE_RAM: &str =
    "start QEMU with `-object memory-backend-memfd,id=ram,size=2G,share=on -machine memory-backend=ram`";

/// Something about a client that its user can put right. Its text names the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct ClientError(Cause);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("the guest's memory at {0} is not shared, so DMA cannot reach it; {SHARE_RAM}")]
    NotShared(BusAddr),
    #[error("the file behind the guest's memory at {0} has shrunk, so DMA cannot reach it; {SHARE_RAM}")]
    Shrunk(BusAddr),
    #[error("a second client was turned away; stop the first, or give each client a socket of its own")]
    SecondClient,
    #[error("a client cannot be accepted: {0}; raise the limit on open files (`ulimit -n`)")]
    CannotAccept(Errno),
    #[error(
        "the client was dropped because descriptors that it sent were lost; \
         raise the limit on open files (`ulimit -n`), and send at most {MAX_FDS} at once"
    )]
    FdsLost,
    #[error("the client was dropped because {0}; connect a vfio-user client, such as QEMU 10.1.1 or later")]
    Framing(BadFraming),
    #[error("vfio-user command {command} was refused because {refusal}; {}", refusal.remedy())]
    Refused { command: u16, refusal: Refusal },
}

/// What makes two errors the same. One harmless refusal must not hide a different, grave one.
type Kind = (Discriminant<Cause>, Option<Discriminant<Refusal>>);

/// The errors of one connection, each kind once.
#[derive(Default)]
pub(crate) struct ClientErrors {
    seen: Vec<Kind>,
    unreported: Vec<ClientError>,
}

impl ClientErrors {
    pub(crate) fn note(&mut self, cause: Cause) {
        let refusal = match &cause {
            Cause::Refused { refusal, .. } => Some(discriminant(refusal)),
            _ => None,
        };
        let kind = (discriminant(&cause), refusal);
        if !self.seen.contains(&kind) {
            self.seen.push(kind);
            self.unreported.push(ClientError(cause));
        }
    }

    pub(crate) fn take_unreported(&mut self) -> Vec<ClientError> {
        std::mem::take(&mut self.unreported)
    }
}
