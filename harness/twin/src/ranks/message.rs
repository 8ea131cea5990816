//! What ranks tell each other, beside the signals of the fabric.

use hfi1_guest::Ending;
use hfi1_guest::exit_code::{BAD_INPUT, TWIN_FAILED};
use hfi1_model::parts::Tally;
use serde::{Deserialize, Serialize};

use crate::control::Request;

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Heartbeat,
    /// The run cannot go on.
    Trouble(Trouble),
    /// Data of the stream with this name follow. None means its end.
    Data(String),
    /// So many bytes of the stream with this name have been read.
    Taken(String, usize),
    ForTwin(ForTwin),
    Mail(Mail),
    /// The sender's results are complete.
    Finished,
    /// The sender's last message.
    Bye,
}

/// What a rank's twin acts on.
#[derive(Serialize, Deserialize)]
pub(super) enum ForTwin {
    Tally(Box<Tally>),
    /// The sender has many events that cannot be merged until the other ranks say how far their own have come.
    ReleaseEvents,
    /// A request with a number for its answer. The leader answers for the whole fabric, and any other rank for its part.
    Ask(u64, Request),
}

/// What waits until some thread looks for it.
#[derive(Serialize, Deserialize)]
pub(super) enum Mail {
    /// What the sender has to compare, each with its subject.
    Facts(Vec<(String, String)>),
    /// The answer with this number, as JSON.
    Answer(u64, String),
    /// The job's time is up.
    TimeUp,
    /// Guests that still run are to be killed.
    StopGuests,
    /// The guest with this number has ended.
    Ended(usize, Box<Ending>),
    /// All guests have ended, so the fabric is no longer needed.
    Finish,
}

/// Why a run of several ranks ends early.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble {
    /// The run's exit code.
    pub exit_code: u8,
    /// The cause, for the user.
    pub message: String,
}

impl Trouble {
    pub(super) fn refusal(message: String) -> Self {
        Self { exit_code: BAD_INPUT, message }
    }

    pub(super) fn failure(message: String) -> Self {
        Self { exit_code: TWIN_FAILED, message }
    }

    pub(super) fn interruption() -> Self {
        let error = hfi1_guest::Error::Interrupted;
        Self { exit_code: error.exit_code(), message: error.to_string() }
    }
}
