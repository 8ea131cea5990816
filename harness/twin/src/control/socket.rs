//! The socket on which a running twin takes requests: a line of JSON each way.
//!
//! It lies in a folder that only its user may enter, under the number of its process.

use std::fs::{self, DirBuilder};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, process, thread};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::protocol::{Answer, Error, MAX_REQUEST_BYTES, Request, TIMEOUT};

/// How long to wait when a client cannot be accepted, as for lack of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The folder of this user's control sockets.
pub struct SocketFolder(PathBuf);

impl SocketFolder {
    /// The folder under `XDG_RUNTIME_DIR`, or else in `/tmp`.
    pub fn of_this_user() -> Result<Self, Error> {
        let parent = env::var_os("XDG_RUNTIME_DIR").filter(|path| !path.is_empty()).unwrap_or("/tmp".into());
        Self::within(Path::new(&parent))
    }

    /// The folder within `parent`, which is made if it is missing.
    pub fn within(parent: &Path) -> Result<Self, Error> {
        let user = rustix::process::geteuid().as_raw();
        let path = parent.join(format!("hfi1-sim-{user}"));
        let made = DirBuilder::new().mode(0o700).recursive(true).create(&path);
        match made.and_then(|()| fs::symlink_metadata(&path)) {
            Ok(found) if found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0 => Ok(Self(path)),
            Ok(_) => Err(Error::NotPrivate(path)),
            Err(error) => Err(Error::Folder(path, error)),
        }
    }

    /// Answers requests for as long as the process lives. Each client has a thread, so an idle one holds up nobody.
    pub fn listen(
        &self,
        answer: impl Fn(Request) -> Option<Answer> + Send + Sync + 'static,
    ) -> Result<ControlSocket, Error> {
        let (listener, file) = self.bind(process::id().to_string())?;
        let answer = Arc::new(answer);
        thread::spawn(move || {
            for client in listener.incoming() {
                let answer = Arc::clone(&answer);
                let serve = |client| thread::Builder::new().spawn(move || serve_client(&client, &*answer));
                if client.and_then(serve).is_err() {
                    thread::sleep(ACCEPT_PAUSE);
                }
            }
        });
        Ok(file)
    }

    /// A socket for the clients of `exec`. It lies beside the control socket.
    pub(crate) fn listen_for_exec(&self) -> Result<(UnixListener, ControlSocket), Error> {
        self.bind(exec_socket_name(process::id()))
    }

    fn bind(&self, name: String) -> Result<(UnixListener, ControlSocket), Error> {
        let path = self.0.join(name);
        // Only a process that had this number before can have left it.
        let _ = fs::remove_file(&path);
        let unusable = |error| Error::Folder(self.0.clone(), error);
        let listener = UnixListener::bind(&path).map_err(unusable)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).map_err(unusable)?;
        Ok((listener, ControlSocket(path)))
    }

    /// Asks the twin in the process `twin`, or else the only one.
    pub fn ask(&self, twin: Option<u32>, request: &Request) -> Result<Answer, Error> {
        let (_, stream) = self.choose(twin)?;
        send(&stream, request).and_then(|()| receive(&stream, u64::MAX)).map_err(Error::Silent)
    }

    /// Connects to the guest of the twin in the process `twin`, or else of the only one.
    pub fn connect_for_exec(&self, twin: Option<u32>) -> Result<UnixStream, Error> {
        let (number, _) = self.choose(twin)?;
        UnixStream::connect(self.0.join(exec_socket_name(number))).map_err(|_| Error::NoGuest(number))
    }

    fn choose(&self, twin: Option<u32>) -> Result<(u32, UnixStream), Error> {
        let files = fs::read_dir(&self.0).map_err(|error| Error::Folder(self.0.clone(), error))?;
        let numbers = files.flatten().filter_map(|file| file.file_name().to_str()?.parse::<u32>().ok());
        let mut running: Vec<_> =
            numbers.filter_map(|number| Some((number, self.connect(number)?))).collect();
        running.sort_by_key(|&(number, _)| number);
        let all = running.iter().map(|(number, _)| number.to_string()).collect::<Vec<_>>().join(", ");
        running.retain(|&(number, _)| twin.is_none_or(|twin| twin == number));
        match <[_; 1]>::try_from(running) {
            Ok([chosen]) => Ok(chosen),
            _ if all.is_empty() => Err(Error::NoTwin),
            _ => Err(Error::Ambiguous(all)),
        }
    }

    /// Connects to a twin. Clears away the socket of a twin that was killed.
    fn connect(&self, number: u32) -> Option<UnixStream> {
        let path = self.0.join(number.to_string());
        let refused = |error: &io::Error| {
            if error.kind() == io::ErrorKind::ConnectionRefused {
                let _ = fs::remove_file(&path);
                let _ = fs::remove_file(self.0.join(exec_socket_name(number)));
            }
        };
        UnixStream::connect(&path).inspect_err(refused).ok()
    }
}

/// A control socket that is listening. Its file is removed when this is dropped.
pub struct ControlSocket(PathBuf);

impl Drop for ControlSocket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn exec_socket_name(process: u32) -> String {
    format!("{process}.exec")
}

fn serve_client(client: &UnixStream, answer: impl Fn(Request) -> Option<Answer>) {
    if let Some(answer) = receive(client, MAX_REQUEST_BYTES).ok().and_then(answer) {
        // A client that does not wait for its answer concerns nobody else.
        let _ = send(client, &answer);
    }
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.set_write_timeout(Some(TIMEOUT))?;
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

fn receive<T: DeserializeOwned>(stream: &UnixStream, limit: u64) -> io::Result<T> {
    stream.set_read_timeout(Some(TIMEOUT))?;
    let mut line = String::new();
    BufReader::new(stream.take(limit)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
