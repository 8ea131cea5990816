//! How each kind of kernel report begins, in Linux 5.10 to 7.3.

use std::sync::LazyLock;

use regex::RegexSet;

use super::message::Message;
use super::taint::Taint;

/// What a line means for the report that it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// The mark before a WARN or a BUG. The headline follows.
    CutHere,
    /// The headline of a report that goes on.
    Headline,
    /// The line of `__die_header`. It belongs to the page fault or BUG before it, if there is one.
    Die,
    /// A whole report in one line.
    Line,
    /// A stack dump. Outside a report, it shows that the kernel complained in words that are not listed here.
    StackDump,
    /// The start of a stack dump that reports no bug.
    Harmless,
}

pub(super) struct Signature {
    pattern: &'static str,
    pub(super) role: Role,
    /// What the kernel may taint itself with along with this report.
    pub(super) taint: Taint,
    /// Whether the line also counts below `KERN_WARNING`.
    any_level: bool,
}

const fn signature(role: Role, pattern: &'static str) -> Signature {
    Signature { pattern, role, taint: Taint::empty(), any_level: false }
}

impl Signature {
    const fn tainting(self, taint: Taint) -> Self {
        Self { taint, ..self }
    }

    const fn at_any_level(self) -> Self {
        Self { any_level: true, ..self }
    }

    /// The first signature that `message` matches.
    pub(super) fn of(message: &Message) -> Option<&'static Self> {
        static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
            RegexSet::new(SIGNATURES.iter().map(|signature| signature.pattern)).expect("valid expressions")
        });
        let mut matching = PATTERNS.matches(message.text).into_iter().map(|index| &SIGNATURES[index]);
        matching.find(|signature| signature.any_level || message.is_warning())
    }
}

use Role::{CutHere, Die, Harmless, Headline, Line, StackDump};

static SIGNATURES: &[Signature] = &[
    // mm/oom_kill.c. It comes first, because the line begins with a name that a process chooses.
    signature(Harmless, r" invoked oom-killer: "),
    // lib/nmi_backtrace.c, as for sysrq-l.
    signature(Harmless, r"^NMI backtrace for cpu "),
    // lib/bug.c and kernel/panic.c. Linux 7.3 prints the mark as KERN_INFO.
    signature(CutHere, r"^-{12}\[ cut here \]-{12}").at_any_level(),
    signature(Headline, r"^[Kk]ernel BUG at ").tainting(Taint::DIE),
    signature(Headline, r"^Kernel panic"),
    // A WARN, and most reports of lockdep.
    signature(Headline, r"^WARNING:").tainting(Taint::WARN),
    // arch/x86/kernel/dumpstack.c. Before Linux 6.10 most traps, such as a divide error, have no "Oops: ".
    signature(Die, r"^[A-Za-z].*: [0-9a-f]{4} \[#[0-9]+\]|^Oops:|^general protection fault")
        .tainting(Taint::DIE),
    signature(Headline, r"^(traps: )?PANIC: ").tainting(Taint::DIE),
    // kernel/locking/lockdep.c. After each of these lockdep is off, and so reports nothing more.
    signature(Headline, r"^INFO: trying to register non-static key|^\[ BUG: Invalid wait context \]"),
    signature(Headline, r"^BUG: MAX_[A-Z_]+ too low!").at_any_level(),
    // Page faults, sanitizers, sleeping in atomic context, spinlocks, bad pages, workqueues and SLUB's checks.
    signature(Headline, r"^BUG[: ]").tainting(Taint::WARN.union(Taint::BAD_PAGE)),
    signature(Headline, r"^UBSAN:"),
    // kernel/watchdog.c.
    signature(Headline, r"^watchdog: BUG:").tainting(Taint::SOFTLOCKUP),
    signature(Headline, r"Watchdog detected hard LOCKUP"),
    // kernel/hung_task.c. Linux 7.3 may say "blocked in I/O wait".
    signature(Headline, r"^INFO: task .* blocked.* for more than [0-9]+ seconds"),
    // kernel/rcu/tree_stall.h, tree_exp.h and tasks.h, and kernel/smp.c.
    signature(Headline, r"^(rcu: )?INFO: [a-z_]+ (self-)?detected (expedited )?stall"),
    signature(Headline, r"csd: (Detected|Continued) non-responsive CSD lock"),
    // mm/slab.c, page_poison.c, dmapool.c, kmemleak.c and page_alloc.c.
    signature(Headline, r"^Slab corruption |^pagealloc: (memory corruption|single bit error)"),
    signature(Line, r": (dma_)?pool_[a-z_]+ .*(\(corrupted\)|\(bad (dma|vaddr)\)|already free|busy)$"),
    signature(Line, r"^kmemleak: [0-9]+ new suspected memory leaks").at_any_level(),
    signature(Headline, r": (page allocation failure|vmalloc error|vmalloc: allocation failure)[:,]"),
    // kernel/irq/spurious.c, kernel/softirq.c, and arch/x86/kernel/irq.c and nmi.c.
    signature(Headline, r"^irq [0-9]+: nobody cared|^irq event [0-9]+: bogus return value"),
    signature(Line, r"No irq handler for |^unexpected IRQ trap at vector |huh, entered softirq "),
    signature(Line, r"^Uhhuh\. NMI received for unknown reason|^NMI: (PCI system|IOCK) error"),
    // arch/x86/mm/extable.c and arch/x86/kernel/cpu/mce/core.c.
    signature(Headline, r"^unchecked MSR access error: "),
    signature(Headline, r"\[Hardware Error\]: CPU [0-9]+: Machine Check").tainting(Taint::MACHINE_CHECK),
    // drivers/iommu/intel/dmar.c and drivers/iommu/amd/iommu.c. The fault's line names the device, so the line
    // about the status register before it is not a report of its own.
    signature(
        Line,
        r"^DMAR: \[.*\] Request device |^DMAR: VT-d detected Invalidation |Event logged \[IO_PAGE_FAULT",
    ),
    // net/core/dev.c and lib/ref_tracker.c.
    signature(Headline, r"^unregister_netdevice: waiting for .* to become free"),
    signature(Headline, r"^(ref_tracker: )?(reference already released|leaked reference)"),
    signature(StackDump, r"^Call Trace:"),
];
