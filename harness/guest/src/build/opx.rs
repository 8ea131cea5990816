//! Debian's libfabric with the OPX provider, which no package has, and fabtests.

use std::fs;
use std::path::{Path, PathBuf};

use super::toolchain::{Toolchain, jobs_option};
use crate::cache::Kind;
use crate::debian::{Depot, Suite, unpack_xz};
use crate::error::{IoContext, Result};
use crate::progress::Step;
use crate::{files, process};

const WHAT: &str = "libfabric's source";
/// The release that [`BUILD_FILES`] are written for.
const SOURCE: (&str, &str) = ("libfabric", "2.1.0");
const BUILD_PACKAGES: [&str; 6] = ["gcc", "libc6-dev", "libnuma-dev", "make", "uuid-dev", "xz-utils"];
/// What takes the place of libfabric's own build system.
const BUILD_FILES: [(&str, &str); 3] = [
    ("Makefile", include_str!("../../opx/Makefile")),
    ("config.h", include_str!("../../opx/config.h")),
    ("without-event-queue.h", include_str!("../../opx/without-event-queue.h")),
];

/// The folder of the cache's entry.
pub(crate) struct Opx(PathBuf);

impl Opx {
    /// What the library needs in the guest.
    pub(crate) const PACKAGES: [&str; 2] = ["libatomic1", "libnuma1"];

    pub(crate) fn fetch(depot: &mut Depot) -> Result<Self> {
        let Depot { cache, apt, interrupt } = depot;
        let entry = cache.entry(Kind::Opx, &BUILD_FILES.map(|(_, text)| text), |workspace| {
            let scratch = &workspace.scratch;
            let archive = apt.download_upstream_source(WHAT, SOURCE, scratch)?;
            let debs = apt.download("the compiler for OPX", Suite::Stable, &BUILD_PACKAGES)?;
            let unpacked = scratch.join("toolchain");
            apt.unpack("the compiler for OPX", &debs, &unpacked)?;
            // The C library's linker script names its files under /lib.
            ["lib", "lib64"]
                .iter()
                .try_for_each(|name| files::symlink(Path::new("usr").join(name), unpacked.join(name)))?;
            // The cache's path may have characters that PATH and make cannot take.
            let links = files::private_folder()?;
            let toolchain = Toolchain::wrap(&unpacked, links.path().join("toolchain"))?;

            unpack_xz(|| toolchain.command("xz"), &archive, WHAT, scratch, interrupt)?;
            let source = scratch.join(format!("{}-{}", SOURCE.0, SOURCE.1));
            BUILD_FILES.iter().try_for_each(|(name, text)| files::write(source.join(name), text))?;
            let _step = Step::spinner("Building OPX and fabtests");
            let mut make = toolchain.command("make");
            make.args(["--silent", &jobs_option(), "SYSROOT=../toolchain"]).current_dir(&source);
            process::run(make, interrupt)?;
            let built = workspace.entry.join("opx");
            fs::rename(source.join("out"), &built).on_file("create", built)
        })?;
        Ok(Self(entry))
    }

    /// Differs for each build.
    pub(crate) fn identity(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Copies the build to `/opt/opx` of a guest's `root`.
    pub(crate) fn install(&self, root: &Path) -> Result<()> {
        for folder in ["opx/bin", "opx/lib"] {
            let (from, to) = (self.0.join(folder), root.join("opt").join(folder));
            files::create_folder(&to)?;
            for file in fs::read_dir(&from).on_file("read", &from)? {
                let name = file.on_file("read", &from)?.file_name();
                files::copy(from.join(&name), to.join(&name))?;
            }
        }
        Ok(())
    }
}
