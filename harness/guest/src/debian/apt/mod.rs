//! A private apt: the host's program, with its own sources, lists and downloads, and nothing installed.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hfi1_kernel::KernelName;
use tracing::debug;

use super::mirror::Mirror;
use crate::cache::APT_MARK;
use crate::error::{Error, Result};
use crate::files;
use crate::process::{self, Interrupt};
use crate::progress::Step;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// A part of the archive. Backports depend on packages of the stable suite, so the later includes the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Suite {
    Stable,
    Backports,
}

impl Suite {
    /// The suite that has this kernel.
    pub(crate) fn of(kernel: &KernelName) -> Self {
        if kernel.is_backport() { Self::Backports } else { Self::Stable }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Stable => "trixie",
            Self::Backports => "trixie-backports",
        }
    }

    fn components(self) -> &'static str {
        match self {
            Self::Stable => "main non-free-firmware",
            Self::Backports => "main",
        }
    }
}

/// The private apt. Use it only while the cache is locked.
pub(crate) struct Apt {
    folder: PathBuf,
    keyring: &'static str,
    /// The type of its sources: `deb`, or `deb-src`.
    archive_type: &'static str,
    /// The user's mirror, or else the host's once that has been looked up.
    mirror: Option<Mirror>,
    /// The last suite whose lists have been fetched.
    updated: Option<Suite>,
    interrupt: Interrupt,
}

impl Apt {
    pub(crate) fn new(folder: PathBuf, mirror: Option<Mirror>, interrupt: Interrupt) -> Self {
        Self { folder, keyring: KEYRING, archive_type: "deb", mirror, updated: None, interrupt }
    }

    /// Fetches `packages` and all that they depend on, and returns the files. `what` names them to the user.
    ///
    /// The packages come from `suite` where it has them. Backports are consulted only if they may be needed.
    pub(crate) fn download(&mut self, what: &str, suite: Suite, packages: &[&str]) -> Result<Vec<PathBuf>> {
        let mirror = self.use_suites(suite)?;
        let names = match self.resolve(suite, packages) {
            Err(unknown @ Error::UnknownPackage(_)) if suite == Suite::Stable => {
                match self.use_suites(Suite::Backports) {
                    Ok(_) => self.resolve(suite, packages),
                    Err(Error::Fetch { .. }) => Err(unknown),
                    Err(other) => Err(other),
                }
            }
            names => names,
        }?;
        debug!("{what}: {} packages, for {}", names.len(), packages.join(" "));
        let mut download = self.install(suite, packages);
        download.arg("--download-only");
        self.fetch(&format!("Fetching {what}"), download, &mirror)?;
        Ok(names.iter().map(|name| self.folder.join("archives").join(name)).collect())
    }

    /// Fetches `package`, which may end in `=VERSION`, into `folder` and returns the file. Neither what the package
    /// depends on nor a copy of it is kept.
    pub(crate) fn download_alone(
        &mut self,
        what: &str,
        suite: Suite,
        package: &str,
        folder: &Path,
    ) -> Result<PathBuf> {
        let mirror = self.use_suites(suite)?;
        let file = folder.join(self.file_of(suite, package)?);
        let mut download = self.apt_get();
        download.args(["download", package]).current_dir(folder);
        self.fetch(&format!("Fetching {what}"), download, &mirror)?;
        Ok(file)
    }

    /// Fetches the makers' archive of a source `package` into the empty `folder`, and returns the file.
    pub(crate) fn download_upstream_source(
        &self,
        what: &str,
        (package, version): (&str, &str),
        folder: &Path,
    ) -> Result<PathBuf> {
        // Only this needs the lists of sources, so they are not kept.
        let apt = Self::new(folder.join("apt"), self.mirror.clone(), self.interrupt.clone());
        let mut apt = Self { archive_type: "deb-src", keyring: self.keyring, ..apt };
        let mirror = apt.use_suites(Suite::Stable)?;
        let source = |option: &str| {
            let mut command = apt.apt_get();
            command.args(["source", "--only-source", option, package]).current_dir(folder);
            command
        };
        let listing = process::run(source("--print-uris"), &self.interrupt)?;
        let file = format!("{package}_{version}.orig.tar.xz");
        if !listing.iter().any(|line| file_listed(line) == Some(&file)) {
            return Err(Error::NotInArchive(file));
        }
        apt.fetch(&format!("Fetching {what}"), source("--download-only"), &mirror)?;
        Ok(folder.join(file))
    }

    /// The version of `package` in the archive.
    pub(crate) fn version_of(&mut self, suite: Suite, package: &str) -> Result<String> {
        let file = self.file_of(suite, package)?;
        Ok(file.split('_').nth(1).unwrap_or_default().to_owned())
    }

    /// The name of the file of `package`, as `NAME_VERSION_ARCHITECTURE.deb`.
    fn file_of(&mut self, suite: Suite, package: &str) -> Result<String> {
        self.use_suites(suite)?;
        let mut list = self.apt_get();
        // apt lists only a file that its working folder lacks.
        list.args(["--print-uris", "download", package]).current_dir(self.folder.join("empty"));
        let listing = match process::run(list, &self.interrupt) {
            Err(Error::Tool { .. }) => Vec::new(),
            listing => listing?,
        };
        let file = listing.iter().find_map(|line| file_listed(line));
        file.map(str::to_owned).ok_or_else(|| Error::NotInArchive(package.to_owned()))
    }

