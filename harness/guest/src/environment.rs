//! Variables of the job's environment.

use std::ffi::OsStr;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::shell;

/// A variable with its value, written as `KEY=VALUE`.
#[derive(Clone, Debug)]
pub struct EnvironmentVariable(String);

impl FromStr for EnvironmentVariable {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_name = |name: &str| {
            name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
        };
        match text.split_once('=') {
            Some((name, _)) if is_name(name) => Ok(Self(text.to_owned())),
            _ => Err(Error::EnvironmentSyntax(text.to_owned())),
        }
    }
}

/// A shell script that exports the `variables`.
pub(crate) fn script(variables: &[EnvironmentVariable]) -> Result<Vec<u8>> {
    let lines = variables.iter().map(|variable| shell::join(["export", &variable.0].map(OsStr::new)));
    Ok(lines.collect::<Result<Vec<_>>>()?.join(&b'\n'))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_value_stays_text_and_a_name_must_be_one() {
        let value = "a=b $(id) 'é'\n~";
        let script = String::from_utf8(script(&[format!("_K1={value}").parse().unwrap()]).unwrap()).unwrap();
        let printed = Command::new("sh").args(["-c", &format!("{script}\nprintenv _K1")]).output().unwrap();
        assert_eq!(printed.stdout, format!("{value}\n").as_bytes());
        assert!(["K", "=1", "1K=1", "A;B=1"].iter().all(|text| text.parse::<EnvironmentVariable>().is_err()));
    }
}
