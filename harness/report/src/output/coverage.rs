//! The results of `--coverage`: lcov's tracefile, and beside it the sources that `genhtml` shows.
//!
//! The folder of sources has a list of its files, so that the next run removes those and no others. As everywhere under
//! `--out`, no link is followed.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, OFlags, mkdirat, openat, statat, unlinkat};

use super::folder::{FILE_MODE, FOLDER_MODE};
use super::{OutFolder, OutputError, Problem};

pub(super) const COVERAGE_FILE: &str = "coverage.info";
pub(super) const SOURCES_FOLDER: &str = "coverage-src";
/// The list of the sources, with a NUL after each name.
const SOURCE_LIST: &str = ".hfi1-sim-sources";
const MAX_LIST_BYTES: u64 = 16 << 20;

impl OutFolder {
    /// Refuses to take coverage, if something other than an earlier run's has its names.
    pub fn check_coverage(&self) -> Result<(), OutputError> {
        let exists = statat(self.descriptor(), SOURCES_FOLDER, AtFlags::SYMLINK_NOFOLLOW).is_ok();
        if exists && self.listed_sources().is_err() {
            return Err(self.error(SOURCES_FOLDER, Problem::NotOurs));
        }
        self.check(COVERAGE_FILE)
    }

    /// Writes the `tracefile` and the `sources`, which have relative paths. The run must have started.
    pub fn write_coverage<'a>(
        &self,
        tracefile: &str,
        sources: impl Iterator<Item = (&'a PathBuf, &'a Vec<u8>)> + Clone,
    ) -> Result<(), OutputError> {
        self.replace(COVERAGE_FILE, tracefile.as_bytes())?;
        let list: Vec<_> =
            sources.clone().flat_map(|(path, _)| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        let write = |path: &Path, contents: &[u8]| {
            let (folder, name) = self.way_to(path, Missing::Create)?;
            // A list that was kept beside a user's files is replaced. Nothing else is.
            if path == Path::new(SOURCE_LIST) {
                let _ = unlinkat(&folder, &name, AtFlags::empty());
            }
            open(&folder, &name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?.write_all(contents)
        };
        let mut sources = sources;
        let written = write(SOURCE_LIST.as_ref(), &list)
            .and_then(|()| sources.try_for_each(|(path, text)| write(path, text)));
        written.map_err(|cause| self.error(SOURCES_FOLDER, cause.into()))
    }

    /// Removes the earlier run's sources, and the folders that this leaves empty.
    pub(super) fn remove_sources(&self) -> Result<(), OutputError> {
        let Ok(listed) = self.listed_sources() else { return Ok(()) };
        let remove = |path: &Path, flags| {
            let (folder, name) = self.way_to(path, Missing::Fail)?;
            Ok::<_, io::Error>(unlinkat(&folder, &name, flags)?)
        };
        for path in listed {
            // The user may have removed it already, or put files of their own beside it.
            let _ = remove(&path, AtFlags::empty());
            let _ = path.ancestors().skip(1).try_for_each(|folder| remove(folder, AtFlags::REMOVEDIR));
        }
        let entries = open(self.descriptor(), SOURCES_FOLDER.as_ref(), OFlags::DIRECTORY)
            .and_then(|folder| Ok(rustix::fs::Dir::new(folder)?.count()));
        // Beside the list, an empty folder has the entries `.` and `..`.
        if entries.is_ok_and(|entries| entries == 3) {
            remove(SOURCE_LIST.as_ref(), AtFlags::empty())
                .and_then(|()| Ok(unlinkat(self.descriptor(), SOURCES_FOLDER, AtFlags::REMOVEDIR)?))
                .map_err(|cause| self.error(SOURCES_FOLDER, cause.into()))?;
        }
        Ok(())
    }

    fn listed_sources(&self) -> io::Result<Vec<PathBuf>> {
        let (folder, name) = self.way_to(SOURCE_LIST.as_ref(), Missing::Fail)?;
        let mut list = String::new();
        open(&folder, &name, OFlags::RDONLY)?.take(MAX_LIST_BYTES).read_to_string(&mut list)?;
        Ok(list.split_terminator('\0').map(PathBuf::from).collect())
    }

    /// Opens the folder that holds `path` among the sources, and returns it with the last part of the path.
    fn way_to(&self, path: &Path, missing: Missing) -> io::Result<(File, PathBuf)> {
        let is_within = path.components().all(|part| matches!(part, Component::Normal(_)));
        let (parent, name) =
            path.parent().zip(path.file_name()).filter(|_| is_within).ok_or(ErrorKind::InvalidInput)?;
        let mut folder = self.descriptor().try_clone()?;
        for part in &Path::new(SOURCES_FOLDER).join(parent) {
            if missing == Missing::Create {
                // If this fails for another reason than that the folder exists, so does the opening.
                let _ = mkdirat(&folder, part, FOLDER_MODE);
            }
            folder = open(&folder, part.as_ref(), OFlags::DIRECTORY)?;
        }
        Ok((folder, name.into()))
    }
}

/// What to do about a folder that does not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Missing {
    Create,
    Fail,
}

fn open(folder: &File, name: &Path, flags: OFlags) -> io::Result<File> {
    Ok(openat(folder, name, flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC, FILE_MODE)?.into())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::fs;

    use super::*;

    /// Starts a run in `out`, which then writes one source unless that is empty.
    fn run(out: &Path, source: &str) -> Result<(), OutputError> {
        let folder = OutFolder::claim(out)?;
        folder.check_coverage()?;
        folder.start()?;
        let sources = BTreeMap::from([(PathBuf::from(source), b"text".to_vec())]);
        if source.is_empty() { Ok(()) } else { folder.write_coverage("TN:hfi1_sim\n", sources.iter()) }
    }

    #[test]
    fn a_run_removes_the_earlier_sources_and_nothing_else() {
        let out = tempfile::tempdir().unwrap();
        let sources = out.path().join(SOURCES_FOLDER);
        run(out.path(), "a/b/old.c").unwrap();
        fs::write(sources.join("a/notes"), "mine").unwrap();
        run(out.path(), "c/new.c").unwrap();
        assert_eq!(
            ["a/b", "a/notes", "c/new.c"].map(|path| sources.join(path).exists()),
            [false, true, true]
        );

        fs::remove_dir_all(sources.join("a")).unwrap();
        run(out.path(), "").unwrap();
        assert_eq!(fs::read_dir(&out).unwrap().count(), 0);
        fs::create_dir(&sources).unwrap();
        assert!(run(out.path(), "a.c").unwrap_err().to_string().contains("is not an earlier"));
    }

    #[test]
    fn neither_a_link_nor_a_forged_list_leads_out_of_the_folder() {
        let top = tempfile::tempdir().unwrap();
        let sources = top.path().join("out").join(SOURCES_FOLDER);
        fs::create_dir_all(&sources).unwrap();
        fs::write(top.path().join("victim"), "mine").unwrap();
        std::os::unix::fs::symlink(top.path(), sources.join("link")).unwrap();
        fs::write(sources.join(SOURCE_LIST), "../../victim\0link/victim\0").unwrap();
        assert!(run(&top.path().join("out"), "link/planted").is_err());
        assert!(top.path().join("victim").exists() && !top.path().join("planted").exists());
    }
}
