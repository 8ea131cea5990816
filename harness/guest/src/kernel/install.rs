//! What `make modules_install` would do with a build tree: copy, strip and sign its modules.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, panic, thread};

use hfi1_kernel::{BuildTree, Signing, is_signed};

use crate::cache::{self, Workspace};
use crate::debian::Tools;
use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::progress::Step;

/// The folder of a cache entry that keeps the installed modules for the next, each under a digest of its origin.
const INSTALLED: &str = "installed";

/// Lays `tree` out under `root` as a kernel's package would.
pub(super) fn install(tree: &BuildTree, root: &Path, workspace: &Workspace, tools: &Tools) -> Result<()> {
    let _step = Step::spinner("Installing the kernel's modules");
    let home = root.join("lib/modules").join(&tree.release);
    files::create_folder(&home)?;
    files::create_folder(workspace.entry.join(INSTALLED))?;
    in_parallel(&tree.modules, |module| {
        let installed = install_or_reuse(tree, module, workspace, tools)?;
        let place = home.join("kernel").join(module);
        files::create_folder(place.parent().unwrap_or(&home))?;
        fs::hard_link(installed, &place).on_file("create", place)
    })?;
    let lists = BuildTree::BUILT_IN_LISTS.map(|list| (list, list));
    let mut others = [(BuildTree::IMAGE, "vmlinuz"), (BuildTree::CONFIG, "config")].into_iter().chain(lists);
    others.try_for_each(|(file, name)| files::copy(tree.folder.join(file), home.join(name)))
}

/// Puts `module` into the new cache entry. If `make` has not touched it, an outdated entry's copy serves.
fn install_or_reuse(
    tree: &BuildTree,
    module: &Path,
    workspace: &Workspace,
    tools: &Tools,
) -> Result<PathBuf> {
    let source = tree.folder.join(module);
    let origin = cache::digest(&[&module.to_string_lossy(), &files::stamp(&source)?, &method_stamp(tree)]);
    let name = Path::new(INSTALLED).join(origin);
    let installed = workspace.entry.join(&name);
    match workspace.outdated.iter().map(|entry| entry.join(&name)).find(|earlier| earlier.is_file()) {
        Some(earlier) => fs::hard_link(earlier, &installed).on_file("create", &installed)?,
        None => install_module(tree, &source, &installed, tools)?,
    }
    Ok(installed)
}

/// Text that changes when the same module would be installed differently.
fn method_stamp(tree: &BuildTree) -> String {
    let signature = tree.signing.as_ref().map(|signing| {
        let certificate = files::stamp(signing.certificate()).unwrap_or_default();
        format!("{} {} {certificate}", signing.hash, signing.key)
    });
    format!("{} {signature:?}", tree.has_debug_info())
}

/// Makes `copy` from `module`, which is only read.
pub(crate) fn install_module(tree: &BuildTree, module: &Path, copy: &Path, tools: &Tools) -> Result<()> {
    // Stripping would take the signature off, and its key need not be here.
    if is_signed(module)? {
        return files::copy(module, copy);
    }
    if tree.has_debug_info() {
        copy_stripped(module, copy, tools)?;
    } else {
        files::copy(module, copy)?;
    }
    tree.signing.as_ref().map_or(Ok(()), |signing| sign(signing, copy, tools))
}

fn sign(signing: &Signing, module: &Path, tools: &Tools) -> Result<()> {
    let cannot_sign = |problem| Err(Error::CannotSign { option: signing.option, problem });
    match tools.run(signing.command(module)) {
        Err(Error::Spawn { cause, .. }) => {
            cannot_sign(format!("{} cannot be started: {cause}", Signing::PROGRAM))
        }
        Err(Error::Tool { details, .. }) => cannot_sign(details.replace('\n', " ")),
        signed => signed.map(drop),
    }
}

fn copy_stripped(module: &Path, copy: &Path, tools: &Tools) -> Result<()> {
    let mut strip = Command::new("strip");
    strip.args(["--strip-debug", "-o"]).args([copy, module]);
    match tools.run(strip) {
        // The tree may have been built elsewhere. The module loads all the same.
        Err(Error::Spawn { .. }) => files::copy(module, copy),
        stripped => stripped.map(drop),
    }
}

/// Does `work` on all cores: a distribution's kernel has thousands of modules, and each may take a program or two.
fn in_parallel(modules: &[PathBuf], work: impl Fn(&Path) -> Result<()> + Sync) -> Result<()> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let share = |first| modules.iter().skip(first).step_by(threads).try_for_each(|module| work(module));
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || share(first))).collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    })
}
