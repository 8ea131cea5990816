//! The limits on a script, and the watchdog that enforces them.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// The limits on one script.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Wall time.
    pub time: Duration,
    /// Bytes by which the process may grow, the model's included.
    pub memory: usize,
    /// Levels of calls, and of nested expressions and blocks.
    pub depth: usize,
}

impl Limits {
    pub(crate) fn time_exceeded(self) -> String {
        format!("stopped at the limit of {} s; end its loops, or raise --time-limit", self.time.as_secs())
    }

    pub(crate) fn memory_exceeded(self) -> String {
        format!("stopped at the limit of {} MiB; keep less, or raise --memory-limit", self.memory >> 20)
    }

    pub(crate) fn depth_exceeded(self) -> String {
        format!("nested beyond the limit of {} levels; nest less, or raise --depth-limit", self.depth)
    }

    /// The interpreter recurses for calls and expressions, and to copy or drop nested arrays. Only the pages that
    /// are used cost memory.
    pub(crate) fn stack_bytes(self) -> usize {
        (1 << 30) + self.depth * (32 << 10)
    }
}

/// Once set, the reason for which the script must stop.
pub(crate) type Stop = Arc<OnceLock<String>>;

/// Measures a script from another thread.
pub(crate) struct Watchdog {
    limits: Limits,
    started: Instant,
    memory_at_start: usize,
    pub(crate) stop: Stop,
}

fn resident_bytes() -> usize {
    memory_stats::memory_stats().map_or(0, |usage| usage.physical_mem)
}

impl Watchdog {
    pub(crate) const INTERVAL: Duration = Duration::from_millis(10);
    const GRACE: Duration = Duration::from_secs(5);

    pub(crate) fn start(limits: Limits) -> Self {
        Self { limits, started: Instant::now(), memory_at_start: resident_bytes(), stop: Stop::default() }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Asks a script beyond a limit to stop. Gives the reason if it is so far beyond that it cannot be waited for.
    pub(crate) fn inspect(&self) -> Option<&String> {
        let time = self.elapsed();
        let memory = resident_bytes().saturating_sub(self.memory_at_start);
        if time > self.limits.time {
            self.stop.get_or_init(|| self.limits.time_exceeded());
        } else if memory > self.limits.memory {
            self.stop.get_or_init(|| self.limits.memory_exceeded());
        }
        let far_beyond = time.saturating_sub(Self::GRACE) > self.limits.time
            || memory.saturating_sub(256 << 20) / 3 > self.limits.memory;
        self.stop.get().filter(|_| far_beyond)
    }
}
