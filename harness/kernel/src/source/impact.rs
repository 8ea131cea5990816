//! Which modules a set of changed files affects.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::includes::IncludeGraph;
use super::kbuild::{Descent, Listing, Product};
use crate::error::Error;

/// Folders from which nothing goes into an x86 kernel or its modules.
const UNRELATED_FOLDERS: [&str; 3] = ["Documentation", "LICENSES", "tools"];

/// What must be built for a patch. Paths are relative to the top of the tree.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Impact {
    /// The `.ko` files of the modules whose own files have changed.
    pub touched: BTreeSet<PathBuf>,
    /// The `.ko` files of the other modules that include a changed file.
    pub dependent: BTreeSet<PathBuf>,
    /// The changed code that this kernel's configuration does not compile.
    pub uncompiled: Vec<PathBuf>,
}

/// What a file is to the build.
enum Role {
    Code,
    KbuildFile,
    Kconfig,
    /// A script or a makefile that the whole kernel is built with.
    BuildSystem,
    Unrelated,
}

impl Role {
    fn of(file: &Path) -> Self {
        let name = file.file_name().and_then(OsStr::to_str).unwrap_or_default();
        let is_other_architecture = file.starts_with("arch") && !file.starts_with("arch/x86");
        let is_makefile = name.starts_with("Makefile") || name == "Kbuild";
        if is_other_architecture || UNRELATED_FOLDERS.iter().any(|folder| file.starts_with(folder)) {
            Self::Unrelated
        } else if name.starts_with("Kconfig") {
            Self::Kconfig
        } else if file.starts_with("scripts") || is_makefile && file.iter().count() == 1 {
            Self::BuildSystem
        } else if is_makefile {
            Self::KbuildFile
        } else if is_code(file) {
            Self::Code
        } else if file.iter().count() == 1 || matches!(extension(file), "" | "rst" | "txt" | "md") {
            Self::Unrelated
        } else {
            // A table, a linker script or the like, from which code may be generated.
            Self::BuildSystem
        }
    }
}

fn extension(file: &Path) -> &str {
    file.extension().and_then(OsStr::to_str).unwrap_or_default()
}

pub(super) fn is_code(file: &Path) -> bool {
    matches!(extension(file), "c" | "h" | "S")
}

impl Impact {
    /// Refuses changes that modules alone cannot test.
    ///
    /// `list` reads the Kbuild file of a folder of the patched tree, and `exists` looks for a file there.
    /// `include_index` is what `grep` prints with [`INCLUDE_INDEX_ARGUMENTS`](crate::INCLUDE_INDEX_ARGUMENTS).
    pub fn of<'a, E: From<Error>>(
        changed: impl IntoIterator<Item = &'a Path>,
        list: impl FnMut(&Path) -> Result<Listing, E>,
        include_index: &str,
        exists: impl Fn(&Path) -> bool,
    ) -> Result<Self, E> {
        let mut impact = Self::default();
        let mut descent = Descent::new(list);
        let includes = LazyCell::new(|| IncludeGraph::parse(include_index));
        for file in changed {
            let built_in = |includer: Option<&Path>| Error::BuiltInCode {
                file: file.to_owned(),
                includer: includer.map(Path::to_owned),
            };
            let role = Role::of(file);
            let products = match role {
                Role::Unrelated => continue,
                Role::Kconfig => return Err(Error::ChangesKconfig(file.to_owned()).into()),
                Role::BuildSystem => return Err(built_in(None).into()),
                Role::KbuildFile => descent.products_named_in(file)?,
                Role::Code if extension(file) == "h" => Vec::new(),
                Role::Code => descent.products_of(file)?,
            };
            let own = modules_among(products).ok_or_else(|| built_in(None))?;
            let mut is_compiled = !own.is_empty();
            impact.touched.extend(own);

            let is_included_only = matches!(role, Role::Code) && !is_compiled;
            let includers =
                if is_included_only { includes.includers(file, &exists) } else { BTreeSet::new() };
            for includer in likely_built_in_first(includers) {
                let products = descent.products_of(&includer)?;
                for module in modules_among(products).ok_or_else(|| built_in(Some(&includer)))? {
                    is_compiled = true;
                    let is_own = module.parent() == file.parent();
                    if is_own {
                        impact.touched.insert(module)
                    } else {
                        impact.dependent.insert(module)
                    };
                }
            }
            match is_compiled {
                true => {}
                // The boot code and the vDSO have makefiles of their own, which the descent does not enter.
                false if file.starts_with("arch/x86") => return Err(built_in(None).into()),
                false => impact.uncompiled.push(file.to_owned()),
            }
        }
        impact.dependent = &impact.dependent - &impact.touched;
        if impact.touched.is_empty() && impact.dependent.is_empty() {
            return Err(Error::NothingToBuild.into());
        }
        Ok(impact)
    }
}

