//! The folder of `--out`.
//!
//! A job may be able to write there too, through a share. So every access goes through the folder's descriptor and follows
//! no link, and no file is ever opened for writing unless it was just created.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, mkdirat, openat, renameat, statat, unlinkat};
use rustix::io::Errno;

use super::coverage::SOURCES_FOLDER;
use super::kind::head_of;
use super::{OutputError, OutputFile, OutputKind, Problem, lock, state_of};

/// What a result's name begins with until the run starts.
const DRAFT_PREFIX: &str = ".hfi1-sim-draft.";
/// Where a file that is replaced whole is written first.
const SCRATCH: &str = ".hfi1-sim-draft.scratch";
/// An empty file, which shows that its folder holds one part of the run whose `--out` is the folder above.
const PART_MARK: &str = ".hfi1-sim-part";

pub(super) const FILE_MODE: Mode = Mode::from_raw_mode(0o666);
pub(super) const FOLDER_MODE: Mode = Mode::from_raw_mode(0o777);

/// A claimed folder of results. Clones share it.
#[derive(Clone)]
pub struct OutFolder(Arc<Inner>);

struct Inner {
    path: PathBuf,
    folder: File,
    /// Whether the claim created it. Without a start it is removed again.
    is_new: bool,
    /// The results that still have a draft's name, until the start.
    drafts: Mutex<Option<BTreeSet<String>>>,
}

impl OutFolder {
    /// Claims `path`, and makes it if it is missing.
    pub fn claim(path: &Path) -> Result<Self, OutputError> {
        let is_new = !path.exists();
        let opened = fs::create_dir_all(path).and_then(|()| File::open(path));
        Self::new(path.to_owned(), opened.map_err(Problem::from), is_new)
    }

    fn new(path: PathBuf, opened: Result<File, Problem>, is_new: bool) -> Result<Self, OutputError> {
        let locked = opened.and_then(|folder| lock(&folder).map(|()| folder));
        let folder = locked.map_err(|problem| problem.with(&path, OutputKind::Folder))?;
        Ok(Self(Arc::new(Inner { path, folder, is_new, drafts: Mutex::new(Some(BTreeSet::new())) })))
    }

    /// Claims a folder inside for one part of the run. The next run here removes its results along with the others.
    pub fn claim_part(&self, name: &str) -> Result<Self, OutputError> {
        let is_new = mkdirat(&self.0.folder, name, FOLDER_MODE).is_ok();
        let opened = self.0.open(name, OFlags::DIRECTORY).map_err(|errno| match errno {
            Errno::NOTDIR | Errno::LOOP => Problem::NotOurs,
            errno => errno.into(),
        });
        let part = Self::new(self.path_of(name), opened, is_new)?;
        part.0.create(PART_MARK).map_err(|cause| part.error(PART_MARK, cause.into()))?;
        Ok(part)
    }

    /// Claims the result `name` as an output that an option could also have named.
    pub fn claim_file(&self, name: &str) -> Result<OutputFile, OutputError> {
        self.check(name)?;
        OutputFile::claim(&self.path_of(name), kind_of(name))
    }

    /// The folder's descriptor.
    pub(super) fn descriptor(&self) -> &File {
        &self.0.folder
    }

    /// Where the result `name` is once the run has started.
    pub fn path_of(&self, name: &str) -> PathBuf {
        self.0.path.join(name)
    }

    /// Refuses to have a result called `name`, if something else is.
    pub(crate) fn check(&self, name: &str) -> Result<(), OutputError> {
        self.0.check(name).map_err(|problem| self.error(name, problem))
    }

    /// Creates the result `name`. It takes the place of an earlier one at the start.
    pub fn create(&self, name: &str) -> Result<File, OutputError> {
        self.check(name)?;
        self.0.create(name).map_err(|cause| self.error(name, cause.into()))
    }

    /// Gives the result `name` new contents, which a reader never finds half written.
    pub(crate) fn replace(&self, name: &str, contents: &[u8]) -> Result<(), OutputError> {
        self.0.replace(name, contents).map_err(|cause| self.error(name, cause.into()))
    }

    /// Removes the results of the earlier run, and gives this run's their names. A later call does nothing.
    pub fn start(&self) -> Result<(), OutputError> {
        let mut state = state_of(&self.0.drafts);
        let Some(drafts) = &mut *state else { return Ok(()) };
        for name in self.names()? {
            if name == SOURCES_FOLDER {
                self.remove_sources()?;
            } else if self.0.file_type(&format!("{name}/{PART_MARK}")).is_ok() {
                self.remove_part(&name)?;
            } else if !drafts.contains(name.strip_prefix(DRAFT_PREFIX).unwrap_or(&name)) {
                self.remove_if_ours(&name)?;
            }
        }
        while let Some(name) = drafts.first() {
            let renamed = renameat(&self.0.folder, draft_of(name), &self.0.folder, name);
            renamed.map_err(|cause| self.error(name, cause.into()))?;
            drafts.pop_first();
        }
        *state = None;
        Ok(())
    }

