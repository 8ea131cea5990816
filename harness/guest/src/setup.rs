//! What a guest is made of, and getting its kernel and modules ready.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hfi1_kernel::{BuildTree, KernelChoice, KernelUse};

use crate::build::{Built, Order, Patch, SourceFolder};
use crate::debian::{Depot, PackageName, Tools};
use crate::error::{Error, IoContext, Result};
use crate::kernel::{self, Kernel, Loading, Origin, Replacement};

/// What a guest is made of, and where that comes from.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// Debian packages beyond the usual ones.
    pub packages: Vec<PackageName>,
    /// Whether `/opt/opx` has libfabric with the OPX provider, and fabtests.
    pub has_opx: bool,
    /// The kernel.
    pub kernel: KernelChoice,
    /// Files of patches to the kernel's source. The modules that they affect are built.
    pub patches: Vec<PathBuf>,
    /// Rebuilt modules to load in place of the kernel's own, and folders to build such modules from.
    pub modules: Vec<PathBuf>,
    /// What the runs will ask of the guest.
    pub uses: Vec<KernelUse>,
    /// The QEMU to use. Otherwise a suitable one on the PATH, or else Debian's backport.
    pub qemu: Option<PathBuf>,
    /// The URI of a Debian mirror. Otherwise the one in the host's apt sources.
    pub mirror: Option<String>,
}

/// A kernel in the cache, with the modules that take the place of its own.
pub(crate) struct PreparedKernel {
    pub(crate) kernel: Kernel,
    pub(crate) origin: Origin,
    /// The rebuilt modules, each name once.
    pub(crate) modules: Vec<Replacement>,
    pub(crate) built: Option<Built>,
}

impl Setup {
    /// Builds the modules of the patches and the folders, with no guest. Returns each one's name and contents.
    pub fn build_modules(&self, interrupted: Arc<AtomicBool>) -> Result<Vec<(String, Vec<u8>)>> {
        let mut depot = Depot::open(self.mirror.as_deref(), interrupted)?;
        let order = self.read_inputs()?;
        let tools = Tools::fetch(&mut depot)?;
        let prepared = self.prepare_kernel(order, &mut depot, &tools)?;
        let read = |module: &Replacement| {
            Ok((module.name.clone(), std::fs::read(&module.file).on_file("read", &module.file)?))
        };
        prepared.modules.iter().map(read).collect()
    }

    /// Reads the user's own files, so that their faults show before anything is fetched.
    pub(crate) fn read_inputs(&self) -> Result<Order> {
        if let KernelChoice::Tree(folder) = &self.kernel {
            BuildTree::open(folder, &self.uses)?;
            if !self.patches.is_empty() {
                return Err(Error::PatchOnOwnKernel);
            }
        }
        let folders = self.modules.iter().filter(|path| path.is_dir()).map(|path| SourceFolder::read(path));
        Ok(Order { patches: Patch::read_all(&self.patches)?, folders: folders.collect::<Result<_>>()? })
    }

    pub(crate) fn prepare_kernel(
        &self,
        order: Order,
        depot: &mut Depot,
        tools: &Tools,
    ) -> Result<PreparedKernel> {
        let kernel = kernel::fetch(&depot.cache, &mut depot.apt, tools, &self.kernel)?;
        kernel.config()?.check(&self.uses)?;
        let origin = Origin::of(&self.kernel, &kernel, &depot.interrupt)?;
        let files = self.modules.iter().filter(|path| !path.is_dir());
        let given =
            files.map(|file| Replacement::of_user(file, &kernel, tools)).collect::<Result<Vec<_>>>()?;
        let mut built = order.build(depot, &kernel, &origin, tools)?;
        let candidates = built.iter_mut().flat_map(|built| built.modules.drain(..)).chain(given);
        Ok(PreparedKernel { modules: one_for_each_name(candidates)?, kernel, origin, built })
    }
}

/// Of two modules with one name the later stays, unless the earlier has changes that would then go untested.
fn one_for_each_name(candidates: impl Iterator<Item = Replacement>) -> Result<Vec<Replacement>> {
    let mut modules = Vec::<Replacement>::new();
    for module in candidates {
        match modules.iter_mut().find(|earlier| earlier.name == module.name) {
            Some(earlier) if earlier.loading == Loading::AtBoot => {
                return Err(Error::ModuleTwice(module.name));
            }
            Some(earlier) => *earlier = module,
            None => modules.push(module),
        }
    }
    Ok(modules)
}
