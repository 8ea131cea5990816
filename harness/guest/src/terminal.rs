//! The user's terminal, lent to a shell in the guest.

use std::io::{self, IsTerminal};

use rustix::termios::{self, OptionalActions, Termios};

use crate::error::{IoContext, Result};

/// The terminal on standard input.
pub(crate) struct Terminal {
    pub(crate) kind: String,
    pub(crate) rows: u16,
    pub(crate) columns: u16,
}

impl Terminal {
    pub(crate) fn on_stdin() -> Result<Option<Self>> {
        if !io::stdin().is_terminal() {
            return Ok(None);
        }
        let size = termios::tcgetwinsize(io::stdin()).trying_to("read the terminal's size")?;
        let kind = std::env::var("TERM").unwrap_or_else(|_| "vt100".to_owned());
        Ok(Some(Self { kind, rows: size.ws_row, columns: size.ws_col }))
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

pub(crate) struct RawMode {
    saved: Termios,
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // This fails only if the terminal has gone.
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.saved);
    }
}
