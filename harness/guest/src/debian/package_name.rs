//! Package names from the user, checked so that apt takes them for nothing else.

use std::str::FromStr;

use crate::error::Error;

/// The name of a Debian package.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageName(String);

impl PackageName {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for PackageName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let valid = name.starts_with(alphanumeric)
            && name.chars().all(|c| alphanumeric(c) || "+-.".contains(c))
            // To apt, a final '-' means "remove" and a final ".deb" a local file.
            && !name.ends_with('-')
            && !name.ends_with(".deb");
        if valid { Ok(Self(name.to_owned())) } else { Err(Error::PackageName(name.to_owned())) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn package_names_follow_debian_policy() {
        for name in ["opa-fm", "g++", "libperl5.40", "7zip"] {
            assert_eq!(name.parse::<PackageName>().unwrap().as_str(), name);
        }
    }

    #[test]
    fn apt_syntax_is_not_a_package_name() {
        for name in ["", "-y", "bash-", "a b", "?essential", "bash=5", "bash/sid", "x.deb", "Bash", "a;b"] {
            assert_eq!(name.parse::<PackageName>().unwrap_err().exit_code(), 2, "{name}");
        }
    }
}
