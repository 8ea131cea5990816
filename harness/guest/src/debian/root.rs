//! The guest's root file system: unpacked packages, plus what their maintainer scripts would have made.
//!
//! mmdebstrap would run those scripts. For an ordinary user it needs user namespaces with subordinate IDs, which
//! containers and CI runners often forbid, or else fakechroot, which needs a host whose C library matches the guest's.
//! Unpacking works on any host that has apt and dpkg-deb, and runs none of the maintainer scripts there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::alternatives::Alternatives;
use super::apt::{Apt, Suite};
use super::package_name::PackageName;
use super::tools::Tools;
use crate::build::Opx;
use crate::cache::{Cache, Kind};
use crate::error::{IoContext, Result};
use crate::files;
use crate::progress::Step;

const BASE_PACKAGES: [&str; 14] = [
    // apt's pattern for the packages that all others use without declaring it.
    "?essential",
    "busybox",
    "firmware-intel-misc",
    "ibverbs-providers",
    "ibverbs-utils",
    "iproute2",
    "kmod",
    "libfabric-bin",
    "libpsm2-2",
    "netbase",
    "opa-basic-tools",
    "pciutils",
    "perftest",
    "rdmacm-utils",
];

const CONFIGURE: &str = include_str!("../../scripts/configure-root.sh");

/// The image of a root that has `extra` packages beside the usual ones, and perhaps `opx`.
pub(crate) fn root_image(
    cache: &Cache,
    apt: &mut Apt,
    tools: &Tools,
    extra: &[PackageName],
    opx: Option<&Opx>,
) -> Result<PathBuf> {
    const IMAGE: &str = "root.erofs";
    let mut packages: Vec<_> = extra.iter().map(PackageName::as_str).chain(BASE_PACKAGES).collect();
    packages.extend(opx.iter().flat_map(|_| Opx::PACKAGES));
    packages.sort_unstable();
    packages.dedup();
    let opx_identity = opx.map(Opx::identity);
    let inputs: Vec<_> = packages.iter().copied().chain([CONFIGURE]).chain(opx_identity.as_deref()).collect();
    let entry = cache.entry(Kind::Root, &inputs, |workspace| {
        let debs = apt.download("the guest's packages", Suite::Stable, &packages)?;
        let tree = workspace.scratch.join("tree");
        apt.unpack("the guest's packages", &debs, &tree)?;

        let _step = Step::spinner("Building the guest's root");
        link_alternatives(&debs, &tree, &workspace.scratch, tools)?;
        let mut configure = Command::new(tools.busybox());
        configure.args(["sh", "-ec", CONFIGURE]).current_dir(&tree);
        tools.run(configure)?;
        opx.map_or(Ok(()), |opx| opx.install(&tree))?;
        tools.make_image(&tree, &workspace.entry.join(IMAGE))
    })?;
    Ok(entry.join(IMAGE))
}

fn link_alternatives(debs: &[PathBuf], tree: &Path, scratch: &Path, tools: &Tools) -> Result<()> {
    let mut alternatives = Alternatives::default();
    for (index, deb) in debs.iter().enumerate() {
        let control = scratch.join(format!("control-{index}"));
        let mut command = Command::new("dpkg-deb");
        command.arg("--control").arg(deb).arg(&control);
        tools.run(command)?;
        let postinst = control.join("postinst");
        if postinst.exists() {
            alternatives.read(&files::read_text(postinst)?);
        }
    }

    let tree = fs::canonicalize(tree).on_file("resolve", tree)?;
    for link in alternatives.into_links() {
        let path = tree.join(link.path.trim_start_matches('/'));
        // A folder that is an absolute link would lead out of the tree, into the host's files.
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        if folder.is_some_and(|folder| folder.starts_with(&tree)) && path.symlink_metadata().is_err() {
            files::symlink(&link.target, &path)?;
        }
    }
    Ok(())
}
