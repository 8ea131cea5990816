//! Reading a profile, and saying what is wrong with one.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use hfi1_time::{RETIRED_KEYS, Unit};
use toml::de::{DeTable, DeValue};

use super::{Profile, VERSION};

const MAX_KIB: u64 = 64;
const MAX_BYTES: u64 = MAX_KIB << 10;

/// Why a timing profile cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    /// The file cannot be read.
    #[error("cannot read the timing profile {0}: {1}; `hfi1-sim timing` prints one to start from")]
    Unreadable(PathBuf, io::Error),
    /// The file is larger than any profile.
    #[error("{0} is over {MAX_KIB} KiB, too large for a timing profile; `hfi1-sim timing` prints one")]
    TooLarge(PathBuf),
    /// A line of the file is wrong.
    #[error("{path}:{line}: {cause}")]
    Wrong {
        /// The file.
        path: PathBuf,
        /// The line, counted from 1.
        line: usize,
        /// What is wrong there.
        cause: LineError,
    },
}

/// What is wrong with a line.
#[derive(Debug, thiserror::Error)]
pub enum LineError {
    /// The line is not TOML.
    #[error("{0}; a profile is TOML, with lines such as `link.rate_gbps = 200`")]
    Syntax(String),
    /// The line states another version of the format.
    #[error(
        "this hfi1-sim reads only `version = {VERSION}`; write just that, without quotes, or use a newer hfi1-sim"
    )]
    Version,
    /// No setting has the line's key.
    #[error("there is no `{}`; did you mean `{nearest}`? `hfi1-sim timing` lists every key", .key.escape_debug())]
    UnknownKey { key: String, nearest: String },
    /// The line's value is not a number in the setting's range.
    #[error("`{key}` must be a {kind} from {least} to {most}, with no unit and no quotes")]
    Value { key: String, kind: &'static str, least: f64, most: f64 },
    /// An earlier line has the same key.
    #[error("`{0}` is given twice; remove one")]
    Repeated(String),
}

type Located = (Range<usize>, LineError);

impl Profile {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self, ProfileError> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| ProfileError::Unreadable(path.into(), error))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(ProfileError::TooLarge(path.into()));
        }
        // This follows a byte order mark, so it takes the UTF-16 that PowerShell writes.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        Self::parse(&text).map_err(|(span, cause)| {
            let line = 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
            ProfileError::Wrong { path: path.into(), line, cause }
        })
    }

    fn parse(text: &str) -> Result<Self, Located> {
        let mut table = DeTable::parse(text)
            .map_err(|error| (error.span().unwrap_or_default(), LineError::Syntax(error.message().into())))?
            .into_inner();
        // Check the version first, since another version's keys would only be reported as misspelt.
        if let Some(version) = table.remove("version")
            && number(version.get_ref()) != Some(VERSION.into())
        {
            return Err((version.span(), LineError::Version));
        }
        let mut profile = Self::default();
        profile.take_table("", &table)?;
        Ok(profile)
    }

    fn take_table(&mut self, prefix: &str, table: &DeTable) -> Result<(), Located> {
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(name, _)| name.span().start);
        for (name, value) in entries {
            let key = format!("{prefix}{}", name.get_ref());
            let section = format!("{key}.");
            match value.get_ref() {
                DeValue::Table(inner)
                    if !inner.is_empty()
                        || Self::settings().any(|(known, _)| known.starts_with(&section)) =>
                {
                    self.take_table(&section, inner)?
                }
                value => self.take_value(key, value).map_err(|cause| (name.span(), cause))?,
            }
        }
        Ok(())
    }

    fn take_value(&mut self, key: String, value: &DeValue) -> Result<(), LineError> {
        let key = match RETIRED_KEYS.iter().find(|(retired, _)| *retired == key) {
            Some((_, None)) => return Ok(()),
            Some((_, Some(heir))) => heir.to_string(),
            None => key,
        };
        let Some((_, setting)) = Self::settings().find(|(known, _)| *known == key) else {
            return Err(LineError::UnknownKey { nearest: nearest_key(&key), key });
        };
        let whole = setting.unit == Unit::Bytes;
        let usable = |number: &f64| setting.range.contains(number) && (!whole || number.fract() == 0.0);
        let Some(number) = number(value).filter(usable) else {
            let (least, most) = setting.range.clone().into_inner();
            return Err(LineError::Value {
                key,
                kind: if whole { "whole number" } else { "number" },
                least,
                most,
            });
        };
        self.given.insert(key.clone(), number).map_or(Ok(()), |_| Err(LineError::Repeated(key)))
    }
}

fn number(value: &DeValue) -> Option<f64> {
    match value {
        DeValue::Integer(digits) => {
            i64::from_str_radix(digits.as_str(), digits.radix()).ok().map(|n| n as f64)
        }
        DeValue::Float(digits) => digits.as_str().parse().ok(),
        _ => None,
    }
}

fn nearest_key(key: &str) -> String {
    let known = Profile::settings().map(|(known, _)| known).chain(["version".into()]);
    hfi1_csr::nearest(key, known).unwrap_or_default()
}
