//! The way to the other ranks.

use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::letter::{Letter, Tag};
use super::message::Message;

/// Sending never waits. What can be on its way is bounded by the cables' credits and the streams' windows.
#[derive(Clone)]
pub(super) struct Outbox {
    pub(super) own_rank: usize,
    pub(super) ranks: usize,
    /// `None` once this rank has said goodbye.
    transport: Arc<Mutex<Option<Sender<Letter>>>>,
}

impl Outbox {
    pub(super) fn new(own_rank: usize, ranks: usize, transport: Sender<Letter>) -> Self {
        Self { own_rank, ranks, transport: Arc::new(Mutex::new(Some(transport))) }
    }

    pub(super) fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let own = self.own_rank;
        (0..self.ranks).filter(move |&rank| rank != own)
    }

    pub(super) fn post(&self, letter: Letter) {
        // A transport that has gone shows as silence.
        let _ = locked(&self.transport).as_ref().map(|transport| transport.send(letter));
    }

    pub(super) fn send(&self, rank: usize, message: &Message) {
        self.send_with(rank, message, &[]);
    }

    pub(super) fn send_with(&self, rank: usize, message: &Message, data: &[u8]) {
        self.post(seal(rank, message, data));
    }

    pub(super) fn send_to_all(&self, message: &Message) {
        self.others().for_each(|rank| self.send(rank, message));
    }

    /// Says goodbye to all, and sends nothing after that.
    pub(super) fn close(&self) {
        if let Some(transport) = locked(&self.transport).take() {
            self.others().for_each(|rank| drop(transport.send(seal(rank, &Message::Bye, &[]))));
        }
    }
}

fn seal(rank: usize, message: &Message, data: &[u8]) -> Letter {
    let mut bytes = postcard::to_stdvec(message).expect("every message has a form");
    bytes.extend_from_slice(data);
    Letter { rank, tag: Tag::MESSAGE, bytes }
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
