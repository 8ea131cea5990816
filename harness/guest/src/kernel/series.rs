//! Debian's kernels, by series or by release.

use std::path::Path;

use crate::KernelName;
use crate::debian::{Apt, Suite};
use crate::error::{Error, Result};

const IMAGE_PACKAGE: &str = "linux-image-";

pub(super) fn unpack(name: &KernelName, apt: &mut Apt, folder: &Path) -> Result<()> {
    let suite = suite_of(name);
    let package = choose_package(name, &apt.names(suite, IMAGE_PACKAGE)?)?;
    let mut debs = apt.download("the kernel", suite, &[&package])?;
    // The rest would only serve to install it.
    debs.retain(|deb| deb.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"linux-")));
    apt.unpack("the kernel", &debs, folder)
}

/// Debian 13 has one series of its own, and all others are backports.
fn suite_of(name: &KernelName) -> Suite {
    if is_in_series(name.as_str(), KernelName::default().as_str()) { Suite::Stable } else { Suite::Backports }
}

fn is_in_series(version: &str, series: &str) -> bool {
    format!("{version}.").starts_with(&format!("{series}."))
}

/// Of the image `packages`, the one that is this release, or else the newest plain one of this series.
fn choose_package(name: &KernelName, packages: &[String]) -> Result<String> {
    let name = name.as_str();
    let releases = || packages.iter().filter_map(|package| package.strip_prefix(IMAGE_PACKAGE));
    let numbered = |release| {
        let (version, rest) = str::split_once(release, '+')?;
        let numbers = version.split('.').map(|number| number.parse().ok()).collect::<Option<Vec<u32>>>()?;
        (rest.split_once('-')?.1 == "amd64").then_some((numbers, version, release))
    };
    let mut plain: Vec<_> = releases().filter_map(numbered).collect();
    plain.sort_unstable();
    let newest =
        || plain.iter().rfind(|(_, version, _)| is_in_series(version, name)).map(|&(.., release)| release);
    match releases().find(|&release| release == name).or_else(newest) {
        Some(release) => Ok(format!("{IMAGE_PACKAGE}{release}")),
        None => {
            let known: Vec<_> = plain.iter().map(|&(_, version, _)| version).collect();
            Err(Error::UnknownKernel { name: name.to_owned(), known: known.join(", ") })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_series_needs_backports() {
        let is_stable = |name: &str| suite_of(&name.parse().unwrap()) == Suite::Stable;
        assert_eq!(["6.12", "6.12.9", "6.12.107+deb13-amd64"].map(is_stable), [true; 3]);
        assert_eq!(["6", "6.1", "6.120", "7.3"].map(is_stable), [false; 4]);
    }

    #[test]
    fn a_series_stands_for_its_newest_plain_release() {
        let releases =
            ["6.12.9+deb13-amd64", "6.12.107+deb13-amd64", "6.12.117+deb13-rt-amd64", "7.30.1+deb13-amd64"];
        let packages = releases.map(|release| format!("linux-image-{release}"));
        let choose = |name: &str| choose_package(&name.parse().unwrap(), &packages);
        assert_eq!(choose("6.12").unwrap(), packages[1]);
        assert_eq!(choose("6.12.9").unwrap(), packages[0]);
        assert_eq!(choose(releases[2]).unwrap(), packages[2]);
        assert!(choose("7.3").unwrap_err().to_string().ends_with("choose from: 6.12.9, 6.12.107, 7.30.1"));
    }
}
