//! A line of the console, in the form `<PRIORITY>[TIME][CALLER] TEXT` of `console_msg_format=syslog`.

use std::sync::LazyLock;

use regex::Regex;

const KERN_WARNING: u32 = 4;
/// A process that writes to `/dev/kmsg` cannot claim the kernel's facility, so its priority is above `KERN_DEBUG`.
const KERN_DEBUG: u32 = 7;

/// A message's prefix, which may follow what a process wrote to the console without a line end. The time is missing if
/// the job has turned `printk.time` off, and only `CONFIG_PRINTK_CALLER` adds the caller.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"<([0-9]{1,4})>\[ *([0-9]+\.[0-9]+)\](?:\[ *[TC][0-9]+\])? ?|^<([0-9]{1,4})>(?:\[ *[TC][0-9]+\] )?",
    )
    .expect("a valid expression")
});

pub(crate) struct Message<'a> {
    priority: u32,
    /// Seconds since the boot.
    pub(super) time: Option<f64>,
    pub(crate) text: &'a str,
}

impl<'a> Message<'a> {
    pub(crate) fn parse(line: &'a str) -> Option<Self> {
        let prefix = PREFIX.captures(line)?;
        Some(Self {
            priority: prefix.get(1).or(prefix.get(3))?.as_str().parse().ok()?,
            time: prefix.get(2).and_then(|time| time.as_str().parse().ok()),
            text: line[prefix.get(0)?.end()..].trim_end(),
        })
    }

    pub(crate) fn is_from_kernel(&self) -> bool {
        self.priority <= KERN_DEBUG
    }

    /// Whether the kernel logged the message as a warning or worse.
    pub(super) fn is_warning(&self) -> bool {
        self.priority <= KERN_WARNING
    }
}
