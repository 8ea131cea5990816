//! A socket that the program was started with, as `--fd` names it.

use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::{fs, io};

use rustix::io::Errno;
use rustix::net::sockopt::{socket_acceptconn, socket_domain, socket_type};
use rustix::net::{AddressFamily, SocketType, getpeername};

use crate::Error;
use crate::listener::Listener;

/// A Unix stream socket that listens, or is connected to its one client.
pub struct Inherited(pub(crate) Origin);

pub(crate) enum Origin {
    Listening(Listener),
    Connected(UnixStream),
}

impl Inherited {
    /// Takes the sockets with these descriptors. Call it before opening anything, which might get one of the numbers.
    pub fn take_all(numbers: &[RawFd]) -> Result<Vec<Self>, Error> {
        for (place, &number) in numbers.iter().enumerate() {
            let refuse = |errno: Errno| Error::Descriptor(number, errno.into());
            fs::read_link(format!("/proc/self/fd/{number}")).map_err(|_| refuse(Errno::BADF))?;
            if numbers[..place].contains(&number) {
                return Err(refuse(Errno::BUSY));
            }
        }
        numbers
            .iter()
            .map(|&number| Self::take(number).map_err(|cause| Error::Descriptor(number, cause)))
            .collect()
    }

    #[expect(unsafe_code, reason = "an inherited descriptor is only a number")]
    fn take(number: RawFd) -> io::Result<Self> {
        // SAFETY: it is open, and nothing in this process owns it and so could close it.
        let socket = unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned()?;
        if (socket_domain(&socket)?, socket_type(&socket)?) != (AddressFamily::UNIX, SocketType::STREAM) {
            return Err(Errno::PROTOTYPE.into());
        }
        Ok(Self(if socket_acceptconn(&socket)? {
            Origin::Listening(Listener::adopt(socket.into())?)
        } else {
            getpeername(&socket)?;
            Origin::Connected(socket.into())
        }))
    }
}
