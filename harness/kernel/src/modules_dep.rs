//! A kernel's list of its modules, `modules.dep`.

use std::path::{Path, PathBuf};

/// The text of `modules.dep`.
pub struct ModuleList(String);

/// A module that a kernel has.
#[derive(Debug, PartialEq, Eq)]
pub struct ListedModule {
    /// The module's `.ko` file in the tree that it was built in.
    pub file: PathBuf,
    /// The names of all modules that it needs.
    pub dependencies: Vec<String>,
}

impl ListedModule {
    /// The folder of the tree that has the module's source.
    pub fn home(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }
}

/// The name of the module in `file`, which may be compressed.
pub fn module_name(file: &Path) -> String {
    let file_name = file.file_name().unwrap_or_default().to_string_lossy();
    file_name.split(".ko").next().unwrap_or_default().replace('-', "_")
}

impl ModuleList {
    /// Takes the contents of the file.
    pub fn new(text: String) -> Self {
        Self(text)
    }

    /// The module of this name.
    pub fn find(&self, name: &str) -> Option<ListedModule> {
        let mut entries = self.0.lines().filter_map(|line| line.split_once(':'));
        let (installed, dependencies) = entries.find(|(file, _)| module_name(file.as_ref()) == name)?;
        let stem = installed.strip_prefix("kernel/").unwrap_or(installed).split(".ko").next()?;
        Some(ListedModule {
            file: format!("{stem}.ko").into(),
            dependencies: dependencies.split_whitespace().map(|file| module_name(file.as_ref())).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_found_by_its_name_however_its_file_is_spelt() {
        let list = ModuleList::new(
            "kernel/a/nvme-rdma.ko.xz: kernel/b/ib_core.ko kernel/c/nvme-core.ko.zst\n".into(),
        );
        let module = list.find("nvme_rdma").unwrap();
        assert_eq!(module.file, Path::new("a/nvme-rdma.ko"));
        assert_eq!(module.dependencies, ["ib_core", "nvme_core"]);
        assert_eq!(list.find("ib_core"), None);
    }
}
