//! Carrying the ranks' letters over MPI.
//!
//! MPI has no descriptor to wait on, and its blocking calls spin. So this polls, and less often the longer nothing moves.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use hfi1_twin::ranks::{Letter, Post, Tag};
use mpi::datatype::Equivalence;
use mpi::point_to_point::Source;
use mpi::topology::{Communicator, SimpleCommunicator};

use crate::transfer::Transfer;

const SHORTEST_PAUSE: Duration = Duration::from_micros(30);
/// The most that the first packet after a silence waits.
const LONGEST_PAUSE: Duration = Duration::from_millis(2);
/// A pause is this much shorter than the silence before it.
const SILENCE_PER_PAUSE: u32 = 4;

pub(crate) struct Transport<'a> {
    world: &'a SimpleCommunicator,
    letters: Receiver<Letter>,
    post: Post,
    /// By rank, oldest first. A rank that is cut off holds up no other.
    sending: Vec<VecDeque<Transfer>>,
    receiving: Vec<VecDeque<(Tag, Transfer)>>,
}

impl<'a> Transport<'a> {
    pub(crate) fn new(world: &'a SimpleCommunicator, letters: Receiver<Letter>, post: Post) -> Self {
        let ranks = 0..world.size();
        let sending = ranks.clone().map(|_| VecDeque::new()).collect();
        Self { world, letters, post, sending, receiving: ranks.map(|_| VecDeque::new()).collect() }
    }

    /// Returns the first value of `end`, once all letters have been sent.
    pub(crate) fn carry_until<T>(mut self, end: &Receiver<T>) -> T {
        let mut last_movement = Instant::now();
        let mut ended = None;
        loop {
            ended = ended.or_else(|| end.try_recv().ok());
            while let Ok(letter) = self.letters.try_recv() {
                self.send(letter);
            }
            if self.complete_sends() | self.receive() {
                last_movement = Instant::now();
            }
            if let Some(value) = ended.take_if(|_| self.sending.iter().all(VecDeque::is_empty)) {
                return value;
            }
            let pause = (last_movement.elapsed() / SILENCE_PER_PAUSE).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            match self.letters.recv_timeout(pause) {
                Ok(letter) => {
                    self.send(letter);
                    last_movement = Instant::now();
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => thread::sleep(pause),
            }
        }
    }

    fn send(&mut self, Letter { rank, tag, bytes }: Letter) {
        self.sending[rank].push_back(Transfer::send(&self.world.process_at_rank(rank as i32), tag.0, bytes));
    }

    /// Tells whether there were any.
    fn complete_sends(&mut self) -> bool {
        let mut has_moved = false;
        for transfers in &mut self.sending {
            while let Some(transfer) = transfers.pop_front() {
                if let Err(transfer) = transfer.test() {
                    transfers.push_front(transfer);
                    break;
                }
                has_moved = true;
            }
        }
        has_moved
    }

    /// Starts to receive what has been announced, and delivers what is complete. Tells whether there was any.
    fn receive(&mut self) -> bool {
        let mut has_moved = false;
        // A probe that finds nothing lets MPI make progress, and only the next one sees what that has brought.
        let probe = || self.world.any_process().immediate_matched_probe();
        while let Some((message, status)) = probe().or_else(probe) {
            let transfer = Transfer::receive(message, status.count(u8::equivalent_datatype()) as usize);
            self.receiving[status.source_rank() as usize].push_back((Tag(status.tag()), transfer));
            has_moved = true;
        }
        for (rank, transfers) in self.receiving.iter_mut().enumerate() {
            while let Some((tag, transfer)) = transfers.pop_front() {
                match transfer.test() {
                    Ok(bytes) => self.post.deliver(Letter { rank, tag, bytes }),
                    Err(transfer) => {
                        transfers.push_front((tag, transfer));
                        break;
                    }
                }
                has_moved = true;
            }
        }
        has_moved
    }
}
