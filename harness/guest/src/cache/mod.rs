//! A folder of entries that are built once, appear whole or not at all, and never change.

mod ownership;

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;

use rustix::io::FdFlags;
use sha2::{Digest, Sha256};
use tracing::debug;
use walkdir::WalkDir;

pub(crate) use self::ownership::{APT_MARK, Kind};
use self::ownership::{DIGEST_DIGITS, WORKSPACE, WORKSPACE_PARTS};
use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::process::{Interrupt, POLL_INTERVAL};
use crate::progress::Step;

/// Part of every digest. Raise it when the code builds an entry differently from the same inputs.
const FORMAT: u32 = 1;

const LOCK: &str = "lock";

/// All that has been fetched or built for guests.
#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    interrupt: Interrupt,
}

/// The entries of one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Holding {
    /// The number of entries.
    pub entries: usize,
    /// The size of the entries together.
    pub bytes: u64,
}

/// The folders that an entry is built in, which start empty.
pub(crate) struct Workspace {
    /// The folder that becomes the entry.
    pub(crate) entry: PathBuf,
    /// A folder that is thrown away afterwards.
    pub(crate) scratch: PathBuf,
    /// The entries that this one will replace.
    pub(crate) outdated: Vec<PathBuf>,
}

/// The cache's lock, which gives the right to build. Child processes inherit it: when a run is killed, the `tar` that
/// it started lives on for a moment, and the next run must wait until that has stopped writing.
struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not do, as another thread's QEMU may have inherited the file.
        let _ = self.0.unlock();
    }
}

impl Cache {
    /// The user's cache, in `$XDG_CACHE_HOME/hfi1-sim`. Once `interrupted` is set, it waits for no other run.
    pub fn of_this_user(interrupted: Arc<AtomicBool>) -> Result<Self> {
        let folder = files::absolute(dirs::cache_dir().ok_or(Error::NoCacheFolder)?.join("hfi1-sim"))?;
        Ok(Self { folder, interrupt: Interrupt(interrupted) })
    }

    /// The cache's folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What the cache holds, by kind.
    pub fn holdings(&self) -> BTreeMap<String, Holding> {
        let mut holdings = BTreeMap::<_, Holding>::new();
        // A build has hard links to its source, which comes first in this order.
        let mut entries = self.owned();
        entries.sort_unstable_by(|a, b| b.cmp(a));
        let mut counted = HashSet::new();
        for (path, category) in entries {
            let bytes: u64 =
                files_of(&path).filter(|file| counted.insert(file.ino())).map(bytes_on_disk).sum();
            let holding = holdings.entry(category.to_owned()).or_default();
            holding.entries += 1;
            holding.bytes += bytes;
        }
        holdings
    }

    /// Removes all that hfi1-sim made in the cache and nothing else, once no other run is filling it.
    pub fn clear(&self) -> Result<()> {
        // A folder that is not a cache gets no lock file either.
        if self.owned().is_empty() {
            return Ok(());
        }
        let _lock = self.lock()?;
        self.discard_workspace()?;
        self.owned().iter().try_for_each(|(path, _)| self.evict(path))
    }

    /// Removes an entry of which [`Self::entry`] has given the folder, whatever is left in it.
    pub(crate) fn discard(&self, entry: &Path) -> Result<()> {
        let _lock = self.lock()?;
        self.discard_workspace()?;
        if entry.exists() { self.evict(entry) } else { Ok(()) }
    }

    /// Removes entries of `kind` until they fit into `most_bytes`: first those whose marker file was touched longest
    /// ago, and never the newest.
    pub(crate) fn trim(&self, kind: Kind, most_bytes: u64) -> Result<()> {
        let _lock = self.lock()?;
        self.discard_workspace()?;
        let mut entries = self.owned_with_prefix(kind.name());
        entries.sort_by_cached_key(|entry| {
            entry.join(kind.marker_file()).metadata().and_then(|file| file.modified()).ok()
        });
        let mut bytes = 0;
        for (age, entry) in entries.iter().rev().enumerate() {
            bytes += files_of(entry).map(bytes_on_disk).sum::<u64>();
            if age > 0 && bytes > most_bytes {
                self.evict(entry)?;
            }
        }
        Ok(())
    }

