//! Debian's kernel, with an image of its modules and the initramfs that mounts the root.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Apt, Suite, Tools};
use crate::cache::{Cache, Workspace};
use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::progress::Step;
use crate::{KernelName, ModuleParameter};

const IMAGE_PACKAGE: &str = "linux-image-";
const INIT: &str = include_str!("../../scripts/initramfs.sh");
const ROOT_MOUNTING_MODULES: [&str; 3] = ["virtio_blk", "erofs", "overlay"];

#[derive(Debug)]
pub(crate) struct Kernel(PathBuf);

impl Kernel {
    pub(crate) fn fetch(cache: &Cache, apt: &mut Apt, tools: &Tools, name: &KernelName) -> Result<Self> {
        let entry = cache.entry("kernel", &[name.as_str(), INIT], |workspace| {
            let package = choose_package(name, &apt.names(IMAGE_PACKAGE)?)?;
            let suite =
                if package.starts_with("linux-image-6.12.") { Suite::Stable } else { Suite::Backports };
            let mut debs = apt.download("the kernel", suite, &[&package])?;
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

/// Of the image `packages`, the one that is this release, or else the newest plain one of this series.
fn choose_package(name: &KernelName, packages: &[String]) -> Result<String> {
    let name = name.as_str();
    let releases = || packages.iter().filter_map(|package| package.strip_prefix(IMAGE_PACKAGE));
    let numbered = |release| {
        let (version, rest) = str::split_once(release, '+')?;
        let numbers = version.split('.').map(|number| number.parse().ok()).collect::<Option<Vec<u32>>>()?;
        (rest.split_once('-')?.1 == "amd64").then_some((numbers, version, release))
    };
    let mut plain: Vec<_> = releases().filter_map(numbered).collect();
    plain.sort_unstable();
    let in_series = |version: &str| format!("{version}.").starts_with(&format!("{name}."));
    let newest = || plain.iter().rfind(|(_, version, _)| in_series(version)).map(|&(.., release)| release);
    match releases().find(|&release| release == name).or_else(newest) {
        Some(release) => Ok(format!("{IMAGE_PACKAGE}{release}")),
        None => {
            let known: Vec<_> = plain.iter().map(|&(_, version, _)| version).collect();
            Err(Error::UnknownKernel { name: name.to_owned(), known: known.join(", ") })
        }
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
        // Newer packages keep the image beside the modules.
        let places =
            [format!("boot/vmlinuz-{}", self.release), format!("lib/modules/{}/vmlinuz", self.release)];
        let image = places.into_iter().map(|place| self.tree.join(place)).find(|image| image.is_file());
        files::copy(image.ok_or(Error::PackageContents("the kernel's image"))?, kernel.image())?;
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
    fn a_series_stands_for_its_newest_plain_release() {
        let releases =
            ["6.12.9+deb13-amd64", "6.12.107+deb13-amd64", "6.12.117+deb13-rt-amd64", "7.30.1+deb13-amd64"];
        let packages = releases.map(|release| format!("linux-image-{release}"));
        let choose = |name: &str| choose_package(&name.parse().unwrap(), &packages);
        assert_eq!(choose("6.12").unwrap(), packages[1]);
        assert_eq!(choose("6.12.9").unwrap(), packages[0]);
        assert_eq!(choose(releases[2]).unwrap(), packages[2]);
        assert!(choose("7.3").unwrap_err().to_string().ends_with("choose from: 6.12.9, 6.12.107, 7.30.1"));
    }

    #[test]
    fn an_unknown_parameter_is_answered_with_the_known_ones() {
        let described = "max_mtu:Set max MTU bytes, default is 10240 (uint)\ncu:Credit return units (uint)";
        assert!(check_parameters(&["max-mtu=4096".parse().unwrap()], described).is_ok());
        let error = check_parameters(&["mtu=4096".parse().unwrap()], described).unwrap_err();
        assert_eq!(error.to_string(), "hfi1 has no parameter \"mtu\"; choose from: cu, max_mtu");
    }
}
