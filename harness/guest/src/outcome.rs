//! How a run ended.

/// The verdict on a guest that booted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The job ended with this code, and the kernel was healthy.
    Exited(u8),
    /// The kernel logged an oops, BUG, WARN or panic. This outranks whatever followed it.
    KernelFault {
        /// The first line of the first such report.
        headline: String,
        /// The lines after it.
        report: Vec<String>,
    },
    /// The job outlasted its time limit.
    TimedOut,
}

impl Outcome {
    /// The job's own code, 123 for a kernel fault, or 124 for a timeout.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Exited(code) => *code,
            Self::KernelFault { .. } => 123,
            Self::TimedOut => 124,
        }
    }
}
