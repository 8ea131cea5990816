//! Running Kbuild on a workbench.
//!
//! All modules are built as external ones, so nothing of the kernel itself is compiled. For one of Debian's kernels,
//! the source tree is the whole patched source and the object tree is the package of headers. A changed header is
//! therefore found in its usual place, and Kbuild's own dependencies decide what to compile.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hfi1_kernel::{BuildTree, KernelName, LISTING_MAKEFILE, Listing, module_name};

use super::toolchain::{Toolchain, jobs_option};
use super::workbench::Workbench;
use crate::debian::Tools;
use crate::error::{IoContext, Result};
use crate::process::{self, Interrupt};
use crate::progress::Step;
use crate::{files, kernel};

/// The list of the exported symbols, with their checksums and their modules.
const SYMBOL_VERSIONS: &str = "Module.symvers";

pub(super) struct Kbuild {
    pub(super) workbench: Workbench,
    target: Target,
    /// The lists of the symbols that the modules built so far export.
    built_symbols: Vec<PathBuf>,
    interrupt: Interrupt,
}

/// The kernel that the modules are for.
enum Target {
    Debian {
        toolchain: Toolchain,
        headers: PathBuf,
    },
    /// A user's own build, with the host's compiler.
    Tree(Box<BuildTree>),
}

impl Kbuild {
    pub(super) fn for_debian(
        workbench: Workbench,
        toolchain: &Toolchain,
        release: &KernelName,
        interrupt: Interrupt,
    ) -> Result<Self> {
        // The path of this link suits Kbuild, which the cache's need not.
        let linked = Toolchain(workbench.folder.join("toolchain"));
        link(&toolchain.0, &linked.0)?;
        let headers = linked.headers(release);
        let target = Target::Debian { toolchain: linked, headers: headers.clone() };
        let kbuild = Self { workbench, target, built_symbols: Vec::new(), interrupt };
        files::create_folder(kbuild.objtree())?;
        for entry in fs::read_dir(&headers).on_file("read", &headers)?.flatten() {
            link(&entry.path(), &kbuild.objtree().join(entry.file_name()))?;
        }
        Ok(kbuild)
    }

    pub(super) fn for_tree(workbench: Workbench, tree: BuildTree, interrupt: Interrupt) -> Self {
        Self { workbench, target: Target::Tree(Box::new(tree)), built_symbols: Vec::new(), interrupt }
    }

    fn srctree(&self) -> PathBuf {
        match &self.target {
            Target::Debian { .. } => self.workbench.tree(),
            Target::Tree(tree) => tree.source_folder(),
        }
    }

    fn objtree(&self) -> PathBuf {
        match &self.target {
            Target::Debian { .. } => self.workbench.folder.join("objects"),
            Target::Tree(tree) => tree.folder.clone(),
        }
    }

    fn make(&self) -> Command {
        let mut make = match &self.target {
            Target::Debian { toolchain, .. } => toolchain.command("make"),
            Target::Tree(_) => Command::new("make"),
        };
        make.arg("--no-print-directory");
        make
    }

    /// What the Kbuild file builds that is in `folder`, relative to `top`.
    pub(super) fn list(&self, top: &Path, folder: &Path) -> Result<Listing> {
        let makefile = self.workbench.folder.join("listing.mk");
        files::write(&makefile, LISTING_MAKEFILE)?;
        let folder = Path::new(".").join(folder);
        let mut make = self.make();
        make.current_dir(top).args(["--no-builtin-rules", "hfi1-sim-listing", "-f"]).arg(makefile);
        make.args([assignment("srctree", &self.srctree()), assignment("objtree", &self.objtree())]);
        make.args([assignment("src", &folder), assignment("obj", &folder), assignment("M", top)]);
        // A makefile for an external module lists its objects only if it finds this set.
        make.arg("KERNELRELEASE=listing");
        Ok(Listing::parse(&process::run(make, &self.interrupt)?))
    }

    /// Builds these `.ko` files of the workbench's tree.
    pub(super) fn build_in_tree(&mut self, modules: &[&Path]) -> Result<()> {
        self.withdraw_exports(&modules.iter().map(|module| module_name(module)).collect())?;
        self.build(&self.workbench.tree(), "".as_ref(), modules)
    }

