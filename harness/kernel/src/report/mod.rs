//! The kernel's reports of bugs, recognised among its console messages.

mod message;
mod scanner;
mod signatures;
mod stacks;
mod taint;
#[cfg(test)]
mod tests;

pub(crate) use message::Message;
pub use scanner::{AllowedWarning, Findings, KernelReport, Scanner};
pub use stacks::Stacks;
pub use taint::Taint;
