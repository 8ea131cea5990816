//! The folder that modules are built in. It keeps its objects, so `make` compiles only what has changed.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::FileSet;
use super::folder::SourceFolder;
use super::source::Source;
use crate::cache::{self, Kind};
use crate::debian::Depot;
use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::progress::Step;

const TREE: &str = "linux";
/// A file that exists while `make` runs.
const BUSY_MARK: &str = "busy";
/// The extension of the list, beside a folder, of the files that were last put there. A NUL ends each name.
const LIST: &str = "files";

/// A workbench that this process has to itself.
pub(super) struct Workbench {
    pub(super) folder: PathBuf,
    _tenure: Tenure,
}

#[expect(dead_code, reason = "each is held for what dropping it does")]
enum Tenure {
    Locked(File),
    Temporary(TempDir),
}

/// Whether Kbuild can have this character in a path. It hands paths to make and to the shell without quoting them.
fn suits_kbuild(character: char) -> bool {
    character.is_alphanumeric() || "/._-+".contains(character)
}

/// The name of `folder`, in characters that suit Kbuild.
pub(super) fn plain_name(folder: &Path) -> String {
    folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(|character| !suits_kbuild(character), "_")
}

impl Workbench {
    /// The workbench of the kernel with this `name`. It has a tree that begins as a copy of `source`.
    pub(super) fn open(depot: &Depot, name: &str, source: Option<&Source>) -> Result<Self> {
        let suits = |folder: &Path| {
            let real = folder.canonicalize().unwrap_or_default();
            real.to_string_lossy().chars().all(suits_kbuild)
                && rustix::fs::access(&real, Access::WRITE_OK).is_ok()
        };
        if !suits(depot.cache.folder()) {
            let temporary = files::private_folder()?;
            let folder = temporary.path().canonicalize().on_file("resolve", temporary.path())?;
            if !suits(&folder) {
                return Err(Error::NoPlaceToBuild);
            }
            link_tree(source, &folder, |file, link| symlink(file, link))?;
            return Ok(Self { folder, _tenure: Tenure::Temporary(temporary) });
        }
        let entry = depot.cache.entry(Kind::Build, &[name], |workspace| {
            link_tree(source, &workspace.entry, |file, link| fs::hard_link(file, link))?;
            files::write(workspace.entry.join(Kind::Build.marker_file()), "")
        })?;
        let path = entry.join(Kind::Build.marker_file());
        let lock = File::open(&path).on_file("open", &path)?;
        cache::await_lock(&lock, &path, "Waiting for another build", &depot.interrupt)?;
        let workbench =
            Self { folder: entry.canonicalize().on_file("resolve", &entry)?, _tenure: Tenure::Locked(lock) };
        workbench.discard_unfinished_work()?;
        Ok(workbench)
    }

    /// The top of the patched source.
    pub(super) fn tree(&self) -> PathBuf {
        self.folder.join(TREE)
    }

    /// Makes the tree differ from `source` in the `patched` files, and in no others.
    pub(super) fn patch(&self, patched: &FileSet, source: &Source) -> Result<()> {
        put_files(&self.tree(), patched, |file| files::read_if_present(&source.tree().join(file)))
    }

    /// Brings the copy of a user's folder up to date, and returns its path.
    pub(super) fn copy_folder(&self, folder: &SourceFolder) -> Result<PathBuf> {
        let copy = self.folder.join("folders").join(cache::digest(&[&folder.path.to_string_lossy()]));
        put_files(&copy, &folder.files, |_| Ok(None))?;
        Ok(copy)
    }

    /// Runs `make` so that the next user of the workbench knows if it was killed.
    pub(super) fn while_busy<T>(&self, make: impl FnOnce() -> Result<T>) -> Result<T> {
        let mark = self.folder.join(BUSY_MARK);
        files::write(&mark, "")?;
        let made = make();
        if matches!(made, Ok(_) | Err(Error::Tool { .. })) {
            files::remove(&mark)?;
        }
        made
    }

    /// A `make` that was killed may have left half an object, which the next would take to be up to date.
    fn discard_unfinished_work(&self) -> Result<()> {
        let mark = self.folder.join(BUSY_MARK);
        let Ok(start) = mark.metadata().and_then(|mark| mark.modified()) else { return Ok(()) };
        for entry in WalkDir::new(&self.folder).into_iter().flatten() {
            let is_output =
                entry.path().extension().is_some_and(|kind| kind == "o" || kind == "ko" || kind == "cmd");
            if is_output
                && entry.path().metadata().and_then(|file| file.modified()).is_ok_and(|time| time >= start)
            {
                files::remove(entry.path())?;
            }
        }
        files::remove(&mark)
    }
}

