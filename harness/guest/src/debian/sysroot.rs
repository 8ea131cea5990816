//! Running programs from unpacked packages, which may need a newer C library than the host has.

use std::path::PathBuf;
use std::process::Command;

/// Where a sysroot has its libraries, and among them its dynamic loader.
pub(crate) const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";
pub(crate) const LOADER: &str = "ld-linux-x86-64.so.2";

/// A folder of unpacked packages, with their own dynamic loader and libraries.
#[derive(Clone, Debug)]
pub(crate) struct Sysroot(pub(crate) PathBuf);

impl Sysroot {
    /// A command for `program`, a path relative to the folder that starts with `usr/bin` or `usr/sbin`.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.libraries().join(LOADER));
        // The loader splits this list before it expands $ORIGIN, so the cache's path may hold any character.
        command.args(["--library-path", "$ORIGIN/../lib/x86_64-linux-gnu"]).arg(self.0.join(program));
        command.env_remove("LD_PRELOAD");
        command
    }

    pub(crate) fn libraries(&self) -> PathBuf {
        self.0.join(LIBRARIES)
    }
}
