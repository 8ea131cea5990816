//! The kernel's reports of bugs, recognised among its console messages.

mod message;
mod scanner;
mod signatures;
mod taint;
#[cfg(test)]
mod tests;

pub use scanner::{AllowedWarning, Findings, KernelReport, Scanner};
pub use taint::Taint;
