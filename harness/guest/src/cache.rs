//! A folder of entries that are built once, appear whole or not at all, and never change.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;

use rustix::io::FdFlags;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::process::{Interrupt, POLL_INTERVAL};
use crate::progress::Step;

/// Raise this when the code builds an entry differently from the same ingredients.
const FORMAT: u32 = 1;

const LOCK: &str = "lock";
const WORKSPACE: &str = "building";

/// All that has been fetched or built for guests.
pub struct Cache {
    folder: PathBuf,
    interrupt: Interrupt,
}

/// The entries of one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Holding {
    /// How many there are.
    pub entries: usize,
    /// Their size together.
    pub bytes: u64,
}

/// The empty folders that an entry is built in.
pub(crate) struct Workspace {
    /// Becomes the entry.
    pub(crate) entry: PathBuf,
    /// Thrown away afterwards.
    pub(crate) scratch: PathBuf,
}

/// The right to build. Child processes inherit it: when a run is killed, the `tar` that it started lives on
/// for a moment, and the next run must wait until that has stopped writing.
struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not do, as another thread's QEMU may have inherited the file.
        let _ = self.0.unlock();
    }
}

impl Cache {
    /// The one in `$XDG_CACHE_HOME/hfi1-sim`. Once `interrupted` is set, it waits for no other run.
    pub fn of_this_user(interrupted: Arc<AtomicBool>) -> Result<Self> {
        let folder = files::absolute(dirs::cache_dir().ok_or(Error::NoCacheFolder)?.join("hfi1-sim"))?;
        Ok(Self { folder, interrupt: Interrupt(interrupted) })
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What it holds, by kind.
    pub fn holdings(&self) -> BTreeMap<String, Holding> {
        let mut holdings = BTreeMap::<_, Holding>::new();
        for name in self.names() {
            let files = WalkDir::new(self.folder.join(&name)).into_iter().flatten();
            let bytes: u64 = files.filter_map(|file| file.metadata().ok()).map(|found| found.len()).sum();
            let holding = holdings.entry(name.rsplit_once('-').map_or(&*name, |parts| parts.0).to_owned());
            let holding = holding.or_default();
            *holding = Holding { entries: holding.entries + 1, bytes: holding.bytes + bytes };
        }
        holdings
    }

    /// Empties it, once no other run is filling it.
    pub fn clear(&self) -> Result<()> {
        let _lock = self.lock()?;
        self.evict(|_| true)
    }

    fn names(&self) -> Vec<String> {
        let found = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        found.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| name != LOCK).collect()
    }

    /// Entries also disappear whole or not at all. The cache must be locked.
    fn evict(&self, chosen: impl Fn(&str) -> bool) -> Result<()> {
        let bin = self.folder.join(WORKSPACE);
        for name in self.names().into_iter().filter(|name| name != WORKSPACE && chosen(name)) {
            // A rename needs no room on the disk, as a new folder would.
            remove(&bin)?;
            fs::rename(self.folder.join(&name), &bin).on_file("remove", self.folder.join(&name))?;
        }
        remove(&bin)
    }

    /// The same as [`Self::entry`], but it takes the place of those that were made from `source` before.
    pub(crate) fn latest_entry(
        &self,
        kind: &str,
        source: &Path,
        ingredients: &[&str],
        build: impl FnOnce(&Workspace) -> Result<()>,
    ) -> Result<PathBuf> {
        let family = format!("{kind}-{}.", digest(&[&source.to_string_lossy()]));
        self.named_entry(&(family.clone() + &digest(ingredients)), Some(&family), build)
    }

    /// The folder of the entry made from `ingredients`. If it is missing, `build` runs, with the whole cache
    /// locked. Reading an entry takes no lock and writes nothing.
    pub(crate) fn entry(
        &self,
        kind: &str,
        ingredients: &[&str],
        build: impl FnOnce(&Workspace) -> Result<()>,
    ) -> Result<PathBuf> {
        self.named_entry(&format!("{kind}-{}", digest(ingredients)), None, build)
    }

    fn named_entry(
        &self,
        name: &str,
        outdated_prefix: Option<&str>,
        build: impl FnOnce(&Workspace) -> Result<()>,
    ) -> Result<PathBuf> {
        let entry = self.folder.join(name);
        if !entry.exists() {
            let lock = self.lock()?;
            // Whoever held the lock may have built it.
            if !entry.exists() {
                if let Some(prefix) = outdated_prefix {
                    self.evict(|name| name.starts_with(prefix))?;
                }
                let built = self.workspace().and_then(|workspace| {
                    build(&workspace)?;
                    remove(&workspace.scratch)?;
                    rustix::fs::syncfs(&lock.0).on_file("write", &workspace.entry)?;
                    fs::rename(&workspace.entry, &entry).on_file("create", &entry)
                });
                built.and(remove(&self.folder.join(WORKSPACE)))?;
            }
        }
        Ok(entry)
    }

    fn lock(&self) -> Result<Lock> {
        let path = self.folder.join(LOCK);
        let file = fs::create_dir_all(&self.folder).and_then(|()| File::create(&path));
        let file = file.map_err(|cause| Error::CacheUnwritable(self.folder.clone(), cause))?;
        rustix::io::fcntl_setfd(&file, FdFlags::empty()).on_file("lock", &path)?;
        let mut waiting = None;
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => self.interrupt.check()?,
                locked => return locked.map(|()| Lock(file)).on_file("lock", &path),
            }
            waiting.get_or_insert_with(|| Step::spinner("Waiting for another run to fill the cache"));
            thread::sleep(POLL_INTERVAL);
        }
    }

    fn workspace(&self) -> Result<Workspace> {
        let building = self.folder.join(WORKSPACE);
        // A run that was killed leaves its own behind.
        remove(&building)?;
        let workspace = Workspace { entry: building.join("entry"), scratch: building.join("scratch") };
        files::create_folder(&workspace.entry)?;
        files::create_folder(&workspace.scratch)?;
        Ok(workspace)
    }
}

fn digest(ingredients: &[&str]) -> String {
    format!("{:.12x}", Sha256::digest(format!("{FORMAT}\0{}", ingredients.join("\0"))))
}

fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).on_file("remove", path),
        Ok(_) => fs::remove_file(path).on_file("remove", path),
        Err(_) => Ok(()),
    }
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
        let interrupted = cache.entry("root", &[], |workspace| {
            files::write(workspace.entry.join("half"), "")?;
            Err(Error::Interrupted)
        });
        assert!(interrupted.is_err());
        files::create_folder(cache.folder.join("building/entry/half")).unwrap();

        let entry =
            cache.entry("root", &[], |workspace| files::write(workspace.entry.join("whole"), "")).unwrap();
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
                scope.spawn(|| cache_in(&folder).entry("root", &["bash"], build).unwrap());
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

    #[test]
    fn each_source_keeps_only_its_latest_entry() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder);
        let entries = [("/a", "old"), ("/b", "old"), ("/a", "new")].map(|(source, stamp)| {
            cache.latest_entry("own-kernel", source.as_ref(), &[stamp], |_| Ok(())).unwrap()
        });
        assert_eq!(entries.map(|entry| entry.exists()), [false, true, true]);
        assert_eq!(cache.holdings()["own-kernel"].entries, 2);
    }

    #[test]
    fn other_ingredients_make_another_entry() {
        let folder = tempfile::tempdir().unwrap();
        let entry = |ingredients| cache_in(&folder).entry("root", ingredients, |_| Ok(())).unwrap();
        assert_ne!(entry(&["a", "b"]), entry(&["ab"]));
    }
}
