//! Where Debian's archive is.

use std::fmt;
use std::process::Command;

use crate::error::{Error, Result};
use crate::process::{self, Interrupt};

/// Suites that only a mirror of the main archive serves.
const MAIN_SUITES: [&str; 8] =
    ["bookworm", "trixie", "forky", "sid", "oldstable", "stable", "testing", "unstable"];

/// The URI of a Debian archive, fit to be one word of `sources.list`. It is displayed without its credentials.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Mirror(String);

impl Mirror {
    pub(crate) fn new(uri: &str) -> Result<Self> {
        let is_one_word = uri.chars().all(|c| c.is_ascii_graphic() && !"#\"".contains(c));
        if is_one_word && uri.contains(":/") {
            Ok(Self(uri.to_owned()))
        } else {
            Err(Error::Mirror(without_credentials(uri)))
        }
    }

    /// The URI for `sources.list`, with its credentials. apt leaves the packages of a `file:` archive where they are,
    /// and puts those of a `copy:` among its downloads.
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

    /// Picks Debian's archive from lines `SUITE URI`. Other vendors borrow Debian's suite names, but seldom have
    /// its `-updates` suites as well.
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
        f.write_str(&without_credentials(&self.0))
    }
}

impl fmt::Debug for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Hides the `USER:PASSWORD` of a URI. All up to the last `@` goes, as a careless password may hold `@` or `/`.
fn without_credentials(uri: &str) -> String {
    let Some((before, host_and_path)) = uri.rsplit_once('@') else { return uri.to_owned() };
    match before.split_once("://") {
        Some((scheme, _)) => format!("{scheme}://***@{host_and_path}"),
        None => format!("***@{host_and_path}"),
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
    fn only_apt_gets_the_credentials() {
        let uri = "https://me:s3@cr/et@mirror.example/debian";
        let mirror = Mirror::new(uri).unwrap();
        assert_eq!(mirror.for_apt(), uri);
        assert_eq!([format!("{mirror}"), format!("{mirror:?}")], ["https://***@mirror.example/debian"; 2]);
        let refusal = Mirror::new("me:s3cret@mirror.example").unwrap_err().to_string();
        assert!(refusal.starts_with("\"***@mirror.example\""), "{refusal}");
    }

    #[test]
    fn a_mirror_is_one_uri() {
        assert!(Mirror::new("http://mirror.example/debian").is_ok());
        for uri in ["", "mirror.example", "http://mirror.example/ sid", "http://a/\ndeb"] {
            assert!(Mirror::new(uri).is_err(), "{uri}");
        }
    }
}
