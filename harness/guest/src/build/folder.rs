//! A user's folder with the source of a module.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use wildmatch::WildMatch;

use super::FileSet;
use super::patch::plain_text;
use crate::error::{Error, Result};

const KBUILD_FILES: [&str; 2] = ["Kbuild", "Makefile"];
/// What an earlier build in the folder has left, and the folders of version control. All are passed over.
const NOT_SOURCE: [&str; 10] =
    [".*", "*.o", "*.a", "*.ko", "*.ko.*", "*.mod", "*.mod.c", "*.dwo", "Module.symvers", "modules.order"];
const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 256 << 20;

/// The files of a folder, read once. The folder itself is never written to.
pub(crate) struct SourceFolder {
    /// The folder's absolute path.
    pub(super) path: PathBuf,
    pub(super) files: FileSet,
}

impl SourceFolder {
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let refuse = |problem: String| Error::ModuleFolder { path: folder.to_owned(), problem };
        let unreadable = |cause: &dyn std::error::Error| refuse(format!("cannot be read: {cause}"));
        let path = folder.canonicalize().map_err(|cause| unreadable(&cause))?;
        if !KBUILD_FILES.iter().any(|name| path.join(name).is_file()) {
            return Err(refuse("has no Kbuild or Makefile".to_owned()));
        }
        let not_source = NOT_SOURCE.map(WildMatch::new);
        let is_source = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !not_source.iter().any(|pattern| pattern.matches(&name))
        };
        let mut files = FileSet::new();
        let mut bytes = 0;
        for entry in WalkDir::new(&path).into_iter().filter_entry(is_source) {
            let file = entry.map_err(|cause| unreadable(&cause))?.into_path();
            // A link to a file counts as that file.
            let Some(metadata) = file.metadata().ok().filter(fs::Metadata::is_file) else { continue };
            bytes += metadata.len();
            if files.len() == MAX_FILES || bytes > MAX_BYTES {
                return Err(refuse(format!("has more than {MAX_FILES} files or {} MiB", MAX_BYTES >> 20)));
            }
            let mut contents = fs::read(&file).map_err(|cause| unreadable(&cause))?;
            // The compiler takes CRLF and a byte order mark, and make does not.
            if KBUILD_FILES.iter().any(|name| file.ends_with(name)) {
                contents = plain_text(&contents);
            }
            files.insert(file.strip_prefix(&path).unwrap_or(&file).to_owned(), Some(contents));
        }
        Ok(Self { path, files })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files;

    #[test]
    fn only_sources_are_taken_and_a_makefile_is_needed() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a.c", "sub/b.h", "a.o", ".a.o.cmd", "a.mod.c", ".git/HEAD", "Module.symvers"] {
            files::replace(&folder.path().join(name), "").unwrap();
        }
        assert!(matches!(SourceFolder::read(folder.path()), Err(Error::ModuleFolder { .. })));
        files::write(folder.path().join("Makefile"), "obj-m := a.o\r\n").unwrap();
        let taken = SourceFolder::read(folder.path()).unwrap().files;
        assert!(taken.keys().eq(["Makefile", "a.c", "sub/b.h"].map(Path::new)));
        assert_eq!(taken[Path::new("Makefile")].as_deref(), Some(&b"obj-m := a.o\n"[..]));
    }
}
