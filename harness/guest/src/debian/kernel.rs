//! Debian's kernel, with an image of its modules and the initramfs that mounts the root.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Apt, Suite, Tools};
use crate::ModuleParameter;
use crate::cache::{Cache, Workspace};
use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::progress::Step;

const METAPACKAGE: &str = "linux-image-amd64";
const INIT: &str = include_str!("../../scripts/initramfs.sh");
const ROOT_MOUNTING_MODULES: [&str; 3] = ["virtio_blk", "erofs", "overlay"];

#[derive(Debug)]
pub(crate) struct Kernel(PathBuf);

impl Kernel {
    pub(crate) fn fetch(cache: &Cache, apt: &mut Apt, tools: &Tools) -> Result<Self> {
        let entry = cache.entry("kernel", &[METAPACKAGE, INIT], |workspace| {
            let mut debs = apt.download("the kernel", Suite::Stable, &[METAPACKAGE])?;
            // The rest would only serve to install it.
            debs.retain(|deb| {
                deb.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"linux-"))
            });
            let tree = workspace.scratch.join("tree");
            apt.unpack("the kernel", &debs, &tree)?;
            Unpacked::find(tree, tools)?.build(workspace)
        })?;
        Ok(Self(entry))
    }

    pub(crate) fn image(&self) -> PathBuf {
        self.0.join("vmlinuz")
    }

    pub(crate) fn initramfs(&self) -> PathBuf {
        self.0.join("initramfs.cpio")
    }

    /// The guest's `/usr/lib/modules`.
    pub(crate) fn modules(&self) -> PathBuf {
        self.0.join("modules.erofs")
    }

    fn parameter_list(&self) -> PathBuf {
        self.0.join("hfi1-parameters")
    }

    /// The kernel itself would ignore a parameter that `hfi1` does not have.
    pub(crate) fn check_parameters(&self, parameters: &[ModuleParameter]) -> Result<()> {
        check_parameters(parameters, &files::read_text(self.parameter_list())?)
    }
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

/// A kernel as its packages lay it out.
struct Unpacked<'a> {
    tree: PathBuf,
    release: String,
    tools: &'a Tools,
}

impl<'a> Unpacked<'a> {
    fn find(tree: PathBuf, tools: &'a Tools) -> Result<Self> {
        let modules = tree.join("usr/lib/modules");
        let release = fs::read_dir(&modules).on_file("read", &modules)?.flatten().next();
        let release = release.ok_or(Error::PackageContents("the kernel's modules"))?;
        Ok(Self { tree, release: release.file_name().to_string_lossy().into_owned(), tools })
    }

    fn build(&self, workspace: &Workspace) -> Result<()> {
        let _step = Step::spinner(&format!("Indexing the modules of Linux {}", self.release));
        let kernel = Kernel(workspace.entry.clone());
        // kmod looks under /lib.
        files::symlink("usr/lib", self.tree.join("lib"))?;
        self.kmod("depmod", &["--basedir", ".", &self.release])?;
        let parameters =
            self.kmod("modinfo", &["--basedir", ".", "-k", &self.release, "--parameters", "hfi1"])?;
        files::write(kernel.parameter_list(), parameters.join("\n"))?;
        files::copy(self.tree.join(format!("boot/vmlinuz-{}", self.release)), kernel.image())?;
        self.tools.make_image(&self.tree.join("usr/lib/modules"), &kernel.modules())?;
        self.make_initramfs(&workspace.scratch.join("initramfs"), &kernel.initramfs())
    }

    fn kmod(&self, program: &str, arguments: &[&str]) -> Result<Vec<String>> {
        let mut command = self.tools.kmod(program);
        command.args(arguments).current_dir(&self.tree);
        self.tools.run(command)
    }

    /// The files of the modules that mount the root, relative to the tree, in an order that they load in.
    fn root_mounting_modules(&self) -> Result<Vec<String>> {
        let query =
            ["--dirname", ".", "-S", &self.release, "--config", "/dev/null", "--show-depends", "--all"];
        let mut modules = Vec::new();
        for line in self.kmod("modprobe", &[&query[..], &ROOT_MOUNTING_MODULES].concat())? {
            if let Some((_, file)) = line.trim_end().rsplit_once("/lib/modules/") {
                let file = format!("lib/modules/{file}");
                if !modules.contains(&file) {
                    modules.push(file);
                }
            }
        }
        Ok(modules)
    }

    fn make_initramfs(&self, staging: &Path, archive: &Path) -> Result<()> {
        files::create_folder(staging.join("modules"))?;
        for (order, module) in self.root_mounting_modules()?.iter().enumerate() {
            files::copy(self.tree.join(module), staging.join(format!("modules/{order:02}.ko.xz")))?;
        }
        files::copy(self.tools.busybox(), staging.join("busybox"))?;
        let init = staging.join("init");
        files::write(&init, INIT)?;
        fs::set_permissions(&init, fs::Permissions::from_mode(0o755)).on_file("write", &init)?;

        let mut pack = Command::new(self.tools.busybox());
        pack.args(["sh", "-ec", r#"unxz modules/*; find . | cpio -o -H newc -R 0:0 > "$0""#]);
        pack.arg(archive).current_dir(staging);
        self.tools.run(pack).map(drop)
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
