//! The guest's kernel, with an image of its modules and the initramfs that mounts the root.

mod choice;
mod config;
mod image;
mod install;
mod replacement;
mod series;
mod tree;
mod unpacked;

use std::path::{Path, PathBuf};

pub use self::choice::KernelChoice;
pub use self::config::{DEBUG_CONFIG, KernelUse, NEEDED_CONFIG};
pub(crate) use self::replacement::Replacement;
pub(crate) use self::tree::BuildTree;
use self::unpacked::{BUSY_MODULES, GUARD, INIT, ROOT_MOUNTING_MODULES, Unpacked};
use crate::cache::{Cache, Kind, Workspace};
use crate::debian::{Apt, Tools};
use crate::error::{Error, Result};
use crate::{ModuleParameter, files};

/// An entry of the cache.
#[derive(Debug)]
pub(crate) struct Kernel(PathBuf);

impl Kernel {
    pub(crate) fn fetch(cache: &Cache, apt: &mut Apt, tools: &Tools, choice: &KernelChoice) -> Result<Self> {
        let recipe = [INIT, &ROOT_MOUNTING_MODULES.join(" "), &BUSY_MODULES.join(" ")].concat();
        // Debian's kernels do mount the root, so a change of the guard is no reason to fetch them again.
        let own_recipe = [&recipe, GUARD].concat();
        let build = |workspace: &Workspace, lay_out: &mut dyn FnMut(&Path) -> Result<()>| {
            let folder = workspace.scratch.join("tree");
            lay_out(&folder)?;
            Unpacked::find(folder, tools)?.build(workspace)
        };
        let entry = match choice {
            KernelChoice::Debian(name) => cache.entry(Kind::Kernel, &[name.as_str(), &recipe], |workspace| {
                build(workspace, &mut |folder| series::unpack(name, apt, folder))?;
                // A kernel of the user's own is under test, so it starts as it would on a real machine.
                Self(workspace.entry.clone()).decompress_image()
            }),
            KernelChoice::Package(deb) => {
                cache.latest_entry(Kind::OwnKernel, deb, &[&files::stamp(deb)?, &own_recipe], |workspace| {
                    build(workspace, &mut |folder| unpack_package(deb, apt, folder))
                })
            }
            KernelChoice::Tree(path) => {
                let tree = BuildTree::open(path, &[])?;
                cache.latest_entry(Kind::OwnKernel, path, &[&tree.stamp()?, &own_recipe], |workspace| {
                    build(workspace, &mut |folder| tree.install(folder, workspace, tools))
                })
            }
        };
        entry.map(Self)
    }

    pub(crate) fn image(&self) -> PathBuf {
        self.0.join("image")
    }

    pub(crate) fn initramfs(&self) -> PathBuf {
        self.0.join("initramfs.cpio")
    }

    /// The guest's `/usr/lib/modules`.
    pub(crate) fn modules(&self) -> PathBuf {
        self.0.join("modules.erofs")
    }

    fn config(&self) -> PathBuf {
        self.0.join("config")
    }

    fn module_list(&self) -> PathBuf {
        self.0.join("modules.dep")
    }

    fn parameter_list(&self) -> PathBuf {
        self.0.join("hfi1-parameters")
    }

    fn version_magic(&self) -> PathBuf {
        self.0.join("vermagic")
    }

    pub(crate) fn check_config(&self, uses: &[KernelUse]) -> Result<()> {
        config::check(&files::read_text(self.config())?, uses)
    }

    /// The kernel itself would ignore a parameter that `hfi1` does not have.
    pub(crate) fn check_parameters(&self, given: &[ModuleParameter], replaced: &[Replacement]) -> Result<()> {
        match replaced.iter().rfind(|module| module.name == "hfi1") {
            Some(module) => check_parameters(given, &module.parameters),
            None => check_parameters(given, &files::read_text(self.parameter_list())?),
        }
    }
}

fn unpack_package(deb: &Path, apt: &Apt, folder: &Path) -> Result<()> {
    apt.check_package(deb)?;
    apt.unpack("the kernel", &[deb.to_owned()], folder)
}

/// `described` has a line `NAME:DESCRIPTION` for each parameter of the module.
fn check_parameters(parameters: &[ModuleParameter], described: &str) -> Result<()> {
    let mut known: Vec<_> = described.lines().filter_map(|line| Some(line.split_once(':')?.0)).collect();
    known.sort_unstable();
    match parameters.iter().find(|parameter| !known.contains(&parameter.name())) {
        Some(unknown) => {
            Err(Error::UnknownParameter { name: unknown.name().to_owned(), known: known.join(", ") })
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_parameter_is_answered_with_the_known_ones() {
        let described = "max_mtu:Set max MTU bytes, default is 10240 (uint)\ncu:Credit return units (uint)";
        assert!(check_parameters(&["max-mtu=4096".parse().unwrap()], described).is_ok());
        let error = check_parameters(&["mtu=4096".parse().unwrap()], described).unwrap_err();
        assert_eq!(error.to_string(), "hfi1 has no parameter \"mtu\"; choose from: cu, max_mtu");
    }
}
