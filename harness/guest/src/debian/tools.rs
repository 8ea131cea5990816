//! The programs that build a guest's images, which the host need not have.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::apt::Suite;
use super::depot::Depot;
use super::sysroot::Sysroot;
use crate::cache::Kind;
use crate::error::{IoContext, Result};
use crate::files;
use crate::process::{self, Interrupt};

const PACKAGES: [&str; 3] = ["busybox-static", "erofs-utils", "kmod"];

#[derive(Debug)]
pub(crate) struct Tools {
    sysroot: Sysroot,
    interrupt: Interrupt,
}

impl Tools {
    pub(crate) fn fetch(depot: &mut Depot) -> Result<Self> {
        let Depot { cache, apt, interrupt } = depot;
        let entry = cache.entry(Kind::Tools, &PACKAGES, |workspace| {
            let debs = apt.download("the image tools", Suite::Stable, &PACKAGES)?;
            apt.unpack("the image tools", &debs, &workspace.entry)
        })?;
        Ok(Self { sysroot: Sysroot(entry), interrupt: interrupt.clone() })
    }

    /// A static busybox, which runs on the host and in an initramfs alike.
    pub(crate) fn busybox(&self) -> PathBuf {
        self.sysroot.0.join("usr/bin/busybox")
    }

    /// One of kmod's programs, such as `depmod`.
    pub(crate) fn kmod(&self, program: &str) -> Command {
        self.sysroot.command(&format!("usr/sbin/{program}"))
    }

    pub(crate) fn run(&self, command: Command) -> Result<Vec<String>> {
        process::run(command, &self.interrupt)
    }

    /// An image of what `fill` puts into a folder. It is open and already deleted, so that nothing is left of it
    /// however the run ends. The same files give the same bytes.
    pub(crate) fn make_passing_image(&self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<File> {
        let folder = files::private_folder()?;
        let [tree, image] = ["tree", "image"].map(|name| folder.path().join(name));
        files::create_folder(&tree)?;
        files::set_mode(&tree, 0o755)?;
        fill(&tree)?;
        // A job can see the date and the UUID, and must see the same in a run that is to repeat.
        self.pack(&tree, &image, &["-T0", "-U00000000-0000-0000-0000-000000000001"])?;
        File::open(&image).on_file("open", &image)
    }

    /// Packs `tree` into a file system image. It is not compressed, to spare the emulated CPU.
    pub(crate) fn make_image(&self, tree: &Path, image: &Path) -> Result<()> {
        self.pack(tree, image, &[])
    }

    fn pack(&self, tree: &Path, image: &Path, options: &[&str]) -> Result<()> {
        let mut command = self.sysroot.command("usr/bin/mkfs.erofs");
        command.args(["--quiet", "--all-root", "-x-1"]).args(options).arg(image).arg(tree);
        self.run(command).map(drop)
    }
}