/// Returns `None` if one of the `products` is the kernel itself.
fn modules_among(products: Vec<Product>) -> Option<Vec<PathBuf>> {
    let module = |product| match product {
        Product::Vmlinux => None,
        Product::Module(file) => Some(file),
    };
    products.into_iter().map(module).collect()
}

/// The files among `includers` that are compiled. The first built-in one ends the search, and drivers are the least
/// likely to be that.
fn likely_built_in_first(includers: BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let is_compiled = |file: &PathBuf| matches!(Role::of(file), Role::Code) && extension(file) != "h";
    let mut files: Vec<_> = includers.into_iter().filter(is_compiled).collect();
    files.sort_by_key(|file| file.starts_with("drivers"));
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    const INDEX: &str = "\
drivers/hfi1/pio.c:#include \"hfi.h
drivers/hfi1/hfi.h:#include <rdma/vt.h
drivers/vt/qp.c:#include <rdma/vt.h
drivers/vt/qp.c:#include \"table.c
drivers/vt/qp.c:#include <linux/sched.h
kernel/fork.c:#include <linux/sched.h
";

    fn list(folder: &Path) -> Result<Listing, Error> {
        let text = match folder.to_str().unwrap() {
            "" => "y kernel/\ny drivers/",
            "kernel" => "y fork.o",
            "drivers" => "m hfi1/\nm vt/\nm dummy.o\ny core.o bus.o",
            "drivers/hfi1" => "m hfi1.o pio.o sub/deep.o\ny orphan.o",
            "drivers/vt" => "m rdmavt.o qp.o",
            other => panic!("Kbuild does not enter {other}"),
        };
        Ok(Listing::parse(&text.lines().map(String::from).collect::<Vec<_>>()))
    }

    /// The touched modules, the dependent ones and the uncompiled files, or else the error.
    fn impact(changed: &str) -> String {
        let stems = |files: Vec<PathBuf>| {
            files
                .iter()
                .map(|file| file.file_stem().unwrap().display().to_string())
                .collect::<Vec<_>>()
                .join(",")
        };
        match Impact::of(changed.split(' ').map(Path::new), list, INDEX, |_| false) {
            Ok(Impact { touched, dependent, uncompiled }) => {
                [Vec::from_iter(touched), Vec::from_iter(dependent), uncompiled].map(stems).join("|")
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_change_affects_its_modules_and_those_that_include_it() {
        for (changed, expected) in [
            ("drivers/hfi1/pio.c MAINTAINERS Documentation/a.c arch/arm/a.c", "hfi1||"),
            ("drivers/hfi1/sub/deep.c drivers/dummy.c", "dummy,hfi1||"),
            ("drivers/hfi1/hfi.h", "hfi1||"),
            ("drivers/vt/table.c", "rdmavt||"),
            ("drivers/vt/Makefile", "rdmavt||"),
            ("include/rdma/vt.h", "|hfi1,rdmavt|"),
            ("include/rdma/vt.h drivers/vt/qp.c", "rdmavt|hfi1|"),
            ("drivers/vt/qp.c drivers/hfi1/orphan.c drivers/off/unset.c", "rdmavt||orphan,unset"),
        ] {
            assert_eq!(impact(changed), expected, "{changed}");
        }
    }

    #[test]
    fn what_modules_cannot_test_is_refused() {
        for (changed, cause) in [
            ("drivers/vt/qp.c kernel/fork.c", "kernel/fork.c, which is built into"),
            ("drivers/bus.c", "built into"),
            ("drivers/Makefile", "built into"),
            ("include/linux/sched.h", "through kernel/fork.c"),
            ("arch/x86/boot/main.c", "built into"),
            ("scripts/Makefile.lib", "built into"),
            ("drivers/vt/Kconfig", "configuration is fixed"),
            ("drivers/off/unset.c", "nothing that this kernel compiles"),
        ] {
            assert!(impact(changed).contains(cause), "{changed}: {}", impact(changed));
        }
    }
}