    /// What hfi1-sim made in the folder, each with its category. Nothing else may be removed.
    fn owned(&self) -> Vec<(PathBuf, &'static str)> {
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|found| found.path());
        paths.filter_map(|path| ownership::category(&path).map(|category| (path, category))).collect()
    }

    /// Removes an entry, whole or not at all. The cache must be locked, and have no workspace.
    fn evict(&self, entry: &Path) -> Result<()> {
        // A rename needs no room on the disk, as a new folder would.
        fs::rename(entry, self.folder.join(WORKSPACE)).on_file("remove", entry)?;
        self.discard_workspace()
    }

    /// Like [`Self::entry`], but a new entry takes the place of those that were made from `source` before.
    pub(crate) fn latest_entry(
        &self,
        kind: Kind,
        source: &Path,
        inputs: &[&str],
        build: impl FnOnce(&Workspace) -> Result<()>,
    ) -> Result<PathBuf> {
        let family = family_of(kind, &source.to_string_lossy());
        self.named_entry(&(family.clone() + &digest(inputs)), Some(&family), build)
    }

    /// Like [`Self::entry`], but [`Self::entries_from`] finds the entry again by its `source`.
    pub(crate) fn further_entry(
        &self,
        kind: Kind,
        source: &str,
        inputs: &[&str],
        build: impl FnOnce(&Workspace) -> Result<()>,
    ) -> Result<PathBuf> {
        self.named_entry(&(family_of(kind, source) + &digest(inputs)), None, build)
    }

    /// The entries that [`Self::further_entry`] has made from `source`.
    pub(crate) fn entries_from(&self, kind: Kind, source: &str) -> Vec<PathBuf> {
        self.owned_with_prefix(&family_of(kind, source))
    }

    /// The folder of the entry made from `inputs`. If it is missing, `build` runs, with the whole cache
    /// locked. Reading an entry takes no lock and writes nothing.
    pub(crate) fn entry(
        &self,
        kind: Kind,
        inputs: &[&str],
        build: impl FnOnce(&Workspace) -> Result<()>,
    ) -> Result<PathBuf> {
        self.named_entry(&format!("{}-{}", kind.name(), digest(inputs)), None, build)
    }

    fn named_entry(
        &self,
        name: &str,
        outdated_prefix: Option<&str>,
        build: impl FnOnce(&Workspace) -> Result<()>,
    ) -> Result<PathBuf> {
        let entry = self.folder.join(name);
        if entry.exists() {
            debug!("cache hit: {}", entry.display());
            return Ok(entry);
        }
        let lock = self.lock()?;
        // Whoever held the lock may have built it.
        if entry.exists() {
            debug!("cache hit after waiting for another run: {}", entry.display());
            return Ok(entry);
        }
        debug!("cache miss: building {}", entry.display());
        let outdated = outdated_prefix.map(|prefix| self.owned_with_prefix(prefix)).unwrap_or_default();
        let built = self.workspace(outdated.clone()).and_then(|workspace| {
            build(&workspace)?;
            remove_folder(&workspace.scratch)?;
            rustix::fs::syncfs(&lock.0).on_file("write", &workspace.entry)?;
            fs::rename(&workspace.entry, &entry).on_file("create", &entry)
        });
        built.and(self.discard_workspace())?;
        outdated.iter().try_for_each(|path| self.evict(path))?;
        Ok(entry)
    }

    fn owned_with_prefix(&self, prefix: &str) -> Vec<PathBuf> {
        let paths = self.owned().into_iter().map(|(path, _)| path);
        paths
            .filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix)))
            .collect()
    }

    fn lock(&self) -> Result<Lock> {
        let path = self.folder.join(LOCK);
        // A user's file of this name serves as well, and keeps its contents.
        let open = || File::options().append(true).create(true).open(&path);
        let file = fs::create_dir_all(&self.folder).and_then(|()| open());
        let file = file.map_err(|cause| Error::CacheUnwritable(self.folder.clone(), cause))?;
        rustix::io::fcntl_setfd(&file, FdFlags::empty()).on_file("lock", &path)?;
        await_lock(&file, &path, "Waiting for another run to fill the cache", &self.interrupt)?;
        Ok(Lock(file))
    }

    fn workspace(&self, outdated: Vec<PathBuf>) -> Result<Workspace> {
        // A run that was killed leaves its own behind.
        self.discard_workspace()?;
        let building = self.folder.join(WORKSPACE);
        DirBuilder::new().mode(0o700).create(&building).on_file("create", &building)?;
        let [entry, scratch] = WORKSPACE_PARTS.map(|part| building.join(part));
        files::create_folder(&entry)?;
        files::create_folder(&scratch)?;
        Ok(Workspace { entry, scratch, outdated })
    }

    fn discard_workspace(&self) -> Result<()> {
        let building = self.folder.join(WORKSPACE);
        match ownership::category(&building) {
            Some(_) => remove_folder(&building),
            None if building.symlink_metadata().is_ok() => Err(Error::CacheOccupied(building)),
            None => Ok(()),
        }
    }
}

