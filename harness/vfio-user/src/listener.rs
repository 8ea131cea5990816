//! A listening socket and its file.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use crate::Error;

/// `sun_path` without its NUL.
pub(crate) const MAX_PATH_BYTES: usize = 107;

pub(crate) struct Listener {
    pub(crate) socket: UnixListener,
    /// `None` if somebody else has bound the socket.
    file: Option<SocketFile>,
}

/// Removed when dropped.
struct SocketFile {
    /// Absolute, so that it outlasts a change of the working folder.
    path: PathBuf,
    inode: u64,
}

impl Listener {
    /// Listens on every path or on none.
    pub(crate) fn bind_all(paths: &[PathBuf]) -> Result<Vec<Self>, Error> {
        let mut listeners = Vec::<Self>::new();
        for path in paths {
            let file = locate(path)?;
            if listeners.iter().flat_map(|earlier| &earlier.file).any(|earlier| earlier.path == file) {
                return Err(Error::NamedTwice(path.clone()));
            }
            clear(path)?;
            listeners.push(Self::bind(path, file).map_err(|error| match error.kind() {
                ErrorKind::AddrInUse => Error::InUse(path.clone()),
                _ => Error::Listen(path.clone(), error),
            })?);
        }
        Ok(listeners)
    }

    fn bind(path: &Path, file: PathBuf) -> io::Result<Self> {
        let socket = UnixListener::bind(path)?;
        let file = SocketFile { path: file, inode: fs::symlink_metadata(path)?.ino() };
        Ok(Self { file: Some(file), ..Self::adopt(socket)? })
    }

    pub(crate) fn adopt(socket: UnixListener) -> io::Result<Self> {
        socket.set_nonblocking(true).map(|()| Self { socket, file: None })
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        // The name may have been given to something else meanwhile.
        if fs::symlink_metadata(&self.path).is_ok_and(|found| found.ino() == self.inode) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// The one absolute name of the file that `path` would make.
fn locate(path: &Path) -> Result<PathBuf, Error> {
    if path.as_os_str().len() > MAX_PATH_BYTES {
        return Err(Error::PathTooLong(path.into()));
    }
    let (folder, name) = path.parent().zip(path.file_name()).ok_or_else(|| Error::NotASocket(path.into()))?;
    // The last step, to ".", fails unless the step before it reached a folder.
    match Path::new(".").join(folder).join(".").canonicalize() {
        Ok(folder) => Ok(folder.join(name)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Err(Error::NoFolder(path.into()))
        }
        Err(error) => Err(Error::Listen(path.into(), error)),
    }
}

/// Makes `path` free, if all that is there is the socket of a server that has died.
fn clear(path: &Path) -> Result<(), Error> {
    let failed = |error| Error::Listen(path.into(), error);
    match fs::symlink_metadata(path) {
        Ok(found) if found.file_type().is_socket() => {}
        Ok(_) => return Err(Error::NotASocket(path.into())),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(failed(error)),
    }
    // Linux looks for a socket's owner before it compares types. So a probe of the wrong type tells
    // the living from the dead, and a living server sees nothing of it.
    match UnixDatagram::unbound().and_then(|probe| probe.connect(path)) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path).map_err(failed),
        Err(error) if Errno::from_io_error(&error) != Some(Errno::PROTOTYPE) => Err(failed(error)),
        _ => Err(Error::InUse(path.into())),
    }
}
