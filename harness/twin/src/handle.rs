//! Reaching a serving twin from another thread.

use std::sync::mpsc::{self, Receiver, Sender};

use hfi1_model::parts::Tally;
use hfi1_vfio_user::Waker;

use crate::control::{Answer, Request};

pub(crate) enum Command {
    Answer(Request, Sender<Answer>),
    Rank(ForRank),
    Stop,
}

/// What only a twin that is one of several ranks gets.
pub(crate) enum ForRank {
    /// A batch of signals from the rank with this number.
    Signals(usize, Vec<u8>),
    /// What the rank with this number has counted.
    Tally(usize, Box<Tally>),
    /// Another rank's events wait for this one's.
    ReleaseEvents,
    /// Some time has passed, in which the twin may have had nothing to do.
    Tick,
}

/// The way to one twin.
#[derive(Clone)]
pub struct Handle {
    commands: Sender<Command>,
    waker: Waker,
}

impl Handle {
    pub(crate) fn new(waker: Waker) -> (Self, Receiver<Command>) {
        let (commands, received) = mpsc::channel();
        (Self { commands, waker }, received)
    }

    /// Ends [`Twin::serve`](crate::Twin::serve).
    pub fn stop(&self) {
        self.send(Command::Stop);
    }

    /// Waits for the twin's answer. There is none if the twin has gone.
    pub fn ask(&self, request: Request) -> Option<Answer> {
        let (reply, answer) = mpsc::channel();
        self.send(Command::Answer(request, reply));
        answer.recv().ok()
    }

    pub(crate) fn send(&self, command: Command) {
        // A twin that has gone needs no commands.
        let _ = self.commands.send(command);
        self.waker.wake();
    }
}
