//! Where Debian's archive is.

use std::fmt;
use std::process::Command;

use crate::error::{Error, Result};
use crate::process::{self, Interrupt};

/// Suites that only a mirror of the main archive serves.
const MAIN_SUITES: [&str; 8] =
    ["bookworm", "trixie", "forky", "sid", "oldstable", "stable", "testing", "unstable"];

/// The URI of a Debian archive, fit to be one word of `sources.list`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mirror(String);

impl Mirror {
    pub(crate) fn new(uri: &str) -> Result<Self> {
        let is_one_word = uri.chars().all(|c| c.is_ascii_graphic() && !"#\"".contains(c));
        if is_one_word && uri.contains(":/") {
            Ok(Self(uri.to_owned()))
        } else {
            Err(Error::Mirror(uri.to_owned()))
        }
    }

    /// apt leaves the packages of a `file:` archive where they are, and puts those of a `copy:` among its downloads.
    pub(super) fn for_apt(&self) -> String {
        self.0.strip_prefix("file:").map_or_else(|| self.0.clone(), |path| format!("copy:{path}"))
    }

    /// The mirror that the host's apt is set up for. Its lists need not have been fetched.
    pub(super) fn of_host(interrupt: &Interrupt) -> Result<Self> {
        let mut command = Command::new("apt-get");
        command.args(["indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]);
        command.args(["Identifier: Packages", "Component: main"]);
        Self::choose(&process::run(command, interrupt)?).ok_or(Error::NoMirror)
    }

    /// Other vendors borrow Debian's suite names, but seldom have its `-updates` suites as well.
    fn choose(sources: &[impl AsRef<str>]) -> Option<Self> {
        let sources: Vec<_> = sources.iter().filter_map(|line| line.as_ref().split_once(' ')).collect();
        let candidates =
            MAIN_SUITES.iter().flat_map(|suite| sources.iter().filter(move |source| source.0 == *suite));
        let (_, uri) = candidates
            .filter(|(_, uri)| !uri.starts_with("cdrom:"))
            .min_by_key(|(suite, uri)| !sources.contains(&(&format!("{suite}-updates"), uri)))?;
        Some(Self((*uri).to_owned()))
    }
}

impl fmt::Display for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_main_archive_is_told_from_its_neighbours() {
        let sources = [
            "trixie cdrom://[Debian 13]/",
            "trixie https://vendor.example/apt/",
            "trixie-security http://mirror.example/debian-security/",
            "trixie http://mirror.example/debian/",
            "trixie-updates http://mirror.example/debian/",
        ];
        assert_eq!(Mirror::choose(&sources).unwrap().to_string(), "http://mirror.example/debian/");
    }

    #[test]
    fn a_debian_suite_outranks_a_vendors_stable() {
        let sources = ["stable https://vendor.example/apt/", "bookworm http://mirror.example/debian/"];
        assert_eq!(Mirror::choose(&sources).unwrap().to_string(), "http://mirror.example/debian/");
    }

    #[test]
    fn another_distribution_has_no_mirror() {
        assert_eq!(Mirror::choose(&["noble http://mirror.example/ubuntu/"]), None);
    }

    #[test]
    fn a_mirror_is_one_uri() {
        assert!(Mirror::new("http://mirror.example/debian").is_ok());
        for uri in ["", "mirror.example", "http://mirror.example/ sid", "http://a/\ndeb"] {
            assert!(Mirror::new(uri).is_err(), "{uri}");
        }
    }
}
