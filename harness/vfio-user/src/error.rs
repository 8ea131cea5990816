//! Why the server cannot start or go on.

use std::io;
use std::path::PathBuf;

/// The size of `sun_path` without its NUL.
pub(crate) const MAX_PATH_BYTES: usize = 107;

/// A failure of the server itself. No client can cause one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A live server listens there.
    #[error("the socket {0} is in use by a running server; stop that server, or choose another path")]
    InUse(PathBuf),
    /// The path does not fit a socket address.
    #[error("the socket path {0} is over the limit of {MAX_PATH_BYTES} bytes; choose a shorter one")]
    PathTooLong(PathBuf),
    /// The socket's folder does not exist.
    #[error("there is no folder for the socket {0}; create it, or choose another path")]
    NoFolder(PathBuf),
    /// Something other than a socket has the name.
    #[error("`{0}` is not the name of a socket; move what is there away, or choose another path")]
    NotASocket(PathBuf),
    /// Two paths name one file.
    #[error("the socket {0} is named twice; give each HFI a path of its own")]
    NamedTwice(PathBuf),
    /// The system refused to make the socket.
    #[error("cannot listen on {0}: {1}; choose a path in a local folder that you may write to")]
    Listen(PathBuf, io::Error),
    /// An inherited descriptor cannot be served.
    #[error(
        "cannot serve descriptor {0}: {1}; pass a Unix stream socket that listens or is connected, one for each HFI"
    )]
    Descriptor(i32, io::Error),
    /// Some socket would have no HFI behind it.
    #[error("{sockets} sockets are too many for {hfis} HFIs; name one socket for each")]
    TooManySockets {
        /// How many were named.
        sockets: usize,
        /// How many can be served.
        hfis: usize,
    },
    /// The system lacks the means for a ring.
    #[error(
        "cannot make a ring: {0}; raise the limit on open files (`ulimit -n`), or give --transport socket"
    )]
    Ring(io::Error),
    /// The system lacks the means to wait.
    #[error("cannot wait for clients: {0}")]
    Wait(io::Error),
}
