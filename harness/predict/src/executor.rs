//! Runs the hosts' programs beside the simulation. Each is a future that waits in model time.

use std::cell::{Cell, RefCell, RefMut};
use std::future;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use hfi1_model::lab::{Backend, Lab};
use hfi1_model::{Span, Time};

use crate::stopwatch::Stopwatch;
use crate::{Error, Phase};

pub(crate) type Program<'a> = Pin<&'a mut dyn Future<Output = Result<(), Error>>>;

/// A single-threaded executor in model time, with the driver that its programs share.
pub(crate) struct Executor {
    lab: RefCell<Lab>,
    pub(crate) stopwatch: RefCell<Stopwatch>,
    /// The earliest end of the work that a program is doing.
    next_wakeup: Cell<Option<Time>>,
}

impl Executor {
    pub(crate) fn new(lab: Lab) -> Self {
        let stopwatch = Stopwatch::new(lab.now()).into();
        Self { lab: lab.into(), stopwatch, next_wakeup: Cell::default() }
    }

    /// The driver. No program may hold it while it waits.
    pub(crate) fn lab(&self) -> RefMut<'_, Lab> {
        self.lab.borrow_mut()
    }

    pub(crate) fn now(&self) -> Time {
        self.lab().now()
    }

    /// Tells the stopwatch of a step in a message's journey.
    pub(crate) fn advance(&self, current: Phase, next: Phase) {
        self.stopwatch.borrow_mut().advance(self.now(), current, next);
    }

    /// Lets `span` pass.
    pub(crate) async fn sleep(&self, span: Span) {
        let end = self.now() + span;
        self.until(|lab| {
            if lab.now() >= end {
                return Some(());
            }
            self.next_wakeup.set(Some(self.next_wakeup.get().map_or(end, |other| other.min(end))));
            None
        })
        .await
    }

    /// Spins until `probe` finds something.
    pub(crate) async fn until<T>(&self, mut probe: impl FnMut(&mut Lab) -> Option<T>) -> T {
        future::poll_fn(|_| probe(&mut self.lab()).map_or(Poll::Pending, Poll::Ready)).await
    }

    /// Runs `programs` to their ends, giving each a turn after every event of the simulation.
    pub(crate) fn run(&self, mut programs: Vec<Program>) -> Result<(), Error> {
        let mut context = Context::from_waker(Waker::noop());
        loop {
            let mut outcome = Ok(());
            programs.retain_mut(|program| match program.as_mut().poll(&mut context) {
                Poll::Pending => true,
                Poll::Ready(result) => {
                    if outcome.is_ok() {
                        outcome = result;
                    }
                    false
                }
            });
            if outcome.is_err() || programs.is_empty() {
                return outcome;
            }
            let mut lab = self.lab();
            let limit = self.next_wakeup.take().or(lab.backend().next_due()).ok_or(Error::Lost)?;
            lab.backend_mut().pause(limit);
            self.stopwatch.borrow_mut().observe(&lab);
        }
    }
}
