//! Parameters of the `hfi1` module, checked so that they stay plain text in modprobe's configuration.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// A parameter of the `hfi1` module, written `KEY=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleParameter {
    name: String,
    value: String,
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

/// Refuses a parameter that the module does not have, which the kernel itself would ignore.
///
/// `described` is the output of `modinfo --parameters`: a line `NAME:DESCRIPTION` for each.
pub fn check_parameters(parameters: &[ModuleParameter], described: &str) -> Result<()> {
    let mut known: Vec<_> = described.lines().filter_map(|line| Some(line.split_once(':')?.0)).collect();
    known.sort_unstable();
    match parameters.iter().find(|parameter| !known.contains(&parameter.name.as_str())) {
        Some(unknown) => Err(Error::UnknownParameter { name: unknown.name.clone(), known: known.join(", ") }),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_parameter_is_answered_with_the_known_ones() {
        let described = "max_mtu:Set max MTU bytes, default is 10240 (uint)\ncu:Credit return units (uint)";
        assert!(check_parameters(&["max-mtu=4096".parse().unwrap()], described).is_ok());
        let error = check_parameters(&["mtu=4096".parse().unwrap()], described).unwrap_err();
        assert_eq!(error.to_string(), "hfi1 has no parameter \"mtu\"; choose from: cu, max_mtu");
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
            assert!(text.parse::<ModuleParameter>().unwrap_err().is_bad_input(), "{text}");
        }
    }
}