    fn install(&self, suite: Suite, packages: &[&str]) -> Command {
        let mut command = self.apt_get();
        command.args(["--target-release", suite.name(), "install"]).args(packages);
        command
    }

    /// The names of the files that `packages` need.
    fn resolve(&self, suite: Suite, packages: &[&str]) -> Result<Vec<String>> {
        // apt lists only the files that it lacks, so it is shown a folder without any.
        let mut list = self.install(suite, packages);
        list.arg("--print-uris").arg(self.option("Dir::Cache::archives", "empty"));
        // Any quieter, and apt would not say which packages conflict.
        list.args(["--quiet=1", "--assume-yes"]);
        let mut listing = Vec::new();
        process::run_with(list, &self.interrupt, |line| listing.push(line)).map_err(|error| match error {
            Error::Tool { details, .. } => explain_unresolved(details, &listing),
            other => other,
        })?;
        Ok(listing.iter().filter_map(|line| file_listed(line)).map(str::to_owned).collect())
    }

    /// The packages of `suite`, or of one that it includes, whose names start with `prefix`.
    pub(crate) fn names(&mut self, suite: Suite, prefix: &str) -> Result<Vec<String>> {
        self.use_suites(suite)?;
        let mut command = self.program("apt-cache");
        command.args(["-oAPT::Cache::AllNames=false", "pkgnames", prefix]);
        process::run(command, &self.interrupt)
    }

    /// Refuses a file of the user's that is no package.
    pub(crate) fn check_package(&self, deb: &Path) -> Result<()> {
        check_host(&["dpkg-deb"], None)?;
        let mut command = Command::new("dpkg-deb");
        command.arg("--contents").arg(deb);
        match process::run_with(command, &self.interrupt, drop) {
            Err(Error::Tool { .. }) => Err(Error::NotAPackage(deb.to_owned())),
            checked => checked,
        }
    }

    /// Unpacks the files of packages over one another in `tree`.
    pub(crate) fn unpack(&self, what: &str, debs: &[PathBuf], tree: &Path) -> Result<()> {
        let step = Step::bar(&format!("Unpacking {what}"));
        for (done, deb) in debs.iter().enumerate() {
            step.set_percent((100 * done / debs.len()) as u64);
            let mut command = Command::new("dpkg-deb");
            command.arg("--extract").arg(deb).arg(tree);
            process::run(command, &self.interrupt)?;
        }
        Ok(())
    }

    /// Makes apt see the suites up to `last` and no other, so that a mirror need have no other.
    fn use_suites(&mut self, last: Suite) -> Result<Mirror> {
        check_host(&["apt-get", "apt-cache", "dpkg-deb"], Some(self.keyring))?;
        let mirror = self.mirror.clone().map_or_else(|| Mirror::of_host(&self.interrupt), Ok)?;
        self.mirror = Some(mirror.clone());
        self.create_folders()?;
        let source = |suite: Suite| {
            let uri = mirror.for_apt();
            format!(
                "{} [signed-by={}] {uri} {} {}\n",
                self.archive_type,
                self.keyring,
                suite.name(),
                suite.components()
            )
        };
        let suites = [Suite::Stable, Suite::Backports].into_iter().filter(|&suite| suite <= last);
        self.write_if_changed("sources.list", &suites.map(source).collect::<String>())?;
        self.write_if_changed("apt.conf", include_str!("apt.conf"))?;

        if self.updated < Some(last) {
            let mut update = self.apt_get();
            update.args(["--allow-releaseinfo-change", "update"]);
            self.fetch("Fetching Debian's package lists", update, &mirror)?;
            self.updated = Some(last);
        }
        Ok(mirror)
    }

    fn create_folders(&mut self) -> Result<()> {
        if !self.folder.join(APT_MARK).is_dir() {
            if self.folder.symlink_metadata().is_ok() {
                return Err(Error::CacheOccupied(self.folder.clone()));
            }
            // Another process may have cleared the cache since the lists were fetched.
            self.updated = None;
        }
        let folders = [APT_MARK, "lists/partial", "archives/partial"];
        folders.iter().try_for_each(|folder| files::create_folder(self.folder.join(folder)))
    }

    /// Writes a file only if it differs: apt reads all its lists again once its sources have been written to.
    fn write_if_changed(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.join(name);
        if fs::read_to_string(&path).is_ok_and(|old| old == text) { Ok(()) } else { files::write(path, text) }
    }

    fn fetch(&self, message: &str, mut command: Command, mirror: &Mirror) -> Result<()> {
        debug!("{message} from {mirror}");
        let step = Step::bar(message);
        command.arg("-oAPT::Status-Fd=1");
        let show = |line: String| {
            if let Some(percent) = percent_fetched(&line) {
                step.set_percent(percent);
            }
        };
        process::run_with(command, &self.interrupt, show).map_err(|error| match error {
            Error::Tool { details, .. } => Error::Fetch { mirror: mirror.to_string(), details },
            other => other,
        })
    }

