//! The source of one of Debian's kernels, in the cache.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::slice;

use hfi1_kernel::{INCLUDE_INDEX_ARGUMENTS, KernelName};

use crate::cache::Kind;
use crate::debian::{Depot, Suite, Sysroot, unpack_xz};
use crate::error::{IoContext, Result};
use crate::files;
use crate::process::Child;
use crate::progress::Step;

const WHAT: &str = "the kernel's source";
const TREE: &str = "linux";

/// The folder of the cache's entry.
pub(crate) struct Source(PathBuf);

impl Source {
    pub(crate) fn fetch(depot: &mut Depot, release: &KernelName) -> Result<Self> {
        let Depot { cache, apt, interrupt } = depot;
        let entry = cache.entry(Kind::Source, &[release.as_str()], |workspace| {
            let suite = Suite::of(release);
            let package = release.source_package();
            // The archive has the source of several releases under one name.
            let version = apt.version_of(suite, &format!("linux-headers-{}", release.as_str()))?;
            let deb = apt.download_alone(WHAT, suite, &format!("{package}={version}"), &workspace.scratch)?;
            let sysroot = Sysroot(workspace.scratch.join("sysroot"));
            let debs = apt.download("xz", Suite::Stable, &["xz-utils"])?;
            apt.unpack("xz", &debs, &sysroot.0)?;
            apt.unpack("the package of the source", slice::from_ref(&deb), &sysroot.0)?;
            let archive = sysroot.0.join(format!("usr/src/{package}.tar.xz"));
            unpack_xz(|| sysroot.command("usr/bin/xz"), &archive, WHAT, &workspace.scratch, interrupt)?;

            let source = Self(workspace.entry.clone());
            fs::rename(workspace.scratch.join(package), source.tree()).on_file("create", source.tree())?;
            source.index_includes()
        })?;
        Ok(Self(entry))
    }

    /// The top of the source, which nothing may write to.
    pub(crate) fn tree(&self) -> PathBuf {
        self.0.join(TREE)
    }

    pub(super) fn include_index(&self) -> Result<String> {
        files::read_text(self.index_file())
    }

    fn index_file(&self) -> PathBuf {
        self.0.join(Kind::Source.marker_file())
    }

    fn index_includes(&self) -> Result<()> {
        let _step = Step::spinner("Indexing the source's includes");
        let index = File::create(self.index_file()).on_file("create", self.index_file())?;
        let mut grep = Command::new("grep");
        grep.args(INCLUDE_INDEX_ARGUMENTS).current_dir(self.tree()).stdout(index);
        Child::spawn(grep)?.finish("grep".to_owned()).map(drop)
    }
}
