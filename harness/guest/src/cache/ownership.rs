//! Telling what hfi1-sim made from anything else in the cache's folder, which may be a user's folder too.
//!
//! A name alone proves nothing: `kernel-` and twelve hexadecimal digits could be a user's build of a commit.

use std::fs;
use std::path::Path;

/// The hexadecimal digits of each digest in an entry's name.
pub(super) const DIGEST_DIGITS: usize = 12;

/// Where an entry is built, and where it is taken apart.
pub(super) const WORKSPACE: &str = "building.hfi1-sim";
pub(super) const WORKSPACE_PARTS: [&str; 2] = ["entry", "scratch"];
/// Caches of release 0.1.0 may have a killed run's workspace under this name.
const PLAIN_WORKSPACE: &str = "building";

const APT: &str = "apt";
/// The first thing that is made in apt's folder. No other apt has it.
pub(crate) const APT_MARK: &str = "empty/partial";

/// What an entry holds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Qemu,
    Tools,
    Root,
    Kernel,
    OwnKernel,
    Toolchain,
    Source,
    /// The one kind that changes after it is made, under a lock of its own.
    Build,
    Symbols,
    Gdb,
    SavedGuest,
    RingCheck,
    Opx,
}

impl Kind {
    const ALL: [Self; 13] = [
        Self::Qemu,
        Self::Tools,
        Self::Root,
        Self::Kernel,
        Self::OwnKernel,
        Self::Toolchain,
        Self::Source,
        Self::Build,
        Self::Symbols,
        Self::Gdb,
        Self::SavedGuest,
        Self::RingCheck,
        Self::Opx,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Qemu => "qemu",
            Self::Tools => "tools",
            Self::Root => "root",
            Self::Kernel => "kernel",
            Self::OwnKernel => "own-kernel",
            Self::Toolchain => "toolchain",
            Self::Source => "source",
            Self::Build => "build",
            Self::Symbols => "symbols",
            Self::Gdb => "gdb",
            Self::SavedGuest => "saved-guest",
            Self::RingCheck => "ring-check",
            Self::Opx => "opx",
        }
    }

    /// A file that every entry of this kind has.
    pub(crate) fn marker_file(self) -> &'static str {
        match self {
            Self::Qemu => "usr/bin/qemu-system-x86_64",
            Self::Tools => "usr/bin/mkfs.erofs",
            Self::Root => "root.erofs",
            Self::Kernel | Self::OwnKernel => "modules.erofs",
            Self::Toolchain => "usr/bin/make.elf",
            Self::Source => "include-index",
            Self::Build => "workbench.lock",
            Self::Symbols => "vmlinux-and-modules",
            Self::Gdb => "usr/bin/gdb",
            Self::SavedGuest => "saved-guest.crc32",
            Self::RingCheck => "ring-check.json",
            Self::Opx => "opx/lib/libfabric.so.1",
        }
    }

    fn could_be_named(self, name: &str) -> bool {
        let is_digest = |text: &str| {
            text.len() == DIGEST_DIGITS
                && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
        };
        let digests = name.strip_prefix(self.name()).and_then(|rest| rest.strip_prefix('-'));
        digests.is_some_and(|digests| digests.splitn(2, '.').all(is_digest))
    }
}

/// The category that `path` is listed under, if hfi1-sim made it. That is never so of a link.
pub(super) fn category(path: &Path) -> Option<&'static str> {
    if !is_folder(path) {
        return None;
    }
    match path.file_name()?.to_str()? {
        WORKSPACE => Some(PLAIN_WORKSPACE),
        PLAIN_WORKSPACE => has_only_workspace_parts(path).then_some(PLAIN_WORKSPACE),
        APT => is_folder(&path.join(APT_MARK)).then_some(APT),
        name => {
            let kind = Kind::ALL.into_iter().find(|kind| kind.could_be_named(name))?;
            path.join(kind.marker_file()).is_file().then_some(kind.name())
        }
    }
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

fn has_only_workspace_parts(folder: &Path) -> bool {
    let parts = WORKSPACE_PARTS.iter().filter(|part| is_folder(&folder.join(part))).count();
    parts > 0 && fs::read_dir(folder).is_ok_and(|children| children.count() == parts)
}
