//! The kernel's taint word, `/proc/sys/kernel/tainted`.

bitflags::bitflags! {
    /// The taints that only a bug sets, from `include/linux/panic.h`. The others, such as that of an unsigned
    /// module, are dropped.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Taint: u64 {
        const MACHINE_CHECK = 1 << 4;
        const BAD_PAGE = 1 << 5;
        const DIE = 1 << 7;
        const WARN = 1 << 9;
        const SOFTLOCKUP = 1 << 14;
    }
}
