//! From the paths that the compiler saw to those in a kernel tree.

use std::path::{Path, PathBuf};

use gimli::{FileEntry, LineProgramHeader, UnitRef};
use path_clean::PathClean;

use super::elf::Reader;

/// Where the kernel's headers are, in a tree and in a package of headers alike.
const HEADER_FOLDERS: [&str; 2] = ["/arch/x86/include/", "/include/"];

/// The path of a line table's `file` as the compiler saw it.
pub(crate) fn compiled_path<'a>(
    unit: UnitRef<Reader<'a>>,
    header: &LineProgramHeader<Reader<'a>>,
    file: &FileEntry<Reader<'a>>,
) -> gimli::Result<PathBuf> {
    let mut path = working_folder(unit);
    // Folder 0 is the working folder again.
    if let Some(folder) = file.directory(header).filter(|_| file.directory_index() != 0) {
        path.push(&*unit.attr_string(folder)?.to_string_lossy());
    }
    Ok(path.join(&*unit.attr_string(file.path_name())?.to_string_lossy()).clean())
}

fn working_folder(unit: UnitRef<Reader>) -> PathBuf {
    unit.comp_dir.map(|folder| folder.to_string_lossy().into_owned()).unwrap_or_default().into()
}

/// Says which folder of a kernel tree one of the compiler's folders stands for.
#[derive(Debug, Default)]
pub(crate) struct TreePaths {
    compiled: PathBuf,
    in_tree: PathBuf,
}

impl TreePaths {
    /// For the code whose source is in the folder `home` of a tree.
    pub(crate) fn of(dwarf: &gimli::Dwarf<Reader>, home: &Path) -> gimli::Result<Self> {
        let mut sources = Vec::new();
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            let name = unit.name.map(|name| name.to_string_lossy()).unwrap_or_default();
            let source = working_folder(unit.unit_ref(dwarf)).join(&*name).clean();
            if let Some(paths) = Self::of_whole_tree(&source, home) {
                return Ok(paths);
            }
            // Kbuild adds these two files to every module.
            if !name.ends_with(".mod.c") && !name.ends_with("module-common.c") {
                sources.push(source);
            }
        }
        Ok(Self::of_lone_folder(&sources, home))
    }

    /// If `source` was compiled in a tree, the folder above its `home` is the top of that.
    fn of_whole_tree(source: &Path, home: &Path) -> Option<Self> {
        let folder = source.ancestors().skip(1).find(|folder| folder.ends_with(home))?;
        let top = folder.ancestors().nth(home.iter().count())?;
        Some(Self { compiled: top.to_owned(), in_tree: PathBuf::new() })
    }

    /// A module that was built outside a tree has its `sources` in a folder that stands for `home`.
    fn of_lone_folder(sources: &[PathBuf], home: &Path) -> Self {
        let has_all = |folder: &&Path| sources.iter().all(|source| source.starts_with(folder));
        let folder = sources.first().and_then(|source| source.ancestors().skip(1).find(has_all));
        folder.map_or_else(Self::default, |folder| Self {
            compiled: folder.to_owned(),
            in_tree: home.to_owned(),
        })
    }

    /// The path in a kernel tree, or the compiler's if the file is not of the kernel.
    pub(crate) fn in_tree(&self, compiled: &Path) -> PathBuf {
        let compiled = compiled.clean();
        if let Some(rest) = compiled.strip_prefix(&self.compiled).ok().filter(|rest| rest.is_relative()) {
            return self.in_tree.join(rest);
        }
        let text = compiled.to_string_lossy();
        let header = HEADER_FOLDERS.iter().find_map(|folder| text.find(folder));
        header.map_or_else(|| compiled.clone(), |start| text[start + 1..].into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOME: &str = "drivers/hw/hfi1";

    #[test]
    fn a_file_has_its_path_in_the_tree_wherever_that_was() {
        for top in ["/home/é/drivers/linux/", "debian/build/", ""] {
            let source = format!("{top}{HOME}/pio.c");
            let paths = TreePaths::of_whole_tree(source.as_ref(), HOME.as_ref()).unwrap();
            assert_eq!(paths.in_tree(source.as_ref()), Path::new("drivers/hw/hfi1/pio.c"));
            assert_eq!(paths.in_tree(format!("{top}./include/a.h").as_ref()), Path::new("include/a.h"));
            assert_eq!(
                paths.in_tree("/usr/src/h/arch/x86/include/a.h".as_ref()),
                Path::new("arch/x86/include/a.h")
            );
        }
    }

    #[test]
    fn a_copy_of_a_modules_folder_stands_for_the_folder() {
        let paths =
            TreePaths::of_lone_folder(&["/tmp/my/sub/a.c".into(), "/tmp/my/b.c".into()], HOME.as_ref());
        assert_eq!(paths.in_tree("/tmp/my/sub/a.c".as_ref()), Path::new("drivers/hw/hfi1/sub/a.c"));
        assert_eq!(paths.in_tree("/usr/src/h/include/linux/a.h".as_ref()), Path::new("include/linux/a.h"));
    }
}
