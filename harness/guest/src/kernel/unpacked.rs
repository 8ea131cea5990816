//! From a kernel as its packages lay it out to an entry of the cache.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::entry::Kernel;
use crate::cache::Workspace;
use crate::debian::Tools;
use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::progress::Step;

pub(super) const INIT: &str = include_str!("../../scripts/initramfs.sh");
pub(super) const GUARD: &str = include_str!("../../scripts/initramfs-guard.sh");
pub(super) const ROOT_MOUNTING_MODULES: [&str; 5] =
    ["virtio_pci", "virtio_console", "virtio_blk", "erofs", "overlay"];

/// The folders of the modules that most runs load. An emulated CPU needs seconds to decompress them.
pub(super) const COMMON_MODULES: [&str; 10] = [
    "drivers/infiniband/core",
    "drivers/infiniband/hw/hfi1",
    "drivers/infiniband/sw",
    "drivers/infiniband/ulp/ipoib",
    "fs/9p",
    "fs/netfs",
    "fs/nfs",
    "fs/nfsd",
    "net/9p",
    "net/sunrpc",
];

/// Where kmod looks for modules.
const MODULES: &str = "lib/modules";

pub(super) struct Unpacked<'a> {
    tree: PathBuf,
    release: String,
    tools: &'a Tools,
}

impl<'a> Unpacked<'a> {
    pub(super) fn find(tree: PathBuf, tools: &'a Tools) -> Result<Self> {
        if !tree.join("lib").exists() {
            files::symlink("usr/lib", tree.join("lib"))?;
        }
        let release = fs::read_dir(tree.join(MODULES)).into_iter().flatten().flatten().next();
        let release = release.ok_or(Error::KernelPackage("modules"))?;
        Ok(Self { tree, release: release.file_name().to_string_lossy().into_owned(), tools })
    }

    pub(super) fn build(&self, workspace: &Workspace) -> Result<()> {
        let _step = Step::spinner(&format!("Indexing the modules of Linux {}", self.release));
        hfi1_kernel::check_release(&self.release)?;
        let kernel = Kernel(workspace.entry.clone());
        files::copy(self.part("vmlinuz")?, kernel.image())?;
        files::copy(self.part("config")?, kernel.config_file())?;
        kernel.config()?.check(&[])?;
        for folder in COMMON_MODULES {
            self.unxz_all(&self.tree.join(format!("{MODULES}/{}/kernel/{folder}", self.release)))?;
        }
        self.kmod("depmod", &["--basedir", ".", &self.release])?;
        files::copy(self.part("modules.dep")?, kernel.module_list_file())?;
        if kernel.module_list()?.find("hfi1").is_none() {
            return Err(Error::KernelPackage("hfi1.ko, plain or compressed with xz or zstd"));
        }
        for (option, file) in
            [("--parameters", kernel.parameter_list()), ("-Fvermagic", kernel.version_magic())]
        {
            let lines = self.kmod("modinfo", &["--basedir", ".", "-k", &self.release, option, "hfi1"])?;
            files::write(file, lines.join("\n"))?;
        }
        self.tools.make_image(&self.tree.join(MODULES), &kernel.modules())?;
        self.make_initramfs(&workspace.scratch.join("initramfs"), &kernel.initramfs())
    }

    /// Finds a file of the kernel in `/boot`, or beside the modules, where newer packages keep it.
    fn part(&self, name: &'static str) -> Result<PathBuf> {
        let places = [format!("boot/{name}-{}", self.release), format!("{MODULES}/{}/{name}", self.release)];
        let found = places.into_iter().map(|place| self.tree.join(place)).find(|file| file.is_file());
        found.ok_or(Error::KernelPackage(name))
    }

    fn kmod(&self, program: &str, arguments: &[&str]) -> Result<Vec<String>> {
        let mut command = self.tools.kmod(program);
        command.args(arguments).current_dir(&self.tree);
        self.tools.run(command)
    }

    /// Decompresses the modules in `folder`, which a kernel need not have.
    fn unxz_all(&self, folder: &Path) -> Result<()> {
        let mut unxz = Command::new(self.tools.busybox());
        unxz.args(["sh", "-ec", r#"[ -d "$0" ] || exit 0; cd "$0"; find . -name "*.xz" | xargs -r unxz"#])
            .arg(folder);
        self.tools.run(unxz).map(drop)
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
            let module = self.tree.join(module);
            let copy = staging.join(format!("modules/{order:02}.ko"));
            match module.extension().and_then(|extension| extension.to_str()) {
                Some("xz") => files::copy(module, copy.with_added_extension("xz"))?,
                Some("zst") => File::open(&module)
                    .and_then(|packed| zstd::stream::copy_decode(packed, File::create(copy)?))
                    .on_file("unpack", module)?,
                _ => files::copy(module, copy)?,
            }
        }
        self.unxz_all(staging)?;
        files::copy(self.tools.busybox(), staging.join("busybox"))?;
        let init = staging.join("init");
        files::write(staging.join("initramfs.sh"), INIT)?;
        files::write(&init, GUARD)?;
        files::set_mode(&init, 0o755)?;

        let mut pack = Command::new(self.tools.busybox());
        pack.args(["sh", "-ec", r#"find . | cpio -o -H newc -R 0:0 > "$0""#]);
        pack.arg(archive).current_dir(staging);
        self.tools.run(pack).map(drop)
    }
}
