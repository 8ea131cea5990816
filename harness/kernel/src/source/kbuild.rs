//! What Kbuild makes of a source file: part of the kernel's image, part of a module, or nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use path_clean::PathClean;

/// A makefile whose goal `hfi1-sim-listing` prints a [`Listing`]. Only `make` can read a Kbuild file.
pub const LISTING_MAKEFILE: &str = include_str!("listing.mk");

/// The goals of one folder's Kbuild file, under the kernel's configuration.
#[derive(Debug, Default)]
pub struct Listing(Vec<Goal>);

/// An object or a folder in `obj-y`, `lib-y` or `obj-m`.
#[derive(Debug)]
struct Goal {
    linkage: Linkage,
    name: String,
    /// The objects of a composite one.
    parts: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Linkage {
    BuiltIn,
    Modular,
}

/// What an object is linked into.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Product {
    Vmlinux,
    /// The path of a `.ko` file in the tree.
    Module(PathBuf),
}

impl Listing {
    /// Reads what [`LISTING_MAKEFILE`] has printed.
    pub fn parse(lines: &[String]) -> Self {
        let goal = |line: &String| {
            let mut words = line.split_whitespace().map(String::from);
            let linkage = match words.next()?.as_str() {
                "y" => Linkage::BuiltIn,
                "m" => Linkage::Modular,
                _ => return None,
            };
            Some(Goal { linkage, name: words.next()?, parts: words.collect() })
        };
        Self(lines.iter().filter_map(goal).collect())
    }

    /// The names of the modules that are linked in this folder.
    pub fn modules(&self) -> impl Iterator<Item = String> {
        let modular = self.0.iter().filter(|goal| goal.linkage == Linkage::Modular);
        modular.filter_map(|goal| Some(goal.name.strip_suffix(".o")?.replace('-', "_")))
    }
}

/// Follows the Kbuild files down from the top of the tree, and reads each at most once.
pub(super) struct Descent<F> {
    list: F,
    listings: BTreeMap<PathBuf, Listing>,
}

impl<E, F: FnMut(&Path) -> Result<Listing, E>> Descent<F> {
    /// `list` reads the Kbuild file of a folder.
    pub(super) fn new(list: F) -> Self {
        Self { list, listings: BTreeMap::new() }
    }

    /// What the object of the source `file` is linked into.
    pub(super) fn products_of(&mut self, file: &Path) -> Result<Vec<Product>, E> {
        let object = file.with_extension("o");
        self.products_on_way_to(file, |folder, goal| {
            let names = if goal.parts.is_empty() { std::slice::from_ref(&goal.name) } else { &goal.parts };
            names.iter().any(|name| folder.join(name).clean() == object)
        })
    }

    /// What the objects that a Kbuild `file` names are linked into.
    pub(super) fn products_named_in(&mut self, file: &Path) -> Result<Vec<Product>, E> {
        self.products_on_way_to(file, |folder, _| Some(folder) == file.parent())
    }

    /// The products of the objects that `is_wanted` picks, in the folders above `file` that Kbuild enters.
    fn products_on_way_to(
        &mut self,
        file: &Path,
        is_wanted: impl Fn(&Path, &Goal) -> bool,
    ) -> Result<Vec<Product>, E> {
        let mut products = Vec::new();
        let mut unvisited = vec![(PathBuf::new(), Linkage::BuiltIn)];
        while let Some((folder, reach)) = unvisited.pop() {
            if !self.listings.contains_key(&folder) {
                self.listings.insert(folder.clone(), (self.list)(&folder)?);
            }
            for goal in &self.listings[&folder].0 {
                let path = folder.join(&goal.name);
                if goal.name.ends_with('/') {
                    let reach = if reach == Linkage::BuiltIn { goal.linkage } else { Linkage::Modular };
                    if file.starts_with(&path) && path != folder {
                        unvisited.push((path.clean(), reach));
                    }
                } else if is_wanted(&folder, goal) {
                    match (goal.linkage, reach) {
                        (Linkage::Modular, _) => products.push(Product::Module(path.with_extension("ko"))),
                        (Linkage::BuiltIn, Linkage::BuiltIn) => products.push(Product::Vmlinux),
                        // Kbuild links obj-y to nothing in a folder that it has entered through obj-m.
                        (Linkage::BuiltIn, Linkage::Modular) => {}
                    }
                }
            }
        }
        Ok(products)
    }
}
