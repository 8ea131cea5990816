//! Words from the user that reach apt and modprobe, checked so that they stay plain text there.

use std::fmt;
use std::str::FromStr;

use crate::Error;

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

/// One of Debian's kernels: the newest of a series such as `7.3`, or a release such as `6.12.107+deb13-amd64`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelName(String);

impl KernelName {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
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
        let valid = name.starts_with(|c: char| c.is_ascii_digit()) && name.parse::<PackageName>().is_ok();
        if valid { Ok(Self(name.to_owned())) } else { Err(Error::KernelName(name.to_owned())) }
    }
}

/// A parameter of the `hfi1` module, written `KEY=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleParameter {
    name: String,
    value: String,
}

impl ModuleParameter {
    pub(crate) fn name(&self) -> &str {
        &self.name
    }
}

impl FromStr for ModuleParameter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_word = |word: &str, punctuation: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
        };
        match text.split_once('=') {
            Some((name, value)) if is_word(name, "_-") && is_word(value, "_-+,.:/") => {
                // The kernel takes '-' and '_' in a name as the same.
                Ok(Self { name: name.replace('-', "_"), value: value.to_owned() })
            }
            _ => Err(Error::ParameterSyntax(text.to_owned())),
        }
    }
}

impl fmt::Display for ModuleParameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.value)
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

    #[test]
    fn parameters_keep_their_values() {
        let parse = |text: &str| text.parse::<ModuleParameter>().unwrap().to_string();
        assert_eq!(parse("krcvqs=2,2"), "krcvqs=2,2");
        assert_eq!(parse("num-user-contexts=-1"), "num_user_contexts=-1");
    }

    #[test]
    fn a_parameter_is_one_word() {
        for text in ["", "cu", "cu=", "=1", "cu=1 max_mtu=2", "cu=1\ninstall", "cu=$(id)", "cu=\"1\""] {
            assert_eq!(text.parse::<ModuleParameter>().unwrap_err().exit_code(), 2, "{text}");
        }
    }
}