/// Locks `file`, which is at `path`. While another process has the lock, `message` is shown.
pub(crate) fn await_lock(file: &File, path: &Path, message: &str, interrupt: &Interrupt) -> Result<()> {
    let mut waiting = None;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => interrupt.check()?,
            locked => return locked.on_file("lock", path),
        }
        waiting.get_or_insert_with(|| Step::spinner(message));
        thread::sleep(POLL_INTERVAL);
    }
}

/// How the names of the entries that are made from `source` begin.
fn family_of(kind: Kind, source: &str) -> String {
    format!("{}-{}.", kind.name(), digest(&[source]))
}

/// A short name for `inputs`.
pub(crate) fn digest(inputs: &[&str]) -> String {
    format!("{:.DIGEST_DIGITS$x}", Sha256::digest(format!("{FORMAT}\0{}", inputs.join("\0"))))
}

fn files_of(entry: &Path) -> impl Iterator<Item = Metadata> + use<> {
    WalkDir::new(entry).into_iter().flatten().filter_map(|file| file.metadata().ok())
}

/// A saved guest's file is as long as its memory, and most of that is holes.
fn bytes_on_disk(file: Metadata) -> u64 {
    file.len().min(file.blocks() * 512)
}

fn remove_folder(path: &Path) -> Result<()> {
    fs::remove_dir_all(path).on_file("remove", path)
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn cache_in(folder: &tempfile::TempDir) -> Cache {
        Cache { folder: folder.path().join("cache"), interrupt: Interrupt::default() }
    }

    #[test]
    fn an_interrupted_or_killed_build_leaves_nothing_in_the_entry() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder);
        let interrupted = cache.entry(Kind::Root, &[], |workspace| {
            files::write(workspace.entry.join("half"), "")?;
            Err(Error::Interrupted)
        });
        assert!(interrupted.is_err());
        files::create_folder(cache.folder.join(WORKSPACE).join("entry/half")).unwrap();

        let entry = cache
            .entry(Kind::Root, &[], |workspace| files::write(workspace.entry.join("whole"), ""))
            .unwrap();
        assert!(entry.join("whole").exists() && !entry.join("half").exists());
    }

    #[test]
    fn concurrent_runs_build_an_entry_once() {
        let folder = tempfile::tempdir().unwrap();
        let builds = AtomicUsize::new(0);
        let build = |_: &Workspace| {
            builds.fetch_add(1, Ordering::Relaxed);
            thread::sleep(2 * POLL_INTERVAL);
            Ok(())
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| cache_in(&folder).entry(Kind::Root, &["bash"], build).unwrap());
            }
        });
        assert_eq!(builds.into_inner(), 1);
    }

    #[test]
    fn a_builds_children_share_the_lock_until_it_ends() {
        let folder = tempfile::tempdir().unwrap();
        let lock = cache_in(&folder).lock().unwrap();
        let path = folder.path().join("cache/lock").canonicalize().unwrap();
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let mut open = fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten();
        assert!(open.any(|descriptor| descriptor.path().read_link().is_ok_and(|file| file == path)));

        let rival = File::open(&path).unwrap();
        assert!(rival.try_lock().is_err());
        drop(lock);
        assert!(rival.try_lock().is_ok());
        child.wait().unwrap();
    }

    fn own_kernel(cache: &Cache, source: &str, stamp: &str) -> PathBuf {
        let build = |workspace: &Workspace| files::write(workspace.entry.join("modules.erofs"), "");
        cache.latest_entry(Kind::OwnKernel, source.as_ref(), &[stamp], build).unwrap()
    }

    #[test]
    fn each_source_keeps_only_its_latest_entry() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder);
        let entries = [("/a", "old"), ("/b", "old"), ("/a", "new")]
            .map(|(source, stamp)| own_kernel(&cache, source, stamp));
        assert_eq!(entries.map(|entry| entry.exists()), [false, true, true]);
        assert_eq!(cache.holdings()["own-kernel"].entries, 2);
    }

    #[test]
    fn building_and_replacing_an_entry_harm_no_other_file() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder);
        let backup = own_kernel(&cache, "/a", "old").with_added_extension("backup");
        let others =
            [backup.join("modules.erofs"), cache.folder.join("building/notes"), cache.folder.join(LOCK)];
        for file in &others {
            files::create_folder(file.parent().unwrap()).unwrap();
            files::write(file, "mine").unwrap();
        }
        own_kernel(&cache, "/a", "new");
        assert_eq!(others.map(|file| files::read_text(file).unwrap()), ["mine"; 3]);
    }

    #[test]
    fn the_entries_that_were_used_longest_ago_go_first_and_holes_do_not_count() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder);
        let entries = [20, 10, 40, 30].map(|used_at| {
            let build = |workspace: &Workspace| {
                let marker = workspace.entry.join(Kind::SavedGuest.marker_file());
                files::write(&marker, vec![1; 1 << 20])?;
                let marker = File::options().write(true).open(marker).unwrap();
                marker.set_len(1 << 30).unwrap();
                marker.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(used_at)).unwrap();
                Ok(())
            };
            cache.entry(Kind::SavedGuest, &[&used_at.to_string()], build).unwrap()
        });
        let other = own_kernel(&cache, "/a", "old");
        for (most_bytes, left) in [(7 << 19, [true, false, true, true]), (0, [false, false, true, false])] {
            cache.trim(Kind::SavedGuest, most_bytes).unwrap();
            assert_eq!(entries.each_ref().map(|entry| entry.exists()), left);
        }
        assert!(other.exists());
    }

    #[test]
    fn the_workspace_is_its_owners_alone() {
        let folder = tempfile::tempdir().unwrap();
        let workspace =
            cache_in(&folder).lock().and_then(|_| cache_in(&folder).workspace(Vec::new())).unwrap();
        assert_eq!(workspace.scratch.parent().unwrap().metadata().unwrap().mode() & 0o777, 0o700);
    }

    #[test]
    fn other_inputs_make_another_entry() {
        let folder = tempfile::tempdir().unwrap();
        let entry = |inputs| cache_in(&folder).entry(Kind::Root, inputs, |_| Ok(())).unwrap();
        assert_ne!(entry(&["a", "b"]), entry(&["ab"]));
    }
}
