//! The text of a script, and where it came from.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::shipped::SHIPPED;

const LONGEST: u64 = 16 << 20;

/// A script that has been read but not yet parsed.
#[derive(Clone, Debug)]
pub struct Script {
    /// The script's name in reports.
    pub name: String,
    /// The file's name in messages.
    pub file: String,
    /// The script's text, with Unix line ends.
    pub text: String,
}

/// Why a script cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The script's file cannot be read.
    #[error("cannot read {0:?}: {1}; give a script's file, or a name from `hfi1-sim scenario --list`")]
    Unreadable(PathBuf, io::Error),
    /// No built-in script has the first name. The second is the most similar one.
    #[error("there is no scenario {0:?}; the nearest is {1}, and `hfi1-sim scenario --list` shows them all")]
    Unknown(String, &'static str),
}

impl Script {
    /// The built-in scripts, in reading order.
    pub fn all_shipped() -> impl Iterator<Item = Self> {
        SHIPPED.iter().map(|&(name, text)| Self {
            name: name.into(),
            file: format!("{name}.rhai"),
            text: text.into(),
        })
    }

    /// The built-in script called `name`.
    pub fn shipped(name: &str) -> Result<Self, LoadError> {
        Self::all_shipped().find(|script| script.name == name || script.file == name).ok_or_else(|| {
            let nearest = hfi1_csr::nearest(name, SHIPPED.iter().map(|&(name, _)| name));
            LoadError::Unknown(name.into(), nearest.unwrap_or_default())
        })
    }

    /// The file at `path`, or if a bare name is no file, the shipped script of that name.
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        let file = path.display().to_string();
        if !path.is_file() && !file.contains(['/', '.']) {
            return Self::shipped(&file);
        }
        let bytes = read(path).map_err(|cause| LoadError::Unreadable(path.to_owned(), cause))?;
        // A byte order mark overrules UTF-8.
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { name: path.file_stem().unwrap_or_default().display().to_string(), file, text })
    }

    /// The comment on the script's first line.
    pub fn summary(&self) -> &str {
        self.text.lines().next().and_then(|line| line.strip_prefix("//")).unwrap_or_default().trim()
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(LONGEST + 1).read_to_end(&mut bytes)? as u64 > LONGEST {
        return Err(io::Error::other(format!("it is longer than {} MiB", LONGEST >> 20)));
    }
    if bytes.is_empty() { Err(io::Error::other("it is empty")) } else { Ok(bytes) }
}
