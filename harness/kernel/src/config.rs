//! The options that a kernel must have been built with.

use crate::error::{Error, Result};

/// The options that a guest needs, as a fragment for Kconfig. The words in brackets say what needs the options below
/// them.
pub const NEEDED_CONFIG: &str = include_str!("needed.config");
/// The options to add to [`NEEDED_CONFIG`] for the kernel's own checkers and for debug information.
pub const DEBUG_CONFIG: &str = include_str!("debug.config");

/// A built-in hfi1 would look for its firmware before there is a root.
const MUST_BE_MODULE: &str = "CONFIG_INFINIBAND_HFI1";

/// The first process is a script, so nothing could load the support for scripts.
const MUST_BE_BUILT_IN: &str = "CONFIG_BINFMT_SCRIPT";
const OWN_COMMAND_LINE: &str = "CONFIG_CMDLINE_OVERRIDE";

/// The oldest series that a guest has been booted with.
const OLDEST_SERIES: [u32; 2] = [5, 10];

/// Something that needs more of a kernel than a boot does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelUse {
    /// Several guests.
    Nodes,
    /// The steps of `hfi1-sim smoke`.
    Smoke,
    /// Folders of the host.
    Share,
    /// A translating IOMMU.
    Iommu,
    /// Collecting events.
    Ftrace,
    /// Finding out which lines ran.
    Coverage,
    /// Attaching gdb.
    Gdb,
}

impl KernelUse {
    fn section(self) -> &'static str {
        match self {
            Self::Nodes => "--nodes",
            Self::Smoke => "smoke",
            Self::Share => "--share",
            Self::Iommu => "--iommu",
            Self::Ftrace => "--ftrace",
            Self::Coverage => "--coverage",
            Self::Gdb => "--gdb",
        }
    }
}

/// Refuses a kernel that is too old for a guest. `release` is as `uname -r` prints it.
pub fn check_release(release: &str) -> Result<()> {
    let numbers = release.split(|c: char| !c.is_ascii_digit()).map_while(|number| number.parse::<u32>().ok());
    if numbers.lt(OLDEST_SERIES) {
        let [major, minor] = OLDEST_SERIES;
        return Err(Error::KernelTooOld { release: release.to_owned(), oldest: format!("{major}.{minor}") });
    }
    Ok(())
}

/// The text of a kernel's `.config`.
pub struct Config(String);

impl Config {
    /// Takes the contents of the file.
    pub fn new(text: String) -> Self {
        Self(text)
    }

    pub(crate) fn value(&self, option: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(option)?.strip_prefix('='))
    }

    /// Whether `option` is `y`.
    pub fn is_set(&self, option: &str) -> bool {
        self.value(option) == Some("y")
    }

    /// Whether `option` is `y` or `m`.
    pub fn is_enabled(&self, option: &str) -> bool {
        matches!(self.value(option), Some("y" | "m"))
    }

    /// Refuses a kernel that cannot boot a guest or serve `uses`. The error names every option that it lacks.
    pub fn check(&self, uses: &[KernelUse]) -> Result<()> {
        if self.is_set(OWN_COMMAND_LINE) {
            let harm = "so it would ignore the arguments that make its reports reach the host";
            return Err(Error::HarmfulOption { option: OWN_COMMAND_LINE, harm });
        }
        let is_missing = |wanted: &&str| match wanted.split_once('=') {
            Some((MUST_BE_MODULE, _)) => self.value(MUST_BE_MODULE) != Some("m"),
            Some((MUST_BE_BUILT_IN, _)) => !self.is_set(MUST_BE_BUILT_IN),
            Some((option, _)) => !self.is_enabled(option),
            None => false,
        };
        let mut lacks = Vec::new();
        for (names, options) in
            NEEDED_CONFIG.split("\n# [").skip(1).filter_map(|section| section.split_once(']'))
        {
            let missing: Vec<_> = options.lines().filter(is_missing).collect();
            let applies = |&name: &&str| name == "boot" || uses.iter().any(|used| used.section() == name);
            if let Some(name) = names.split(' ').find(applies).filter(|_| !missing.is_empty()) {
                lacks.push(format!("{} (for {name})", missing.join(" ")));
            }
        }
        if lacks.is_empty() { Ok(()) } else { Err(Error::KernelOptions(lacks.join(", "))) }
    }
}

#[cfg(test)]
mod tests {
    use super::KernelUse::*;
    use super::*;

    fn complaint(from: &str, to: &str, uses: &[KernelUse]) -> Option<String> {
        assert!(NEEDED_CONFIG.contains(from));
        match Config::new(NEEDED_CONFIG.replace(from, to)).check(uses) {
            Err(Error::KernelOptions(lacks)) => Some(lacks),
            other => other.map(|()| None).unwrap(),
        }
    }

    #[test]
    fn only_hfi1_must_be_a_module() {
        assert_eq!(complaint("VIRTIO_BLK=y", "VIRTIO_BLK=m", &[]), None);
        assert_eq!(complaint("=m", "=y", &[]).unwrap(), "CONFIG_INFINIBAND_HFI1=m (for boot)");
    }

    #[test]
    fn scripts_must_run_before_any_module_is_loaded() {
        assert_eq!(complaint("SCRIPT=y", "SCRIPT=m", &[]).unwrap(), "CONFIG_BINFMT_SCRIPT=y (for boot)");
    }

    #[test]
    fn releases_compare_as_numbers() {
        let accepts = |release| check_release(release).is_ok();
        assert_eq!(["5.10.0-32-amd64", "5.15.0+", "6.1.0-rc1", "10.0.0"].map(accepts), [true; 4]);
        assert_eq!(["5.9.16", "5.4.0-216-generic", "4.18.0-553.el8_10.x86_64"].map(accepts), [false; 3]);
    }

    #[test]
    fn an_option_is_missed_only_by_what_needs_it() {
        for (used, option) in [
            (Nodes, "CONFIG_INFINIBAND_IPOIB=m"),
            (Smoke, "CONFIG_NFSD=m"),
            (Share, "CONFIG_NET_9P=m"),
            (Iommu, "CONFIG_IRQ_REMAP=y"),
            (Ftrace, "CONFIG_EVENT_TRACING=y"),
            (Coverage, "CONFIG_DYNAMIC_DEBUG=y"),
            (Gdb, "CONFIG_KALLSYMS=y"),
        ] {
            assert_eq!(complaint(option, "", &[]), None);
            assert_eq!(complaint(option, "", &[used]), Some(format!("{option} (for {})", used.section())));
        }
    }

    #[test]
    fn line_ends_do_not_matter() {
        assert_eq!(complaint("\n", "\r\n", &[Smoke]), None);
    }
}
