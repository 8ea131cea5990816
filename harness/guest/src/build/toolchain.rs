//! Debian's compiler, with make and git, and usually with the headers of the kernel that it has built.
//!
//! These programs start one another, and may need a newer C library than the host has. So each is replaced by a script
//! that starts it through the toolchain's own loader.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use hfi1_kernel::KernelName;
use walkdir::WalkDir;

use crate::cache::Kind;
use crate::debian::{Depot, LIBRARIES, LOADER, Suite};
use crate::error::{IoContext, Result};
use crate::files;

const WHAT: &str = "the kernel's headers and compiler";
/// The variable that tells the scripts where the toolchain is.
const ROOT_VARIABLE: &str = "HFI1_SIM_TOOLCHAIN";
/// The programs of `usr/bin` that stay, beside the compiler's and the linker's. For all others the host's serve.
const PROGRAMS: [&str; 4] = ["git", "make", "pahole", "xz"];
const TARGET_PREFIX: &str = "x86_64-linux-gnu-";
/// The headers depend on the kernel itself, which is large and not needed here.
const UNWANTED_PACKAGES: [&str; 3] = ["linux-image-", "linux-modules-", "linux-binary-"];

/// The option that lets `make` use all cores.
pub(super) fn jobs_option() -> String {
    format!("--jobs={}", std::thread::available_parallelism().map_or(1, std::num::NonZero::get))
}

/// The folder of the cache's entry, or a link to it.
#[derive(Clone)]
pub(super) struct Toolchain(pub(super) PathBuf);

impl Toolchain {
    pub(super) fn fetch(depot: &mut Depot, release: &KernelName) -> Result<Self> {
        let Depot { cache, apt, .. } = depot;
        let entry =
            cache.entry(Kind::Toolchain, &[release.as_str(), &wrapper("".as_ref())], |workspace| {
                let suite = Suite::of(release);
                let headers = format!("linux-headers-{}", release.as_str());
                apt.version_of(suite, &headers)?;
                // Of git's many dependencies, its commands for patches need only these libraries.
                let mut debs = apt.download(WHAT, suite, &[&headers, "make", "libpcre2-8-0", "zlib1g"])?;
                debs.retain(|deb| !UNWANTED_PACKAGES.iter().any(|name| file_name(deb).starts_with(name)));
                debs.push(apt.download_alone("git", Suite::Stable, "git", &workspace.scratch)?);
                apt.unpack(WHAT, &debs, &workspace.entry)?;
                wrap_programs(&workspace.entry)
            })?;
        Ok(Self(entry))
    }

    /// Makes a toolchain of the packages that are `unpacked`, and reaches it through a new `link`.
    pub(super) fn wrap(unpacked: &Path, link: PathBuf) -> Result<Self> {
        wrap_programs(unpacked)?;
        files::symlink(unpacked, &link)?;
        Ok(Self(link))
    }

    /// The folder with the kernel's configuration and its generated headers.
    pub(super) fn headers(&self, release: &KernelName) -> PathBuf {
        self.0.join(format!("usr/src/linux-headers-{}", release.as_str()))
    }

    pub(super) fn git(&self) -> Command {
        let mut command = Command::new(self.0.join("usr/bin/git"));
        command.env_clear().env(ROOT_VARIABLE, &self.0);
        command
    }

    /// One of the programs, which finds the others. The toolchain's path must have no colon.
    pub(super) fn command(&self, program: &str) -> Command {
        let programs = self.0.join("usr/bin");
        let mut command = Command::new(programs.join(program));
        let mut path = programs.into_os_string();
        path.push(":/usr/bin:/bin");
        // Kbuild obeys dozens of variables, such as CC, ARCH and KBUILD_OUTPUT.
        command.env_clear().env(ROOT_VARIABLE, &self.0).env("PATH", path);
        command.envs(std::env::var_os("TMPDIR").map(|folder| ("TMPDIR", folder)));
        command
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The script that stands for the `program` at this path in the toolchain. gcc, modpost and objtool find their
/// helpers by `argv[0]`.
fn wrapper(program: &Path) -> String {
    let root = format!("\"${ROOT_VARIABLE}\"");
    let up = "../".repeat(program.iter().count().saturating_sub(1));
    // The loader splits its list before it expands $ORIGIN, so the toolchain's path may hold any character.
    format!(
        "#!/bin/sh\nexec {root}/{LIBRARIES}/{LOADER} --library-path '$ORIGIN/{up}{LIBRARIES}' --argv0 \"$0\" \
         {root}/{}.elf \"$@\"\n",
        program.display()
    )
}

fn wrap_programs(root: &Path) -> Result<()> {
    let entries = WalkDir::new(root.join("usr")).into_iter().flatten();
    let plain_files: Vec<_> =
        entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect();
    for file in plain_files {
        let program = file.strip_prefix(root).unwrap_or(&file);
        let name = file_name(program);
        let is_kbuilds = program.to_string_lossy().starts_with("usr/lib/linux-kbuild-");
        let is_compilers = program.starts_with("usr/libexec/gcc") && !name.ends_with(".so");
        let is_on_path = program.starts_with("usr/bin");
        if is_on_path && !name.starts_with(TARGET_PREFIX) && !PROGRAMS.contains(&name.as_str()) {
            files::remove(&file)?;
        } else if (is_on_path || is_kbuilds || is_compilers) && is_elf(&file)? {
            fs::rename(&file, file.with_added_extension("elf")).on_file("rename", &file)?;
            files::write(&file, wrapper(program))?;
            files::set_mode(&file, 0o755)?;
        }
    }
    Ok(())
}

fn is_elf(file: &Path) -> Result<bool> {
    let mut magic = Vec::new();
    File::open(file).and_then(|file| file.take(4).read_to_end(&mut magic)).on_file("read", file)?;
    Ok(magic == b"\x7fELF")
}
