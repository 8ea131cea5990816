//! The stacks that a stuck kernel prints when the host asks for them.

use super::message::Message;

/// How SysRq announces each key that it handles.
const SYSRQ: &str = "sysrq: ";
/// What a kernel says first of an NMI that nothing in it has sent.
const UNKNOWN_NMI: &str = "Uhhuh. NMI received";
/// The outermost frame of a device's interrupt.
const INTERRUPT_ENTRY: &str = " asm_common_interrupt+";
const MAX_LINES: usize = 2000;

/// Lines of a dump that show registers, code bytes or the machine, and not where a task is.
const CLUTTER: [&str; 21] = [
    "Code: ",
    "RSP: ",
    "RAX: ",
    "RDX: ",
    "RBP: ",
    "R10: ",
    "R13: ",
    "FS: ",
    "CS: ",
    "CR2: ",
    "DR0: ",
    "DR3: ",
    "PKRU: ",
    "Hardware name: ",
    "Tainted: ",
    "Sending NMI ",
    "Call Trace:",
    " <",
    " ? ",
    "sysrq: HELP",
    "Kernel Offset: ",
];

/// Gathers the kernel's answer to SysRq keys or to an NMI. None of it is a report of a bug.
#[derive(Debug, Default)]
pub struct Stacks {
    /// The stacks, without registers and without the frames that the unwinder doubts.
    pub lines: Vec<String>,
    /// How many keys and NMIs the kernel has begun to answer.
    pub answers: usize,
}

impl Stacks {
    /// Returns whether `message` is part of the answer. What comes before that was logged unasked.
    pub(super) fn take(&mut self, message: &Message) -> bool {
        let text = message.text;
        self.answers += usize::from(text.starts_with(SYSRQ) || text.starts_with(UNKNOWN_NMI));
        let is_clutter = CLUTTER.iter().any(|start| text.starts_with(start));
        if self.answers > 0 && !is_clutter && self.lines.len() < MAX_LINES {
            self.lines.push(text.to_owned());
        }
        if text.starts_with(INTERRUPT_ENTRY) {
            self.drop_sysrq_frames();
        }
        self.answers > 0
    }

    /// The CPU that takes the key shows the console's interrupt on top of what it was doing.
    fn drop_sysrq_frames(&mut self) {
        let start =
            self.lines.iter().rposition(|line| !line.starts_with(' ')).map_or(0, |heading| heading + 1);
        if self.lines[start..].iter().any(|line| line.contains("__handle_sysrq")) {
            self.lines.truncate(start);
        }
    }
}
