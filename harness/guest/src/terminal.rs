//! The user's terminal, lent to a shell in the guest.

use std::fmt;
use std::io::{self, IsTerminal};

use rustix::termios::{self, OptionalActions, Termios};

use crate::error::{IoContext, Result};

/// The terminal on standard input.
pub(crate) struct Terminal {
    /// The value of `TERM`.
    pub(crate) kind: String,
}

/// The size of a terminal, displayed as the arguments of `stty`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Window {
    pub(crate) rows: u16,
    pub(crate) columns: u16,
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rows {} columns {}", self.rows, self.columns)
    }
}

impl Terminal {
    pub(crate) fn on_stdin() -> Option<Self> {
        let kind = std::env::var("TERM").unwrap_or_else(|_| "vt100".to_owned());
        io::stdin().is_terminal().then_some(Self { kind })
    }

    /// The terminal's size, which is zero once it has gone.
    pub(crate) fn window(&self) -> Window {
        let size = termios::tcgetwinsize(io::stdin());
        size.map(|size| Window { rows: size.ws_row, columns: size.ws_col }).unwrap_or_default()
    }

    /// Passes every key on to the guest, Ctrl-C too, until the result is dropped.
    pub(crate) fn make_raw(&self) -> Result<RawMode> {
        let saved = termios::tcgetattr(io::stdin()).trying_to("read the terminal's settings")?;
        let mut raw = saved.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw).trying_to("set up the terminal")?;
        Ok(RawMode { saved })
    }
}

/// Restores the terminal's settings when dropped.
pub(crate) struct RawMode {
    saved: Termios,
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // This fails only if the terminal has gone.
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.saved);
    }
}
