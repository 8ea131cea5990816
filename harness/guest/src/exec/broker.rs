//! The run's part in `exec`: it carries each client's frames to the guest and back.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use super::frame::{Frame, Message, Sender};
use crate::error::{IoContext, Result};
use crate::shares::working_folder;

/// A bound on the clients at one time. A further one waits for its turn.
const MAX_CLIENTS: usize = 64;

/// Each client's socket, by session.
type Sockets = BTreeMap<u32, Arc<UnixStream>>;

/// The clients. There is no map once the agent has gone.
#[derive(Clone)]
struct Clients(Arc<Mutex<Option<Sockets>>>);

impl Clients {
    fn lock(&self) -> MutexGuard<'_, Option<Sockets>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn dismiss_all(&self) {
        for client in self.lock().take().unwrap_or_default().values() {
            // The client may have gone first.
            let _ = client.shutdown(Shutdown::Both);
        }
    }
}

/// Dropping it dismisses the clients.
pub(crate) struct Broker {
    listener: Arc<UnixListener>,
    agent: Sender,
    clients: Clients,
    sessions: u32,
}

impl Broker {
    /// `port` is the host's end of the agent's port.
    pub(crate) fn start(listener: Arc<UnixListener>, port: UnixStream) -> Result<Self> {
        listener.set_nonblocking(true).trying_to("set up a socket")?;
        let clients = Clients(Arc::new(Mutex::new(Some(BTreeMap::new()))));
        let from_agent = port.try_clone().trying_to("duplicate a socket")?;
        let shared = clients.clone();
        thread::spawn(move || deliver(from_agent, &shared));
        Ok(Self { listener, agent: Sender::new(port), clients, sessions: 0 })
    }

    /// Takes a client if one waits. Returns whether it is the first, for which the agent must be started.
    pub(crate) fn admit(&mut self, shares: &[PathBuf]) -> bool {
        let mut clients = self.clients.lock();
        if clients.as_ref().is_some_and(|clients| clients.len() >= MAX_CLIENTS) {
            return false;
        }
        let Some(((client, _), clients)) = self.listener.accept().ok().zip(clients.as_mut()) else {
            return false;
        };
        self.sessions += 1;
        let session = self.sessions;
        let client = Arc::new(client);
        clients.insert(session, Arc::clone(&client));
        let agent = self.agent.for_session(session);
        let all = self.clients.clone();
        let shares = shares.to_vec();
        thread::spawn(move || {
            while let Ok(Frame { mut message, data, .. }) = Frame::read(&*client) {
                if let Message::Start { folder, .. } = &mut message {
                    *folder = working_folder(Path::new(folder), &shares).into();
                }
                if agent.send_with(message, data).is_err() {
                    break;
                }
            }
            all.lock().as_mut().map(|clients| clients.remove(&session));
            // This fails only if the guest has gone.
            let _ = agent.send(Message::Hangup);
        });
        session == 1
    }

    /// Dismisses the clients, and all that come later.
    pub(crate) fn note_agents_end(&self) {
        self.clients.dismiss_all();
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.clients.dismiss_all();
    }
}

fn deliver(port: UnixStream, clients: &Clients) {
    let mut port = BufReader::new(port);
    while let Ok(frame) = Frame::read(&mut port) {
        let client = clients.lock().as_ref().and_then(|clients| clients.get(&frame.session).cloned());
        if let Some(client) = client {
            // The client's own thread notices if it has gone.
            let _ = frame.write(&*client);
        }
    }
    clients.dismiss_all();
}
