//! How a server talks to its caller.

use std::ops::ControlFlow;

use hfi1_model::{HfiId, Simulation};

use crate::{ClientError, Clients};

/// What a server tells its caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// A client has taken this HFI.
    Connected(HfiId),
    /// The client has gone, and the HFI is still as it left it.
    Leaving(HfiId),
    /// The client has gone, and the HFI has been reset for the next.
    Disconnected(HfiId),
    /// The client has done something that the user can put right. Each kind comes once for each connection.
    ClientError(HfiId, ClientError),
    /// The server has worked and is about to sleep: the moment to flush files. Comes at most ten times
    /// a second, and always soon after the last work.
    Quiet,
}

/// The caller's part in [`Server::supervise`](crate::Server::supervise).
pub trait Supervisor {
    /// Takes news of the clients.
    fn notice(&mut self, notice: Notice, simulation: &Simulation<Clients>);

    /// Runs after each batch of events, and so before every sleep.
    fn before_wait(&mut self, _simulation: &mut Simulation<Clients>) {}

    /// Runs after [`Waker::wake`](crate::Waker::wake), with the model at the present time. A break ends the server's loop.
    fn woken(&mut self, simulation: &mut Simulation<Clients>) -> ControlFlow<()>;
}
