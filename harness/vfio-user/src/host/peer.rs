//! The process at the other end of a socket.

use std::fs;
use std::os::unix::net::UnixStream;

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use rustix::fs::makedev;

use super::backing::FileId;

#[derive(Clone, Copy)]
pub(crate) struct Peer {
    pid: i32,
}

impl Peer {
    /// `None` if the process cannot be seen from here, as in another container.
    pub(crate) fn of(socket: &UnixStream) -> Option<Self> {
        let pid = getsockopt(socket, PeerCredentials).ok()?.pid();
        (pid > 0).then_some(Self { pid })
    }

    /// Whether the client is known to write to a copy of `file`. QEMU sends the descriptor even with `share=off`.
    pub(super) fn has_private_copy(self, file: FileId) -> bool {
        let maps = fs::read(format!("/proc/{}/maps", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&maps).lines().any(|line| privately_written(line) == Some(file))
    }
}

/// Reads a line such as `7f00-7f80 rw-p 00000000 00:01 1027 /memfd:ram (deleted)`.
fn privately_written(line: &str) -> Option<FileId> {
    let mut fields = line.split_ascii_whitespace();
    fields.nth(1).filter(|mode| mode.contains('w') && mode.ends_with('p'))?;
    let (major, minor) = fields.nth(1)?.split_once(':')?;
    let device = makedev(u32::from_str_radix(major, 16).ok()?, u32::from_str_radix(minor, 16).ok()?);
    Some(FileId { device, inode: fields.next()?.parse().ok()? })
}
