//! A folder of entries that are built once, appear whole or not at all, and never change.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::thread;

use rustix::io::FdFlags;
use sha2::{Digest, Sha256};

use crate::error::{IoContext, Result};
use crate::files;
use crate::process::{Interrupt, POLL_INTERVAL};
use crate::progress::Step;

/// Raise this when the code builds an entry differently from the same ingredients.
const FORMAT: u32 = 1;

pub(crate) struct Cache {
    folder: PathBuf,
    interrupt: Interrupt,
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
    pub(crate) fn new(folder: PathBuf, interrupt: Interrupt) -> Self {
        Self { folder, interrupt }
    }

    /// The folder of the entry made from `ingredients`. If it is missing, `build` runs, with the whole cache
    /// locked. Reading an entry takes no lock and writes nothing.
    pub(crate) fn entry(
        &self,
        kind: &str,
        ingredients: &[&str],
        build: impl FnOnce(&Workspace) -> Result<()>,
    ) -> Result<PathBuf> {
        let digest = format!("{:x}", Sha256::digest(format!("{FORMAT}\0{}", ingredients.join("\0"))));
        let entry = self.folder.join(format!("{kind}-{}", &digest[..12]));
        if !entry.exists() {
            let lock = self.lock()?;
            // Whoever held the lock may have built it.
            if !entry.exists() {
                let workspace = self.fresh_workspace()?;
                let built = build(&workspace);
                built.and(remove(&workspace.scratch))?;
                rustix::fs::syncfs(&lock.0).on_file("write", &workspace.entry)?;
                fs::rename(&workspace.entry, &entry).on_file("create", &entry)?;
            }
        }
        Ok(entry)
    }

    fn lock(&self) -> Result<Lock> {
        files::create_folder(&self.folder)?;
        let path = self.folder.join("lock");
        let file = File::create(&path).on_file("create", &path)?;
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

    fn fresh_workspace(&self) -> Result<Workspace> {
        let building = self.folder.join("building");
        if building.exists() {
            remove(&building)?;
        }
        let workspace = Workspace { entry: building.join("entry"), scratch: building.join("scratch") };
        files::create_folder(&workspace.entry)?;
        files::create_folder(&workspace.scratch)?;
        Ok(workspace)
    }
}

fn remove(folder: &Path) -> Result<()> {
    fs::remove_dir_all(folder).on_file("remove", folder)
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::Error;

    fn cache_in(folder: &tempfile::TempDir) -> Cache {
        Cache::new(folder.path().join("cache"), Interrupt::default())
    }

    #[test]
    fn an_interrupted_build_leaves_nothing_in_the_entry() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder);
        let interrupted = cache.entry("root", &[], |workspace| {
            files::write(workspace.entry.join("half"), "")?;
            Err(Error::Interrupted)
        });
        assert!(interrupted.is_err());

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
    fn other_ingredients_make_another_entry() {
        let folder = tempfile::tempdir().unwrap();
        let entry = |ingredients| cache_in(&folder).entry("root", ingredients, |_| Ok(())).unwrap();
        assert_ne!(entry(&["a", "b"]), entry(&["ab"]));
    }
}