    /// Builds the modules in `folder`, which stands for `home` in a kernel tree, and returns their files.
    pub(super) fn build_folder(&mut self, folder: &Path, home: &Path) -> Result<Vec<PathBuf>> {
        self.build(folder, home, &["modules".as_ref()])?;
        let order = files::read_text(folder.join("modules.order"))?;
        Ok(order.lines().map(|line| folder.join(line).with_extension("ko")).collect())
    }

    /// Makes `copy` from `module`, as `make modules_install` would.
    pub(super) fn install(&self, module: &Path, copy: &Path, tools: &Tools) -> Result<()> {
        match &self.target {
            Target::Tree(tree) => kernel::install_module(tree, module, copy, tools),
            Target::Debian { toolchain, .. } => {
                let mut strip = toolchain.command("x86_64-linux-gnu-strip");
                strip.args(["--strip-debug", "-o"]).args([copy, module]);
                tools.run(strip).map(drop)
            }
        }
    }

    /// Forgets what the kernel's own `modules` export. Otherwise a symbol that a patch removes would still link.
    fn withdraw_exports(&self, modules: &BTreeSet<String>) -> Result<()> {
        let Target::Debian { headers, .. } = &self.target else { return Ok(()) };
        let exports = files::read_text(headers.join(SYMBOL_VERSIONS))?;
        let stays = |line: &&str| {
            line.split('\t').nth(2).is_none_or(|owner| !modules.contains(&module_name(owner.as_ref())))
        };
        files::replace(
            &self.objtree().join(SYMBOL_VERSIONS),
            exports.split_inclusive('\n').filter(stays).collect::<String>(),
        )
    }

    fn build(&mut self, folder: &Path, home: &Path, goals: &[&Path]) -> Result<()> {
        let mut make = self.make();
        make.arg(jobs_option()).arg("-C").arg(self.objtree());
        match &self.target {
            Target::Debian { .. } => {
                make.arg("-f")
                    .arg(self.srctree().join("Makefile"))
                    .arg(assignment("KBUILD_OUTPUT", &self.objtree()));
            }
            Target::Tree(tree) => {
                make.args(tree.config.is_set("CONFIG_CC_IS_CLANG").then_some("LLVM=1"));
            }
        }
        // Warnings of the kernel and debug information then have the paths of a kernel tree. The later option wins.
        let in_tree = Path::new(".").join(home);
        let map = |from: &Path, to: &Path| format!("-ffile-prefix-map={}={}", from.display(), to.display());
        make.arg(format!("KCFLAGS={} {}", map(folder, &in_tree), map(&folder.join(""), &home.join(""))));
        let symbols: Vec<_> = self.built_symbols.iter().map(|list| list.to_string_lossy()).collect();
        make.arg(format!("KBUILD_EXTRA_SYMBOLS={}", symbols.join(" ")));
        // BTF would take longer than a change to one file does.
        make.arg("CONFIG_DEBUG_INFO_BTF_MODULES=").arg(assignment("M", folder)).args(goals);

        let step = Step::spinner("Building the modules");
        let show_progress = |line: String| {
            if let Some(object) = line.strip_prefix("  CC [M]  ").filter(|object| !is_generated(object)) {
                let object = home.join(Path::new(object).strip_prefix(folder).unwrap_or(object.as_ref()));
                step.say(&format!("Compiling {}", object.with_extension("c").display()));
            }
        };
        let warnings = self
            .workbench
            .while_busy(|| process::run_reading(make, Stdio::null(), &self.interrupt, show_progress));
        // The compiler's messages name the files as the user knows them.
        let shorten = |text: String| {
            text.replace(&*folder.join("").to_string_lossy(), &home.join("").to_string_lossy())
        };
        let warnings = warnings.map_err(|error| error.with_details(shorten)).map(shorten)?;
        if !warnings.is_empty() {
            step.show(&warnings);
        }
        self.built_symbols.push(folder.join(SYMBOL_VERSIONS));
        Ok(())
    }
}

/// Whether Kbuild itself writes the source of this object.
fn is_generated(object: &str) -> bool {
    object.ends_with(".mod.o") || object.ends_with(".module-common.o")
}

fn assignment(variable: &str, path: &Path) -> OsString {
    [format!("{variable}=").as_ref(), path.as_os_str()].into_iter().collect()
}

fn link(target: &Path, link: &Path) -> Result<()> {
    files::remove(link)?;
    files::symlink(target, link)
}
