//! The files of a saved guest, and the checksum that tells whether they are whole.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;

use crate::boot::Preloaded;
use crate::cache::{Cache, Kind};
use crate::error::{Error, IoContext, Result};
use crate::{files, progress};

/// QEMU's state of the machine.
pub(super) const STATE: &str = "state";
/// The scripts' disk. The guest's page cache holds parts of this very image.
pub(super) const SCRIPTS: &str = "scripts.erofs";
/// The kernel's messages up to the save.
pub(super) const CONSOLE: &str = "console.log";
/// The virtual clock's time at the save, in nanoseconds. QEMU's state lacks it.
pub(super) const UPTIME: &str = "uptime";

const PAGE_BYTES: usize = 4096;
const READ_BYTES: usize = 32 * PAGE_BYTES;

/// A saved guest whose files are whole and open, so that it outlasts its entry in the cache.
pub(crate) struct SavedGuest {
    pub(crate) state: File,
    pub(crate) scripts_image: File,
    pub(crate) console: Vec<u8>,
    pub(crate) uptime: Duration,
    pub(crate) preloaded: Preloaded,
    pub(super) entry: PathBuf,
}

impl SavedGuest {
    /// Completes the entry in `folder`, which has the other files.
    pub(super) fn seal(folder: &Path, preloaded: Preloaded) -> Result<()> {
        let checksum = Self::open_unchecked(folder, preloaded).and_then(|saved| saved.checksum());
        files::write(checksum_file(folder), checksum.on_file("read", folder)?)
    }

    /// Opens the guest and marks it as just used. Returns `None` if it is damaged.
    pub(super) fn open(entry: &Path, preloaded: Preloaded) -> Option<Self> {
        let saved = Self::open_unchecked(entry, preloaded).ok()?;
        let marker = File::open(checksum_file(entry)).ok()?;
        // A cache that cannot be written needs no order for its evictions.
        let _ = marker.set_modified(SystemTime::now());
        (io::read_to_string(marker).ok()? == saved.checksum().ok()?).then_some(saved)
    }

    /// Gives the guest up, because QEMU has refused it with `cause`.
    pub(crate) fn discard(&self, cache: &Cache, cause: &Error) {
        progress::show(&format!("The saved guest cannot be used. {}", cause.to_string().replace('\n', " ")));
        // If it stays, the next run only comes here too.
        let _ = cache.discard(&self.entry);
    }

    fn open_unchecked(entry: &Path, preloaded: Preloaded) -> io::Result<Self> {
        Ok(Self {
            state: File::open(entry.join(STATE))?,
            scripts_image: File::open(entry.join(SCRIPTS))?,
            console: fs::read(entry.join(CONSOLE))?,
            uptime: Duration::from_nanos(
                fs::read_to_string(entry.join(UPTIME))?.parse().map_err(io::Error::other)?,
            ),
            preloaded,
            entry: entry.to_owned(),
        })
    }

    fn checksum(&self) -> io::Result<String> {
        let sums =
            [sparse_crc(&self.state)?, sparse_crc(&self.scripts_image)?, crc32fast::hash(&self.console)];
        Ok(sums.map(|sum| format!("{sum:08x}\n")).concat() + &format!("{:?}\n", self.uptime))
    }
}

fn checksum_file(entry: &Path) -> PathBuf {
    entry.join(Kind::SavedGuest.marker_file())
}

/// A CRC of the file's length, and of each page that is not blank with its place. Holes are not read, and it makes no
/// difference which blank pages the file system keeps as holes.
fn sparse_crc(file: &File) -> io::Result<u32> {
    let length = file.metadata()?.len();
    let mut crc = crc32fast::Hasher::new();
    crc.update(&length.to_le_bytes());
    let mut buffer = vec![0; READ_BYTES];
    let mut offset = 0;
    while offset < length {
        offset = match seek(file, SeekFrom::Data(offset)) {
            Err(Errno::NXIO) => break,
            data => data? / PAGE_BYTES as u64 * PAGE_BYTES as u64,
        };
        let bytes = &mut buffer[..(length - offset).min(READ_BYTES as u64) as usize];
        file.read_exact_at(bytes, offset)?;
        for page in bytes.chunks(PAGE_BYTES) {
            if page != &[0; PAGE_BYTES][..page.len()] {
                crc.update(&offset.to_le_bytes());
                crc.update(page);
            }
            offset += page.len() as u64;
        }
    }
    Ok(crc.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_change_to_any_file_shows_and_filling_a_hole_does_not() {
        let is_whole_after = |change: &dyn Fn(&Path, &File)| {
            let folder = tempfile::tempdir().unwrap();
            let state = File::create(folder.path().join(STATE)).unwrap();
            state.write_all_at(b"a page", 5 << 20).unwrap();
            state.set_len((9 << 20) + 7).unwrap();
            [SCRIPTS, CONSOLE, UPTIME]
                .iter()
                .for_each(|name| fs::write(folder.path().join(name), "7").unwrap());
            SavedGuest::seal(folder.path(), Preloaded::default()).unwrap();
            change(folder.path(), &state);
            SavedGuest::open(folder.path(), Preloaded::default()).is_some()
        };
        assert!(is_whole_after(&|_, state| state.write_all_at(&vec![0; 1 << 20], 12_345).unwrap()));
        for offset in [0, 5 << 20, (9 << 20) + 6] {
            assert!(!is_whole_after(&|_, state| state.write_all_at(b"A", offset).unwrap()), "{offset}");
        }
        assert!(!is_whole_after(&|_, state| state.set_len(9 << 20).unwrap()));
        for name in [STATE, SCRIPTS, CONSOLE, UPTIME, Kind::SavedGuest.marker_file()] {
            assert!(!is_whole_after(&|folder, _| fs::write(folder.join(name), "8").unwrap()), "{name}");
            assert!(!is_whole_after(&|folder, _| fs::remove_file(folder.join(name)).unwrap()), "{name}");
        }
    }
}
