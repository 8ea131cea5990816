//! The kernel's account of where it has put a module, from the debug messages of `move_module`.
//!
//! They come before any of the module's code runs, whichever program loads it, so a crash cannot lose them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

/// What dynamic debug's control file takes to turn the messages on. Each then names its thread, which keeps
/// simultaneous loads apart.
pub const LOG_LOADS_QUERY: &str = "func move_module +pt";

/// Before Linux 6.5 the heading lacks the module's name, and a section's line its size.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"^\[([0-9]+)\] (?:[Ff]inal section addresses(?: for ([^ ]+))?:|\t0x([0-9a-f]+)(?: 0x[0-9a-f]+)? ([^ ]+))$",
    )
    .expect("a valid expression")
});

/// A bound on the sections of one load. A module built with `-ffunction-sections` has thousands.
const MAX_SECTIONS: usize = 1 << 16;
/// A bound on the loads that may still be under way.
const MAX_OPEN_LOADS: usize = 64;

/// One load of a module.
#[derive(Debug, Default)]
pub(super) struct Load {
    pub(super) module: Option<String>,
    /// The address of each section, by name.
    pub(super) sections: BTreeMap<String, u64>,
}

/// The latest loads, oldest first, each with the thread that does it.
#[derive(Default)]
pub(super) struct OpenLoads(Vec<(String, Load)>);

impl OpenLoads {
    /// Takes a message of the kernel. Returns the oldest load, if a new one takes its place.
    pub(super) fn scan(&mut self, message: &str) -> Option<Load> {
        let line = LINE.captures(message)?;
        let thread = &line[1];
        let Some((address, section)) = line.get(3).zip(line.get(4)) else {
            let module = line.get(2).map(|name| name.as_str().to_owned());
            self.0.push((thread.to_owned(), Load { module, ..Load::default() }));
            return (self.0.len() > MAX_OPEN_LOADS).then(|| self.0.remove(0).1);
        };
        let (_, load) = self.0.iter_mut().rfind(|(loader, _)| loader == thread)?;
        if load.sections.len() < MAX_SECTIONS {
            load.sections
                .insert(section.as_str().to_owned(), u64::from_str_radix(address.as_str(), 16).ok()?);
        }
        None
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Load> {
        self.0.iter().map(|(_, load)| load)
    }
}
