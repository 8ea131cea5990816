//! Requests to a running twin, over its control socket on the host or its serial line in a guest.

pub(crate) mod guest_line;
pub(crate) mod handlers;
mod protocol;
mod socket;

use std::path::Path;

pub use protocol::{Answer, Error, Request};
pub use socket::{ControlSocket, SocketFolder};

/// Asks the twin in the process `twin`. Without one, a guest asks its own twin, and the host the only one.
pub fn ask(twin: Option<u32>, request: &Request) -> Result<Answer, Error> {
    let line = Path::new(hfi1_guest::HOST_LINE);
    if twin.is_none() && line.exists() {
        return guest_line::ask_host(line, request);
    }
    SocketFolder::of_this_user()?.ask(twin, request)
}
