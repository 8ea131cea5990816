//! Debian's kernels, by series or by release.

use std::str::FromStr;

use crate::error::{Error, Result};

/// How the names of Debian's packages of kernel images begin.
pub const IMAGE_PACKAGE_PREFIX: &str = "linux-image-";

/// One of Debian's kernels: the newest of a series such as `7.3`, or a release such as `6.12.107+deb13-amd64`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelName(String);

impl KernelName {
    /// The name as the user gave it.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name of the package that has the source of this release or series.
    pub fn source_package(&self) -> String {
        format!("linux-source-{}", self.0.split(['.', '+']).take(2).collect::<Vec<_>>().join("."))
    }

    /// Whether the kernel comes from Debian's backports, as all do but those of Debian 13's own series.
    pub fn is_backport(&self) -> bool {
        !is_in_series(&self.0, Self::default().as_str())
    }

    /// Chooses among the image `packages`: the one that is this release, or else the newest plain one of this series.
    pub fn choose_package(&self, packages: &[String]) -> Result<String> {
        let name = self.as_str();
        let releases = || packages.iter().filter_map(|package| package.strip_prefix(IMAGE_PACKAGE_PREFIX));
        let numbered = |release| {
            let (version, rest) = str::split_once(release, '+')?;
            let numbers =
                version.split('.').map(|number| number.parse().ok()).collect::<Option<Vec<u32>>>()?;
            (rest.split_once('-')?.1 == "amd64").then_some((numbers, version, release))
        };
        let mut plain: Vec<_> = releases().filter_map(numbered).collect();
        plain.sort_unstable();
        let newest = || {
            plain.iter().rfind(|(_, version, _)| is_in_series(version, name)).map(|&(.., release)| release)
        };
        match releases().find(|&release| release == name).or_else(newest) {
            Some(release) => Ok(format!("{IMAGE_PACKAGE_PREFIX}{release}")),
            None => {
                let known: Vec<_> = plain.iter().map(|&(_, version, _)| version).collect();
                Err(Error::UnknownKernel { name: name.to_owned(), known: known.join(", ") })
            }
        }
    }
}

/// The series of Debian 13 itself.
impl Default for KernelName {
    fn default() -> Self {
        Self("6.12".to_owned())
    }
}

impl FromStr for KernelName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let valid = name.starts_with(|c: char| c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-.".contains(c))
            && !name.ends_with('-')
            && !name.ends_with(".deb");
        if valid { Ok(Self(name.to_owned())) } else { Err(Error::KernelName(name.to_owned())) }
    }
}

fn is_in_series(version: &str, series: &str) -> bool {
    format!("{version}.").starts_with(&format!("{series}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_series_needs_backports() {
        let is_stable = |name: &str| !name.parse::<KernelName>().unwrap().is_backport();
        assert_eq!(["6.12", "6.12.9", "6.12.107+deb13-amd64"].map(is_stable), [true; 3]);
        assert_eq!(["6", "6.1", "6.120", "7.3"].map(is_stable), [false; 4]);
    }

    #[test]
    fn a_series_stands_for_its_newest_plain_release() {
        let releases =
            ["6.12.9+deb13-amd64", "6.12.107+deb13-amd64", "6.12.117+deb13-rt-amd64", "7.30.1+deb13-amd64"];
        let packages = releases.map(|release| format!("linux-image-{release}"));
        let choose = |name: &str| name.parse::<KernelName>().unwrap().choose_package(&packages);
        assert_eq!(choose("6.12").unwrap(), packages[1]);
        assert_eq!(choose("6.12.9").unwrap(), packages[0]);
        assert_eq!(choose(releases[2]).unwrap(), packages[2]);
        assert!(choose("7.3").unwrap_err().to_string().ends_with("choose from: 6.12.9, 6.12.107, 7.30.1"));
    }
}