/// Gives the workbench at `folder` a tree with the folders of `source`, and a `link` to each of its files.
fn link_tree(
    source: Option<&Source>,
    folder: &Path,
    link: impl Fn(&Path, &Path) -> io::Result<()>,
) -> Result<()> {
    let Some(top) = source.map(Source::tree) else { return Ok(()) };
    let _step = Step::spinner("Laying out a tree to build in");
    for entry in WalkDir::new(&top) {
        let entry = entry.on_file("read", &top)?;
        let place = folder.join(TREE).join(entry.path().strip_prefix(&top).unwrap_or(entry.path()));
        let made =
            if entry.file_type().is_dir() { fs::create_dir(&place) } else { link(entry.path(), &place) };
        made.on_file("create", &place)?;
    }
    Ok(())
}

/// Puts the `wanted` files into `folder`. Those that only the last call put there get their `usual` contents back.
///
/// A file that already has the right contents keeps its time, by which `make` goes.
fn put_files(
    folder: &Path,
    wanted: &FileSet,
    usual: impl Fn(&Path) -> Result<Option<Vec<u8>>>,
) -> Result<()> {
    let list = folder.with_added_extension(LIST);
    let earlier = String::from_utf8_lossy(&files::read_if_present(&list)?.unwrap_or_default()).into_owned();
    for file in earlier.split_terminator('\0').map(Path::new).filter(|&file| !wanted.contains_key(file)) {
        put_file(&folder.join(file), &usual(file)?)?;
    }
    // The list comes first, so that it is complete wherever this is interrupted.
    let draft = list.with_added_extension("new");
    files::replace(&draft, wanted.keys().map(|file| format!("{}\0", file.display())).collect::<String>())?;
    fs::rename(&draft, &list).on_file("write", &list)?;
    wanted.iter().try_for_each(|(file, contents)| put_file(&folder.join(file), contents))
}

fn put_file(path: &Path, contents: &Option<Vec<u8>>) -> Result<()> {
    match contents {
        _ if files::read_if_present(path)? == *contents => Ok(()),
        Some(contents) => files::replace(path, contents),
        None => files::remove(path),
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::*;

    #[test]
    fn only_what_differs_is_written_and_an_earlier_patch_is_undone() {
        let scratch = tempfile::tempdir().unwrap();
        let tree = scratch.path().join("tree");
        let original = scratch.path().join("original");
        files::write(&original, "stock").unwrap();
        files::create_folder(&tree).unwrap();
        fs::hard_link(&original, tree.join("old.c")).unwrap();
        let put = |names: &[&str]| {
            let wanted = names.iter().map(|name| (name.into(), Some(b"patched".to_vec()))).collect();
            put_files(&tree, &wanted, |file| Ok(file.ends_with("old.c").then(|| b"stock".to_vec()))).unwrap();
        };

        put(&["old.c", "new/new.c", "kept.c"]);
        assert_eq!(files::read_text(&original).unwrap(), "stock");
        File::open(tree.join("kept.c")).unwrap().set_modified(UNIX_EPOCH).unwrap();
        put(&["kept.c"]);
        assert_eq!(files::read_text(tree.join("old.c")).unwrap(), "stock");
        assert!(!tree.join("new/new.c").exists());
        assert_eq!(tree.join("kept.c").metadata().unwrap().modified().unwrap(), UNIX_EPOCH);
    }

    #[test]
    fn the_objects_of_a_build_that_was_interrupted_are_discarded() {
        let scratch = tempfile::tempdir().unwrap();
        let workbench = Workbench { folder: scratch.path().to_owned(), _tenure: Tenure::Temporary(scratch) };
        let object = |name: &str| workbench.folder.join(name);
        File::create(object("whole.o")).unwrap().set_modified(UNIX_EPOCH).unwrap();
        let make = || files::write(object("half.o"), "").and(Err::<(), _>(Error::Interrupted));
        assert!(workbench.while_busy(make).is_err());
        workbench.discard_unfinished_work().unwrap();
        assert_eq!(["whole.o", "half.o"].map(|name| object(name).exists()), [true, false]);
    }
}
