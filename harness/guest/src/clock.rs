//! The time that counts against a run's limits. It stands still while gdb holds the guest.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A stopwatch that all guests of a run share.
#[derive(Clone)]
pub(crate) struct Clock(Arc<Mutex<State>>);

struct State {
    /// The time up to the latest pause.
    counted: Duration,
    running_since: Option<Instant>,
}

/// The time since a moment on a [`Clock`].
pub(crate) struct Timer {
    clock: Clock,
    start: Duration,
}

impl Clock {
    pub(crate) fn running() -> Self {
        Self(Arc::new(Mutex::new(State { counted: Duration::ZERO, running_since: Some(Instant::now()) })))
    }

    pub(crate) fn timer(&self) -> Timer {
        Timer { clock: self.clone(), start: self.now() }
    }

    pub(crate) fn pause(&self) {
        let mut state = self.state();
        let latest = state.running_since.take().map(|start| start.elapsed());
        state.counted += latest.unwrap_or_default();
    }

    pub(crate) fn resume(&self) {
        self.state().running_since.get_or_insert_with(Instant::now);
    }

    fn now(&self) -> Duration {
        let state = self.state();
        state.counted + state.running_since.map(|start| start.elapsed()).unwrap_or_default()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Timer {
    pub(crate) fn elapsed(&self) -> Duration {
        self.clock.now() - self.start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_time_passes_during_a_pause() {
        let clock = Clock::running();
        clock.pause();
        let timer = clock.timer();
        std::thread::sleep(Duration::from_millis(2));
        assert_eq!(timer.elapsed(), Duration::ZERO);
        clock.resume();
        std::thread::sleep(Duration::from_millis(2));
        assert_ne!(timer.elapsed(), Duration::ZERO);
    }
}
