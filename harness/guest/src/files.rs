//! File operations whose errors name the path.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{IoContext, Result};

pub(crate) fn create_folder(path: impl AsRef<Path>) -> Result<()> {
    fs::create_dir_all(&path).on_file("create", path)
}

pub(crate) fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(&path, contents).on_file("write", path)
}

/// Reads a file as text. Bytes that are not UTF-8 are replaced.
pub(crate) fn read_text(path: impl AsRef<Path>) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(&path).on_file("read", path)?).into_owned())
}

pub(crate) fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
    fs::File::open(&from).on_file("read", &from)?;
    fs::copy(from, &to).map(drop).on_file("write", to)
}

pub(crate) fn set_mode(path: impl AsRef<Path>, mode: u32) -> Result<()> {
    fs::set_permissions(&path, fs::Permissions::from_mode(mode)).on_file("write", path)
}

pub(crate) fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> Result<()> {
    std::os::unix::fs::symlink(target, &link).on_file("create", link)
}

pub(crate) fn absolute(path: impl AsRef<Path>) -> Result<PathBuf> {
    std::path::absolute(&path).on_file("resolve", path)
}

/// Text that changes when the file does.
pub(crate) fn stamp(path: impl AsRef<Path>) -> Result<String> {
    let found = fs::metadata(&path).on_file("read", path)?;
    Ok(format!("{} {} {}.{} ", found.ino(), found.size(), found.ctime(), found.ctime_nsec()))
}

/// A new folder under `TMPDIR` that only this user may enter.
pub(crate) fn private_folder() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    let folder = builder.prefix("hfi1-sim.").permissions(fs::Permissions::from_mode(0o700)).tempdir();
    folder.on_file("create a folder in", std::env::temp_dir())
}

/// Writes a new file, in place of any other, and makes its folder. A file that it replaces may be a hard link, and
/// stays as it was under its other names.
pub(crate) fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    create_folder(path.parent().unwrap_or(path))?;
    remove(path)?;
    write(path, contents)
}

/// Removes a file, if there is one.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.on_file("remove", path),
    }
}

/// Reads a file, if there is one.
pub(crate) fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        contents => contents.map(Some).on_file("read", path),
    }
}
