//! The kernel's taint word, `/proc/sys/kernel/tainted`.

bitflags::bitflags! {
    /// The taints that only a bug sets, from `include/linux/panic.h`. The others, such as that of an unsigned
    /// module, are dropped.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Taint: u64 {
        /// A machine check exception.
        const MACHINE_CHECK = 1 << 4;
        /// A page in a bad state.
        const BAD_PAGE = 1 << 5;
        /// An oops or a BUG.
        const DIE = 1 << 7;
        /// A WARN.
        const WARN = 1 << 9;
        /// A soft lockup.
        const SOFTLOCKUP = 1 << 14;
    }
}