    fn names(&self) -> Result<Vec<String>, OutputError> {
        self.0.names().map_err(|cause| OutputError::io(&self.0.path, OutputKind::Folder, cause))
    }

    fn remove_part(&self, name: &str) -> Result<(), OutputError> {
        let opened = self.0.open(name, OFlags::DIRECTORY).map_err(Problem::from);
        // A part that is a link, or in use, is not the earlier run's.
        let Ok(part) = Self::new(self.path_of(name), opened, false) else { return Ok(()) };
        part.names()?.iter().try_for_each(|name| part.remove_if_ours(name))?;
        // This fails if the user has put files there.
        let _ = unlinkat(&self.0.folder, name, AtFlags::REMOVEDIR);
        Ok(())
    }

    fn remove_if_ours(&self, name: &str) -> Result<(), OutputError> {
        let is_result = OutputKind::of_result(name).is_some() && self.0.check(name).is_ok();
        if is_result || name == PART_MARK || name.starts_with(DRAFT_PREFIX) {
            self.0.remove(name).map_err(|cause| self.error(name, cause.into()))?;
        }
        Ok(())
    }

    pub(crate) fn error(&self, name: &str, problem: Problem) -> OutputError {
        problem.with(&self.path_of(name), kind_of(name))
    }
}

fn kind_of(name: &str) -> OutputKind {
    OutputKind::of_result(name).unwrap_or(OutputKind::Folder)
}

fn draft_of(name: &str) -> String {
    format!("{DRAFT_PREFIX}{name}")
}

impl Inner {
    /// Ours are all UTF-8. They are in reverse order, so that a guest's trace is judged before its console log goes.
    fn names(&self) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in Dir::read_from(&self.folder)? {
            names.extend(entry?.file_name().to_str().map(String::from));
        }
        names.retain(|name| name != "." && name != "..");
        names.sort_by(|a, b| b.cmp(a));
        Ok(names)
    }

    fn file_type(&self, name: &str) -> Result<FileType, Errno> {
        statat(&self.folder, name, AtFlags::SYMLINK_NOFOLLOW)
            .map(|stat| FileType::from_raw_mode(stat.st_mode))
    }

    fn open(&self, name: &str, flags: OFlags) -> Result<File, Errno> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        openat(&self.folder, name, flags, FILE_MODE).map(File::from)
    }

    /// Passes if `name` is missing, or an earlier result that nobody has claimed.
    fn check(&self, name: &str) -> Result<(), Problem> {
        match self.file_type(name) {
            Err(Errno::NOENT) => return Ok(()),
            Err(errno) => return Err(errno.into()),
            Ok(FileType::RegularFile) => {}
            Ok(_) => return Err(Problem::NotOurs),
        }
        let file = self.open(name, OFlags::RDONLY)?;
        file.try_lock_shared().map_err(|_| Problem::InUse)?;
        let kind = kind_of(name);
        let head = head_of(&file)?;
        // Users also collect a guest's trace themselves, beside the results of `serve`, which has no console.
        let is_collected_by_user = kind == OutputKind::GuestTrace
            && !head.is_empty()
            && !head.starts_with(b"# hfi1-sim ")
            && self.file_type("console.log").is_err();
        if kind.recognises(&head) && !is_collected_by_user { Ok(()) } else { Err(Problem::NotOurs) }
    }

    fn remove(&self, name: &str) -> Result<(), Errno> {
        match unlinkat(&self.folder, name, AtFlags::empty()) {
            Err(Errno::NOENT) => Ok(()),
            removed => removed,
        }
    }

    fn create_afresh(&self, name: &str) -> Result<File, Errno> {
        self.remove(name)?;
        self.open(name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)
    }

    fn create(&self, name: &str) -> Result<File, Errno> {
        self.create_afresh(&current_name(&mut state_of(&self.drafts), name))
    }

    fn replace(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        let mut drafts = state_of(&self.drafts);
        self.create_afresh(SCRATCH)?.write_all(contents)?;
        Ok(renameat(&self.folder, SCRATCH, &self.folder, current_name(&mut drafts, name))?)
    }
}

/// The name that the result `name` has for now.
fn current_name(drafts: &mut Option<BTreeSet<String>>, name: &str) -> String {
    let Some(drafts) = drafts else { return name.to_owned() };
    drafts.insert(name.to_owned());
    draft_of(name)
}

impl Drop for Inner {
    /// What cannot be removed now goes at the next start.
    fn drop(&mut self) {
        let _ = self.remove(SCRATCH);
        let Some(drafts) = state_of(&self.drafts).take() else { return };
        for name in drafts {
            let _ = self.remove(&draft_of(&name));
        }
        if self.is_new {
            let _ = fs::remove_dir(&self.path);
        }
    }
}
