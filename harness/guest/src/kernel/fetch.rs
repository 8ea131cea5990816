//! Getting the chosen kernel into the cache, from Debian's archive, a package or a build tree.

use std::fs;
use std::path::Path;

use hfi1_kernel::{BuildTree, BzImage, IMAGE_PACKAGE_PREFIX, KernelChoice, KernelName};

use super::entry::Kernel;
use super::install;
use super::unpacked::{COMMON_MODULES, GUARD, INIT, ROOT_MOUNTING_MODULES, Unpacked};
use crate::cache::{Cache, Kind, Workspace};
use crate::debian::{Apt, Suite, Tools};
use crate::error::{Error, IoContext, Result};
use crate::files;

pub(crate) fn fetch(cache: &Cache, apt: &mut Apt, tools: &Tools, choice: &KernelChoice) -> Result<Kernel> {
    let recipe = [INIT, &ROOT_MOUNTING_MODULES.join(" "), &COMMON_MODULES.join(" ")].concat();
    // Debian's kernels do mount the root, so a change of the guard is no reason to fetch them again.
    let own_recipe = [&recipe, GUARD].concat();
    let build = |workspace: &Workspace, lay_out: &mut dyn FnMut(&Path) -> Result<()>| {
        let folder = workspace.scratch.join("tree");
        lay_out(&folder)?;
        Unpacked::find(folder, tools)?.build(workspace)
    };
    let entry = match choice {
        KernelChoice::Debian(name) => cache.entry(Kind::Kernel, &[name.as_str(), &recipe], |workspace| {
            build(workspace, &mut |folder| unpack_from_debian(name, apt, folder))?;
            // A kernel of the user's own is under test, so it starts as it would on a real machine.
            decompress_image(&Kernel(workspace.entry.clone()))
        }),
        KernelChoice::Package(deb) => {
            cache.latest_entry(Kind::OwnKernel, deb, &[&files::stamp(deb)?, &own_recipe], |workspace| {
                build(workspace, &mut |folder| unpack_package(deb, apt, folder))
            })
        }
        KernelChoice::Tree(path) => {
            let tree = BuildTree::open(path, &[])?;
            let stamp = tree.outputs().map(files::stamp).collect::<Result<String>>()?;
            cache.latest_entry(Kind::OwnKernel, path, &[&stamp, &own_recipe], |workspace| {
                build(workspace, &mut |folder| install::install(&tree, folder, workspace, tools))
            })
        }
    };
    entry.map(Kernel)
}

fn unpack_from_debian(name: &KernelName, apt: &mut Apt, folder: &Path) -> Result<()> {
    let suite = Suite::of(name);
    let package = name.choose_package(&apt.names(suite, IMAGE_PACKAGE_PREFIX)?)?;
    let mut debs = apt.download("the kernel", suite, &[&package])?;
    // The other packages would only serve to install the kernel.
    debs.retain(|deb| deb.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"linux-")));
    apt.unpack("the kernel", &debs, folder)
}

fn unpack_package(deb: &Path, apt: &Apt, folder: &Path) -> Result<()> {
    apt.check_package(deb)?;
    apt.unpack("the kernel", &[deb.to_owned()], folder)
}

/// Decompresses the image once on the host if QEMU can start the result, and not at every boot on an emulated CPU.
fn decompress_image(kernel: &Kernel) -> Result<()> {
    if !BzImage::boots_decompressed(&kernel.config()?) {
        return Ok(());
    }
    let path = kernel.image();
    let bytes = fs::read(&path).on_file("read", &path)?;
    let image = BzImage::parse(&bytes).ok_or(Error::KernelPackage("a whole bzImage"))?;
    files::write(&path, image.decompress().on_file("unpack", &path)?)
}
