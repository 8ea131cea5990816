//! The folders of the host that a guest has at the same paths.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::error::{Error, IoContext, Result};

/// The shared folders as absolute paths, each once, and outer ones before those inside them.
pub(crate) fn resolve_shares(shares: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let resolve = |path: &PathBuf| {
        let refuse = |reason: String| Error::Share { path: path.clone(), reason };
        fs::read_dir(path).map_err(|error| refuse(error.to_string()))?;
        let real = path.canonicalize().on_file("resolve", path)?;
        if real == Path::new("/") {
            return Err(refuse("it would hide the guest's own files".to_owned()));
        }
        // An absolute path is the one that the job will use, even if it leads through a link.
        Ok(if path.is_absolute() { path.clone() } else { real })
    };
    let mut resolved = shares.iter().map(resolve).collect::<Result<Vec<_>>>()?;
    resolved.sort();
    resolved.dedup();
    Ok(resolved)
}

/// Where a command starts that the user gave in the host's `folder`: there if that is shared.
pub(crate) fn working_folder(folder: &Path, shares: &[PathBuf]) -> PathBuf {
    if is_shared(folder, shares) { folder.to_owned() } else { "/root".into() }
}

/// Whether `program` is a file below the host's current folder, which the guest lacks because that is not shared.
pub fn is_unshared_program(program: &Path, shares: &[PathBuf]) -> bool {
    let is_below = program.components().all(|part| matches!(part, Component::CurDir | Component::Normal(_)));
    // A shell looks for a name without a slash in the guest's PATH.
    let is_path = program.components().count() > 1;
    let (Ok(folder), Ok(shares)) = (std::env::current_dir(), resolve_shares(shares)) else { return false };
    is_below && is_path && program.is_file() && !is_shared(&folder, &shares)
}

fn is_shared(folder: &Path, shares: &[PathBuf]) -> bool {
    shares.iter().any(|share| folder.starts_with(share))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files;

    #[test]
    fn outer_shares_are_mounted_first_and_once() {
        let folder = tempfile::tempdir().unwrap();
        let outer = folder.path().to_owned();
        let inner = outer.join("inner");
        files::create_folder(&inner).unwrap();
        assert_eq!(resolve_shares(&[inner.clone(), outer.clone(), inner.clone()]).unwrap(), [outer, inner]);
    }

    #[test]
    fn only_a_folder_below_the_root_can_be_shared() {
        for path in ["/", "/usr/..", "/dev/null", "/no/such/folder"] {
            assert!(matches!(resolve_shares(&[path.into()]), Err(Error::Share { .. })), "{path}");
        }
    }
}
