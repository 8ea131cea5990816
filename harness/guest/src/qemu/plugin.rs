//! Giving QEMU the ring's plugin, and remembering whether a QEMU can use it.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::time::Duration;

use hfi1_ring::{PLUGIN, Ring, VARIABLE};
use rustix::fs::{MemfdFlags, memfd_create};
use serde::{Deserialize, Serialize};

use super::command_line::{CommandLine, with_path};
use super::program::Qemu;
use crate::cache::{Cache, Kind};
use crate::error::{Error, IoContext, Result};
use crate::files;

/// The ring's plugin, as one QEMU takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plugin {
    /// The version of QEMU's plugin API that it claims.
    api_version: u32,
}

impl Plugin {
    /// The plugin for QEMU 11.1.
    pub(super) const FIRST_GUESS: Self = Self { api_version: 7 };

    /// The plugin that QEMU would take, if its `message` refuses only the version (`plugin_load` in `plugins/loader.c`).
    pub(super) fn demanded_by(message: &str) -> Option<Self> {
        let demand = message.lines().find(|line| line.contains("this QEMU supports only"))?;
        Some(Self { api_version: demand.split_whitespace().next_back()?.parse().ok()? })
    }

    /// With an `uptime`, the guest goes on from there on the virtual clock.
    pub(super) fn add_to(self, line: &mut CommandLine, ring: &Ring, uptime: Option<Duration>) -> Result<()> {
        let action = "write the ring's plugin to memory";
        let mut library = File::from(memfd_create("hfi1-ring.so", MemfdFlags::CLOEXEC).trying_to(action)?);
        library.write_all(PLUGIN).trying_to(action)?;
        let library = line.inherit_as_path(library);
        let memory = line.inherit_copy(ring.memory.as_fd())?;
        let doorbell = line.inherit_copy(ring.doorbell.as_fd())?;
        let uptime = uptime.map(|uptime| format!(",{}", uptime.as_nanos())).unwrap_or_default();
        line.command.env(VARIABLE, format!("{memory},{doorbell},{}{uptime}", self.api_version));
        line.command.arg("-plugin").arg(with_path("file=", &library));
        Ok(())
    }

    /// The result of `check`, which runs once for each QEMU. Of its errors only [`Error::NoRing`] is remembered.
    pub(crate) fn checked(qemu: &Qemu, cache: &Cache, check: impl Fn() -> Result<Self>) -> Result<Self> {
        let name = Kind::RingCheck.marker_file();
        let inputs = [&qemu.identity()?, &crc32fast::hash(PLUGIN).to_string()];
        let entry = cache.entry(Kind::RingCheck, &inputs.map(String::as_str), |workspace| {
            let verdict = match check() {
                Err(Error::NoRing(reason)) => Err(reason),
                checked => Ok(checked?),
            };
            files::write(workspace.entry.join(name), serde_json::to_vec(&verdict).trying_to("write JSON")?)
        });
        let text = match entry {
            Err(Error::CacheUnwritable(..)) => return check(),
            entry => files::read_if_present(&entry?.join(name))?.unwrap_or_default(),
        };
        match serde_json::from_slice::<Result<Self, String>>(&text) {
            Ok(verdict) => verdict.map_err(Error::NoRing),
            Err(_damaged) => check(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_qemu_of_any_age_gets_the_version_that_it_asks_for() {
        let refusal =
            "qemu: Could not load plugin /proc/self/fd/9: plugin requires API version 7, but this QEMU";
        let demanded = |end: &str| Some(Plugin::demanded_by(&format!("{refusal} {end}"))?.api_version);
        assert_eq!(demanded("supports only a minimum version of 12"), Some(12));
        assert_eq!(demanded("supports only up to version 5\nanother line 3"), Some(5));
        assert_eq!(Plugin::demanded_by("qemu_plugin_install returned error code 1"), None);
    }
}
