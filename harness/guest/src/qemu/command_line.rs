//! QEMU's command line, with the descriptors that its options name.

use std::ffi::OsString;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use command_fds::CommandFdExt;

use super::program::Qemu;
use crate::error::{IoContext, Result};
use crate::process::Child;

pub(super) struct CommandLine {
    pub(super) command: Command,
    inherited: Vec<OwnedFd>,
}

impl CommandLine {
    /// A QEMU without a display or the default devices, and so without a network card.
    pub(super) fn new(qemu: &Qemu) -> Self {
        let mut command = qemu.command();
        command.args(["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"]);
        Self { command, inherited: Vec::new() }
    }

    pub(super) fn spawn(mut self) -> Result<Child> {
        self.command.preserved_fds(self.inherited).stdout(Stdio::null());
        Child::spawn(self.command)
    }

    /// Returns the number that `descriptor` has in QEMU.
    pub(super) fn inherit(&mut self, descriptor: impl Into<OwnedFd>) -> i32 {
        let descriptor = descriptor.into();
        let number = descriptor.as_raw_fd();
        self.inherited.push(descriptor);
        number
    }

    /// Like [`Self::inherit`], for a descriptor that the caller keeps.
    pub(super) fn inherit_copy(&mut self, descriptor: BorrowedFd) -> Result<i32> {
        Ok(self.inherit(descriptor.try_clone_to_owned().trying_to("duplicate a file descriptor")?))
    }

    /// A path by which QEMU can open `file`, even if it has been deleted.
    pub(super) fn inherit_as_path(&mut self, file: impl Into<OwnedFd>) -> PathBuf {
        path_of(self.inherit(file))
    }

    /// Adds a character device with this `name`, and returns the host's end.
    pub(super) fn add_socket(&mut self, name: &str) -> Result<UnixStream> {
        let (ours, qemus) = UnixStream::pair().trying_to("create a socket pair")?;
        let descriptor = self.inherit(qemus);
        self.command.args(["-chardev", &format!("socket,id={name},fd={descriptor}")]);
        Ok(ours)
    }
}

/// The path by which QEMU opens the file of one of its descriptors anew.
pub(super) fn path_of(descriptor: i32) -> PathBuf {
    format!("/proc/self/fd/{descriptor}").into()
}

/// Appends `path` to a list of options. In QEMU's lists, a comma that is part of a value is doubled.
pub(super) fn with_path(options: &str, path: &Path) -> OsString {
    let pieces: Vec<_> = path.as_os_str().as_encoded_bytes().split(|&byte| byte == b',').collect();
    OsString::from_vec([options.as_bytes(), &pieces.join(b",,".as_slice())].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_in_a_path_do_not_start_an_option() {
        assert_eq!(with_path("id=a,path=", Path::new("/é b,c=d,")), "id=a,path=/é b,,c=d,,");
    }
}
