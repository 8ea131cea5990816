//! Collecting coverage: reading the modules' lines before the boot, and QEMU's log of blocks during it.

use std::collections::BTreeMap;
use std::io::{self, BufReader, PipeWriter};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hfi1_kernel::{
    ChangedLines, Config, Coverage, Executed, PatchCoverage, TracedModule, Tracker, read_blocks,
};

use crate::error::{IoContext, Result};
use crate::files;
use crate::process::{LARGE_PIPE_BYTES, large_pipe};
use crate::progress::Step;
use crate::symbols::SymbolFile;

/// The modules that are covered whether or not they were rebuilt.
pub(crate) const ALWAYS_COVERED: [&str; 2] = ["hfi1", "rdmavt"];

/// The pause before a read of an empty pipe, which saves waking up for each block.
const READ_PAUSE: Duration = Duration::from_millis(20);

/// The modules whose coverage is collected.
pub(crate) struct Covered {
    modules: Arc<[TracedModule]>,
    changes: Option<ChangedLines>,
    /// The text of each source file that could be found.
    sources: BTreeMap<PathBuf, Vec<u8>>,
}

/// What ran in all guests of a run.
#[derive(Debug)]
pub struct CoverageResult {
    /// Every line and function.
    pub lines: Coverage,
    /// The lines that the patches change, if there are patches.
    pub patch: Option<PatchCoverage>,
    /// The text of each source file, by its path in a kernel tree. One that could not be found is left out.
    pub sources: BTreeMap<PathBuf, Vec<u8>>,
}

impl Covered {
    /// `trees_of` gives the folders in which a module's sources are at their paths in a kernel tree. A source is also
    /// sought where the compiler saw it.
    pub(crate) fn read(
        symbol_files: &[SymbolFile],
        changes: Option<ChangedLines>,
        trees_of: impl Fn(&str) -> Vec<PathBuf>,
    ) -> Result<Self> {
        let _step = Step::spinner("Reading the modules' debug information");
        let read = |file: &SymbolFile| {
            TracedModule::read(&file.read()?, &changes.clone().unwrap_or_default())
                .map_err(|cause| file.unusable(cause))
        };
        let modules: Arc<[_]> = symbol_files.iter().map(read).collect::<Result<_>>()?;
        // The sources are read now, as their owner may edit them while the guest runs.
        let mut sources = BTreeMap::new();
        for module in modules.iter() {
            let trees = trees_of(module.name());
            for (path, compiled) in module.sources() {
                let in_trees = trees.iter().map(|tree| tree.join(path));
                let as_compiled = Some(compiled).filter(|path| path.is_absolute()).map(Path::to_owned);
                if let Some(file) = in_trees.chain(as_compiled).find(|file| file.is_file()) {
                    sources.extend(files::read_if_present(&file)?.map(|text| (path.to_owned(), text)));
                }
            }
        }
        Ok(Self { modules, changes, sources })
    }

    pub(crate) fn result(&self, executed: &Executed) -> CoverageResult {
        let lines = Coverage::of(&self.modules, executed);
        let sources = lines
            .files()
            .filter_map(|file| Some((file.to_owned(), self.sources.get(file)?.clone())))
            .collect();
        CoverageResult { patch: self.changes.as_ref().map(|changes| lines.of_patch(changes)), lines, sources }
    }
}

/// A [`Tracker`] that the readers of the console and of QEMU's log share.
#[derive(Clone)]
pub(crate) struct SharedTracker(Arc<Mutex<Tracker>>);

impl SharedTracker {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Tracker> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Where QEMU is to log the blocks that it translates.
pub(crate) struct BlockLog {
    pub(crate) pipe: PipeWriter,
    /// The addresses of modules, as `-dfilter` takes them.
    pub(crate) addresses: &'static str,
}

/// The thread that reads one guest's log of blocks.
pub(crate) struct BlockReader {
    pub(crate) tracker: SharedTracker,
    thread: JoinHandle<io::Result<()>>,
}

impl BlockReader {
    pub(crate) fn start(covered: &Covered, config: &Config) -> Result<(Self, BlockLog)> {
        let (reader, pipe) = large_pipe()?;
        let tracker = SharedTracker(Arc::new(Mutex::new(Tracker::new(Arc::clone(&covered.modules)))));
        let shared = tracker.clone();
        let read = move || {
            read_blocks(BufReader::with_capacity(LARGE_PIPE_BYTES, Unhurried(reader)), |block| {
                shared.lock().add(block)
            })
        };
        // The modules lie between the kernel's image, which gets twice the room with KASLR, and the fixmap.
        let addresses = match config.is_set("CONFIG_RANDOMIZE_BASE") {
            true => "0xffffffffc0000000..0xfffffffffeffffff",
            false => "0xffffffffa0000000..0xfffffffffeffffff",
        };
        Ok((Self { tracker, thread: thread::spawn(read) }, BlockLog { pipe, addresses }))
    }

    /// Waits until QEMU has gone. The console must have been read to its end.
    pub(crate) fn finish(self) -> Result<Executed> {
        let read = self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        read.trying_to("read QEMU's log")?;
        Ok(self.tracker.lock().finish())
    }
}

/// A pipe that is left to fill for a moment when it is empty.
struct Unhurried(io::PipeReader);

impl io::Read for Unhurried {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if rustix::io::ioctl_fionread(&self.0)? == 0 {
            thread::sleep(READ_PAUSE);
        }
        self.0.read(buffer)
    }
}
