//! A listening socket and its file.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::{Path, PathBuf};

use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use crate::error::{Error, MAX_PATH_BYTES};

const OWNER_ONLY: Mode = Mode::RUSR.union(Mode::WUSR);

/// Linux cuts this down to `net.core.somaxconn`.
const LONGEST_BACKLOG: i32 = i32::MAX;

pub(crate) struct Listener {
    /// `None` if somebody else has bound the socket. It is declared first so that it is dropped first.
    file: Option<SocketFile>,
    pub(crate) socket: UnixListener,
}

/// A socket's name, which is removed when this is dropped.
///
/// Drop it before the socket: once that is closed, another server may take the name and the inode's number.
#[derive(Debug)]
pub struct SocketFile {
    /// The socket's path, absolute so that it outlasts a change of the working folder.
    path: PathBuf,
    device: u64,
    inode: u64,
}

/// Listens on a blocking socket whose file has mode 0600, and at no time lets anybody else in.
///
/// The socket of a server that has died is replaced. No other file is ever removed.
pub fn bind_private(path: &Path) -> Result<(UnixListener, SocketFile), Error> {
    let file = locate(path)?;
    clear(path)?;
    listen(path, file).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => Error::InUse(path.into()),
        _ => Error::Listen(path.into(), error),
    })
}

fn listen(path: &Path, absolute: PathBuf) -> io::Result<(UnixListener, SocketFile)> {
    let socket =
        rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    // Linux's `unix_bind_bsd` gives the file the socket's own mode, less the umask.
    rustix::fs::fchmod(&socket, OWNER_ONLY)?;
    rustix::net::bind(&socket, &SocketAddrUnix::new(path)?)?;
    let made = fs::symlink_metadata(path)?;
    let file = SocketFile { path: absolute, device: made.dev(), inode: made.ino() };
    // A umask may take the owner's rights away too.
    if !Mode::from_raw_mode(made.mode()).contains(OWNER_ONLY) {
        fs::set_permissions(path, Permissions::from_mode(OWNER_ONLY.bits()))?;
    }
    rustix::net::listen(&socket, LONGEST_BACKLOG)?;
    Ok((socket.into(), file))
}

impl Listener {
    /// Listens on every path or on none.
    pub(crate) fn bind_all(paths: &[PathBuf]) -> Result<Vec<Self>, Error> {
        let mut listeners = Vec::<Self>::new();
        for path in paths {
            let absolute = locate(path)?;
            if listeners.iter().flat_map(|earlier| &earlier.file).any(|earlier| earlier.path == absolute) {
                return Err(Error::NamedTwice(path.clone()));
            }
            let (socket, file) = bind_private(path)?;
            let listener = Self::adopt(socket).map_err(|error| Error::Listen(path.clone(), error))?;
            listeners.push(Self { file: Some(file), ..listener });
        }
        Ok(listeners)
    }

    pub(crate) fn adopt(socket: UnixListener) -> io::Result<Self> {
        socket.set_nonblocking(true).map(|()| Self { socket, file: None })
    }
}

impl SocketFile {
    fn is(&self, found: &Metadata) -> bool {
        found.file_type().is_socket() && (found.dev(), found.ino()) == (self.device, self.inode)
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        // The name may have been given to something else meanwhile.
        if fs::symlink_metadata(&self.path).is_ok_and(|found| self.is(&found)) {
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
