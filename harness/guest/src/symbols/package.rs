//! A kernel's package of debug information. Debian's unpacks to 7 GB, of which the cache keeps a few files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use hfi1_kernel::{KernelName, VMLINUX, module_name};

use super::Fetching;
use crate::cache::Kind;
use crate::debian::{Depot, Suite, package_field, read_tar};
use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::process::Interrupt;

const WHAT: &str = "the kernel's debug information";
/// The fastest level of zstd, which still saves two thirds.
const COMPRESSION_LEVEL: i32 = 1;

/// What any fetch keeps, because the next report is likely to need it.
pub(super) const USUAL_NAMES: [&str; 12] = [
    VMLINUX,
    "hfi1",
    "rdmavt",
    "ib_cm",
    "ib_core",
    "ib_ipoib",
    "ib_umad",
    "ib_uverbs",
    "rdma_cm",
    "rdma_ucm",
    "rpcrdma",
    "sunrpc",
];

pub(super) enum DebugPackage {
    InArchive(KernelName),
    File(PathBuf),
}

impl DebugPackage {
    /// The package that `make bindeb-pkg` has left beside the `image` package, with the same version.
    pub(super) fn beside(image: &Path, release: &str) -> Result<Self> {
        let image_name = image.file_name().unwrap_or_default().to_string_lossy();
        let version = image_name.split_once('_').map_or("VERSION_amd64.deb", |(_, version)| version);
        let file = image.with_file_name(format!("linux-image-{release}-dbg_{version}"));
        if file.is_file() { Ok(Self::File(file)) } else { Err(Error::NoDebugPackage(file)) }
    }

    /// The compressed files for `names`.
    pub(super) fn files<'a>(
        &self,
        depot: &mut Depot,
        names: &BTreeSet<&'a str>,
        fetching: Fetching,
    ) -> Result<BTreeMap<&'a str, PathBuf>> {
        let Depot { cache, apt, interrupt } = depot;
        let source = match self {
            Self::InArchive(release) => release.as_str().to_owned(),
            Self::File(deb) => files::stamp(deb)?,
        };
        let kept = |name: &str| {
            let entries = cache.entries_from(Kind::Symbols, &source);
            entries.iter().map(|entry| entry.join(file_name(name))).find(|file| file.is_file())
        };
        if fetching == Fetching::Allowed && names.iter().any(|name| kept(name).is_none()) {
            let wanted: BTreeSet<_> = names.iter().copied().chain(USUAL_NAMES).collect();
            let missing: Vec<_> = wanted.into_iter().filter(|name| kept(name).is_none()).collect();
            cache.further_entry(Kind::Symbols, &source, &missing, |workspace| {
                let deb = match self {
                    Self::File(deb) => deb.clone(),
                    Self::InArchive(release) => {
                        let package = format!("linux-image-{}-dbg", release.as_str());
                        apt.download_alone(WHAT, Suite::of(release), &package, &workspace.scratch)?
                    }
                };
                extract(&deb, &missing, &workspace.entry, interrupt)
            })?;
        }
        Ok(names.iter().filter_map(|&name| Some((name, kept(name)?))).collect())
    }
}

fn file_name(name: &str) -> String {
    format!("{name}.zst")
}

/// The module or the kernel that a member of the package is for.
fn name_of(member: &Path) -> Option<String> {
    let file_name = member.file_name()?.to_str()?;
    if file_name.starts_with(VMLINUX) {
        return Some(VMLINUX.to_owned());
    }
    file_name.ends_with(".ko").then(|| module_name(member))
}

fn extract(deb: &Path, names: &[&str], folder: &Path, interrupt: &Interrupt) -> Result<()> {
    let kibibytes: u64 = package_field(deb, "Installed-Size", interrupt)?.parse().unwrap_or_default();
    let mut command = Command::new("dpkg-deb");
    command.arg("--fsys-tarfile").arg(deb);
    read_tar(command, WHAT, kibibytes << 10, interrupt, |member| {
        let name = member.path().ok().and_then(|path| name_of(&path));
        let is_wanted =
            |name: &String| names.contains(&name.as_str()) && member.header().entry_type().is_file();
        let Some(name) = name.filter(is_wanted) else { return Ok(()) };
        let path = folder.join(file_name(&name));
        File::create(&path)
            .and_then(|file| zstd::stream::copy_encode(member, file, COMPRESSION_LEVEL))
            .on_file("write", &path)
    })?;
    fs::write(folder.join(Kind::Symbols.marker_file()), names.join("\n")).on_file("write", folder)
}