    fn apt_get(&self) -> Command {
        self.program("apt-get")
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.arg("-qq").arg("--config-file").arg(self.folder.join("apt.conf")).args([
            self.option("Dir::Etc::SourceList", "sources.list"),
            self.option("Dir::State", ""),
            self.option("Dir::State::lists", "lists"),
            self.option("Dir::Cache", ""),
            self.option("Dir::Cache::archives", "archives"),
        ]);
        command
    }

    /// An option that names a `file` of apt's folder. It goes on the command line, where paths need no quoting.
    fn option(&self, name: &str, file: &str) -> OsString {
        let mut option = OsString::from(format!("-o{name}="));
        option.push(self.folder.join(file));
        option
    }
}

fn check_host(programs: &[&str], file: Option<&str>) -> Result<()> {
    let absent =
        programs.iter().copied().filter(|program| Command::new(program).arg("--version").output().is_err());
    let absent: Vec<_> = absent.chain(file.filter(|file| !Path::new(file).exists())).collect();
    if absent.is_empty() { Ok(()) } else { Err(Error::HostLacks(absent.join(", "))) }
}

/// Reads a line of the form `dlstatus:3:42.1337:Retrieving file 3 of 9`.
fn percent_fetched(status: &str) -> Option<u64> {
    status.strip_prefix("dlstatus:")?.split([':', '.']).nth(1)?.parse().ok()
}

/// Reads a line of the form `'URI' FILE SIZE HASH`.
fn file_listed(line: &str) -> Option<&str> {
    line.strip_prefix('\'')?.rsplit_once("' ")?.1.split(' ').next()
}

/// The error for packages that apt cannot resolve. apt gives its verdict in `details`, and the reasons in its
/// `listing`, indented under a heading.
fn explain_unresolved(details: String, listing: &[String]) -> Error {
    let under = |heading: &str| {
        let rest = listing.iter().skip_while(|line| !line.ends_with(heading)).skip(1);
        rest.take_while(|line| line.starts_with(' ')).map(String::as_str).collect::<Vec<_>>()
    };
    let unknown = details.lines().find_map(|line| {
        let without_candidate =
            || line.strip_prefix("E: Package '")?.strip_suffix("' has no installation candidate");
        line.strip_prefix("E: Unable to locate package ").or_else(without_candidate)
    });
    let providers: Vec<_> =
        under("provided by:").iter().filter_map(|line| line.split_whitespace().next()).collect();
    let conflicts = under("unmet dependencies:");
    match unknown.map(str::to_owned) {
        Some(name) if providers.is_empty() => Error::UnknownPackage(name),
        Some(name) => Error::VirtualPackage { name, providers: providers.join(", ") },
        None if conflicts.is_empty() => Error::Tool { program: "apt-get".to_owned(), details },
        None => Error::PackageConflict(conflicts.join("\n")),
    }
}

#[cfg(test)]
mod mirror_tests;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_is_read_from_status_lines_only() {
        assert_eq!(percent_fetched("dlstatus:18:98.8889:Retrieving file 18 of 18"), Some(98));
        assert_eq!(percent_fetched("Reading package lists..."), None);
    }

    #[test]
    fn an_unknown_package_is_named() {
        for details in ["E: Unable to locate package awkk", "E: Package 'awkk' has no installation candidate"]
        {
            let error = explain_unresolved(details.to_owned(), &[]);
            assert!(matches!(error, Error::UnknownPackage(name) if name == "awkk"));
        }
    }

    #[test]
    fn files_are_told_from_the_rest_of_the_listing() {
        assert_eq!(file_listed("'file:/m/a_1_all.deb' a_2%3a1_all.deb 9 MD5Sum:0"), Some("a_2%3a1_all.deb"));
        assert_eq!(file_listed("Note, selecting 'bash' for pattern '?essential'"), None);
    }

    fn explanation(details: &str, listing: &[&str]) -> String {
        let listing: Vec<_> = listing.iter().map(ToString::to_string).collect();
        let error = explain_unresolved(details.to_owned(), &listing);
        assert_eq!(error.exit_code(), 2);
        error.to_string()
    }

    #[test]
    fn a_virtual_package_is_answered_with_its_providers() {
        let listing = ["Package awk is a virtual package provided by:", "  mawk 1.3", "  gawk 1:5.2", "You"];
        let message = explanation("E: Package 'awk' has no installation candidate", &listing);
        assert!(message.ends_with("name one of them: mawk, gawk"), "{message}");
    }

    #[test]
    fn a_conflict_names_the_packages() {
        let listing = ["The following packages have unmet dependencies:", " a : Conflicts: b"];
        let message = explanation("E: Unable to correct problems, you have held broken packages.", &listing);
        assert!(message.ends_with("\n a : Conflicts: b"), "{message}");
    }

    #[test]
    fn a_fault_of_the_machine_is_not_blamed_on_the_user() {
        assert_eq!(
            explain_unresolved("E: Write error - No space left on device".to_owned(), &[]).exit_code(),
            125
        );
    }
}
