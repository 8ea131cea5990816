//! A folder's contents, to compare before and after a command.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// Every file under `folder` by its relative path. A link's contents are its target's name.
pub(crate) fn contents_of(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
    let read = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(folder).unwrap().to_str().unwrap().to_owned();
        let link = fs::read_link(entry.path()).map(|target| target.into_os_string().into_encoded_bytes());
        (name, link.or_else(|_| fs::read(entry.path())).unwrap())
    };
    entries.filter(|entry| !entry.file_type().is_dir()).map(read).collect()
}
