//! What looks inside a guest's kernel through its debug information: `file:line`, coverage and gdb.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use hfi1_kernel::{BuildTree, KernelUse, frame_owners, locate_frames};

use crate::build::{Built, Source};
use crate::coverage::{ALWAYS_COVERED, Covered};
use crate::debian::Depot;
use crate::error::Result;
use crate::gdb::Debugger;
use crate::kernel::{Kernel, Origin, Replacement};
use crate::symbols::{Fetching, Symbols};

pub(crate) struct Inspection {
    /// Debug information is fetched only when a report needs it, which is after the run.
    depot: Mutex<Depot>,
    symbols: Symbols,
    pub(crate) covered: Option<Covered>,
    pub(crate) debugger: Option<Debugger>,
}

/// The kernel that a guest boots.
pub(crate) struct Subject<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) origin: &'a Origin,
    /// All rebuilt modules.
    pub(crate) modules: &'a [Replacement],
    pub(crate) built: Option<&'a Built>,
}

impl Inspection {
    /// Gets ready for those of `uses` that need debug information from the start.
    pub(crate) fn prepare(mut depot: Depot, subject: &Subject, uses: &[KernelUse]) -> Result<Self> {
        let symbols = Symbols::new(subject.origin.clone(), subject.kernel, subject.modules)?;
        let mut covered = None;
        if uses.contains(&KernelUse::Coverage) {
            let rebuilt = subject.modules.iter().map(|module| module.name.clone());
            let names = rebuilt.chain(ALWAYS_COVERED.map(String::from)).collect();
            let files = symbols.find(&mut depot, &names, Fetching::Allowed)?;
            let trees = subject.source_trees(&mut depot)?;
            let trees_of = |name: &str| if subject.is_users_file(name) { Vec::new() } else { trees.clone() };
            let changes = subject.built.and_then(|built| built.changes.clone());
            covered = Some(Covered::read(&files, changes, trees_of)?);
        }
        let mut debugger = None;
        if uses.contains(&KernelUse::Gdb) {
            let files = symbols.find(&mut depot, &symbols.usual_names(), Fetching::Allowed)?;
            let trees = subject.source_trees(&mut depot)?;
            debugger = Some(Debugger::prepare(&mut depot, &files, &trees)?);
        }
        Ok(Self { depot: Mutex::new(depot), symbols, covered, debugger })
    }

    /// Adds `file:line` to as many frames among `lines` as it can. The error tells why some have none.
    pub(crate) fn locate_frames(&self, lines: &mut Vec<String>, fetching: Fetching) -> Result<()> {
        let mut depot = self.depot.lock().unwrap_or_else(PoisonError::into_inner);
        let owners: BTreeSet<_> = frame_owners(lines);
        let (files, mut outcome) = match self.symbols.find(&mut depot, &owners, fetching) {
            Ok(files) => (files, Ok(())),
            Err(error) => (self.symbols.find(&mut depot, &owners, Fetching::Forbidden)?, Err(error)),
        };
        for file in files {
            match file
                .read()
                .and_then(|read| locate_frames(lines, &read).map_err(|cause| file.unusable(cause)))
            {
                Ok(located) => *lines = located,
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
        outcome
    }
}

impl Subject<'_> {
    /// The folders that have the sources at their paths in a kernel tree, the foremost first.
    fn source_trees(&self, depot: &mut Depot) -> Result<Vec<PathBuf>> {
        let kernels = match self.origin {
            Origin::Debian(release) => Some(Source::fetch(depot, release)?.tree()),
            Origin::Tree(folder) => Some(BuildTree::open(folder, &[])?.source_folder()),
            Origin::Package(_) => None,
        };
        Ok(self.built.map(Built::overlay).into_iter().chain(kernels).collect())
    }

    /// Whether the module came as a `.ko` file, so that the kernel's source is not its source.
    fn is_users_file(&self, name: &str) -> bool {
        self.modules.iter().any(|module| module.name == name && module.file == module.debug_file)
    }
}
