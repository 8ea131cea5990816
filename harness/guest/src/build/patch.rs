//! A file of patches, however it was saved.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;

use crate::error::{Error, Result};

const MAX_PATCH_BYTES: u64 = 64 << 20;

/// A diff, a mail with one, or a mailbox with a series.
pub(crate) struct Patch {
    pub(super) path: PathBuf,
    /// The contents, with LF line ends and no byte order mark.
    pub(super) text: Vec<u8>,
}

impl Patch {
    /// Reads each of `paths`. A folder stands for its `.patch` files, in the order of their names.
    pub(crate) fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        for path in paths {
            if path.is_dir() {
                files.extend(series_in(path)?);
            } else {
                files.push(path.clone());
            }
        }
        files.iter().map(|file| Self::read(file)).collect()
    }

    fn read(path: &Path) -> Result<Self> {
        let mut contents = Vec::new();
        let read =
            File::open(path).and_then(|file| file.take(MAX_PATCH_BYTES + 1).read_to_end(&mut contents));
        if read.map_err(unreadable(path))? as u64 > MAX_PATCH_BYTES {
            return Err(refusal(path, format!("exceeds {} MiB", MAX_PATCH_BYTES >> 20)));
        }
        let text = plain_text(&contents);
        if text.is_empty() {
            return Err(refusal(path, "is empty".to_owned()));
        }
        Ok(Self { path: path.to_owned(), text })
    }
}

fn series_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = fs::read_dir(folder).and_then(|files| files.map(|file| Ok(file?.path())).collect());
    let mut files: Vec<_> = files.map_err(unreadable(folder))?;
    files.retain(|file| file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("patch")));
    files.sort();
    if files.is_empty() {
        Err(refusal(folder, "is a folder with no .patch file".to_owned()))
    } else {
        Ok(files)
    }
}

pub(super) fn refusal(path: &Path, problem: String) -> Error {
    Error::PatchFile { path: path.to_owned(), problem }
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| refusal(path, format!("cannot be read: {cause}"))
}

/// The text of a file without its byte order mark and its leading blank lines, and with LF line ends, as the kernel's
/// files have them.
pub(super) fn plain_text(contents: &[u8]) -> Vec<u8> {
    let decoded =
        Encoding::for_bom(contents).map(|(encoding, _)| encoding.decode_with_bom_removal(contents).0);
    let text = decoded.as_deref().map_or(contents, str::as_bytes).trim_ascii_start();
    let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let mut plain = Vec::new();
    for line in text.split_inclusive(|&byte| byte == line_end) {
        let length = line.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1);
        plain.extend(&line[..length]);
        plain.push(b'\n');
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_is_the_same_however_it_was_saved() {
        let clean = "--- a/é\n \n+\tx \n";
        let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let variants = [clean.replace('\n', "\r\n"), clean.replace('\n', "\r"), format!("\u{feff}\n{clean}")];
        for file in
            variants.map(String::into_bytes).into_iter().chain([utf16, clean[..clean.len() - 1].into()])
        {
            assert_eq!(plain_text(&file), clean.as_bytes(), "{file:?}");
        }
    }
}
