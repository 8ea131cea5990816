//! Which files include which, read from their `#include` lines.
//!
//! Conditions are ignored, so a file may be taken to include more than it does, and never less.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use path_clean::PathClean;

/// Where the compiler looks for every file's headers.
const SEARCH_PATH: [&str; 4] = ["arch/x86/include", "include", "arch/x86/include/uapi", "include/uapi"];

/// The arguments with which `grep` prints all `#include` lines, at the top of a tree.
pub const INCLUDE_INDEX_ARGUMENTS: [&str; 7] = [
    "--recursive",
    "--text",
    "--only-matching",
    "--extended-regexp",
    r#"^[[:blank:]]*#[[:blank:]]*include[[:blank:]]*[<"][^>"]+"#,
    "--include=*.[chS]",
    "--exclude-dir=tools",
];

/// Each `#include` of a tree, under the last part of the name that it gives.
pub(super) struct IncludeGraph<'a>(HashMap<&'a str, Vec<Include<'a>>>);

struct Include<'a> {
    includer: &'a str,
    name: &'a str,
}

impl<'a> IncludeGraph<'a> {
    /// Reads what `grep` has printed.
    pub(super) fn parse(index: &'a str) -> Self {
        let mut includes = HashMap::<_, Vec<_>>::new();
        for (includer, directive) in index.lines().filter_map(|line| line.split_once(':')) {
            if let Some((_, name)) = directive.rsplit_once(['<', '"']) {
                let file_name = name.rsplit('/').next().unwrap_or(name);
                includes.entry(file_name).or_default().push(Include { includer, name });
            }
        }
        Self(includes)
    }

    /// All files that include `header`, directly or through others. `exists` tells whether the tree has a file.
    pub(super) fn includers(&self, header: &Path, exists: impl Fn(&Path) -> bool) -> BTreeSet<PathBuf> {
        let mut found = BTreeSet::new();
        let mut unvisited = vec![header.to_owned()];
        while let Some(header) = unvisited.pop() {
            let candidates = header.file_name().and_then(OsStr::to_str).and_then(|name| self.0.get(name));
            for include in candidates.into_iter().flatten() {
                let includer = Path::new(include.includer);
                if !found.contains(includer) && include.leads_to(&header, &exists) {
                    found.insert(includer.to_owned());
                    unvisited.push(includer.to_owned());
                }
            }
        }
        found
    }
}

impl Include<'_> {
    fn leads_to(&self, header: &Path, exists: impl Fn(&Path) -> bool) -> bool {
        let folder = Path::new(self.includer).parent().unwrap_or(Path::new(""));
        let mut places: Vec<_> = SEARCH_PATH.iter().map(|root| Path::new(root).join(self.name)).collect();
        places.push(folder.join(self.name).clean());
        // Where x86 has no header of its own, Kbuild generates one that includes the generic one.
        let generic = self.name.strip_prefix("asm/").map(|name| Path::new("asm-generic").join(name));
        places.extend(
            generic
                .iter()
                .flat_map(|name| ["include", "include/uapi"].map(|root| Path::new(root).join(name))),
        );
        if places.iter().any(|place| place == header) {
            return true;
        }
        // Any other header is found through a Makefile's -I, which stays within a subsystem.
        let is_in_subsystem = header.iter().take(2).eq(folder.iter().take(2));
        is_in_subsystem && header.ends_with(self.name) && !places.iter().any(|place| exists(place))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INDEX: &str = "\
drivers/ib/hfi1/pio.c:#include \"hfi.h
drivers/ib/hfi1/hfi.h:# include <rdma/vt.h
drivers/ib/hfi1/sub/far.c:#include \"hfi.h
drivers/ib/other/up.c:#include \"../hfi1/hfi.h
drivers/ib/twin/own.c:#include \"hfi.h
fs/stranger/a.c:#include \"hfi.h
include/rdma/vt.h:#include <asm/bug.h
";

    fn includers(header: &str) -> Vec<String> {
        let exists = |file: &Path| file == Path::new("drivers/ib/twin/hfi.h");
        let found = IncludeGraph::parse(INDEX).includers(header.as_ref(), exists);
        found.iter().map(|file| file.file_name().unwrap().display().to_string()).collect()
    }

    #[test]
    fn a_header_reaches_those_that_include_it_and_not_those_with_a_namesake() {
        assert_eq!(includers("drivers/ib/hfi1/hfi.h"), ["pio.c", "far.c", "up.c"]);
        assert_eq!(includers("include/rdma/vt.h"), ["hfi.h", "pio.c", "far.c", "up.c"]);
        assert_eq!(includers("include/asm-generic/bug.h").len(), 5);
        assert_eq!(includers("include/other/vt.h"), [""; 0]);
    }
}
