//! Progress on standard error: bars on a terminal, a plain line for each step elsewhere or beside a log.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use tracing::level_filters::LevelFilter;

/// A piece of work in progress. Its bar is cleared when it is dropped.
pub(crate) struct Step(ProgressBar);

impl Step {
    pub(crate) fn spinner(message: &str) -> Self {
        Self::start(ProgressBar::new_spinner(), "{spinner} {msg} ({elapsed})", message)
    }

    pub(crate) fn bar(message: &str) -> Self {
        Self::start(ProgressBar::new(100), "{spinner} {msg:40} [{wide_bar}] {percent:>3} %", message)
    }

    fn start(bar: ProgressBar, template: &str, message: &str) -> Self {
        // A bar redraws its line, and so would garble the log's lines on the same terminal.
        if LevelFilter::current() != LevelFilter::OFF {
            bar.set_draw_target(ProgressDrawTarget::hidden());
        }
        let style = ProgressStyle::with_template(template).expect("the templates are constants");
        let step = Self(bar.with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear));
        step.say(message);
        step.0.enable_steady_tick(Duration::from_millis(100));
        step
    }

    pub(crate) fn say(&self, message: &str) {
        if self.0.is_hidden() {
            self.show(message);
        }
        self.0.set_message(message.to_owned());
    }

    /// Shows lines that stay, above the bar.
    pub(crate) fn show(&self, text: &str) {
        self.0.suspend(|| show(text));
    }

    pub(crate) fn set_percent(&self, percent: u64) {
        self.0.set_position(percent);
    }
}

/// Shows a line that stays, while no [`Step`] is in progress.
pub(crate) fn show(text: &str) {
    // Progress that nobody reads is no reason to stop.
    drop(writeln!(io::stderr(), "{text}"));
}
