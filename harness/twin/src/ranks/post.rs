//! A rank's traffic with the others: sorting what arrives, and noticing that the run cannot go on.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use super::letter::{Letter, Tag};
use super::message::{ForTwin, Mail, Message, Trouble};
use super::outbox::{Outbox, locked};
use super::stream::Streams;

/// What all ranks, and the program for their guests, must give as their version.
pub const RELEASE: &str = concat!("hfi1-sim ", env!("CARGO_PKG_VERSION"));

/// The limits below count these, and not the wall's time. So a job that was suspended has lost nobody.
pub(super) const TICK: Duration = Duration::from_millis(100);
const HEARTBEAT_TICKS: u32 = 10;
/// A rank that is silent for so long is lost.
pub(super) const SILENCE_TICKS: u32 = 200;
/// How long the others' last results are awaited after trouble. Open MPI kills a rank a second after warning it.
const GRACE_TICKS: u32 = 6;
/// How long the others' goodbyes are awaited after trouble.
const GOODBYE_TICKS: u32 = 50;

/// The name of this rank's machine.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// What arrives for a rank's twin.
pub(super) enum Delivery {
    Signals(Vec<u8>),
    Message(ForTwin),
    /// A tick has passed.
    Tick,
}

/// One rank's post office. Clones share it.
#[derive(Clone)]
pub struct Post(Arc<Office>);

struct Office {
    outbox: Outbox,
    streams: Streams,
    interrupted: Arc<AtomicBool>,
    twin: OnceLock<Box<dyn Fn(usize, Delivery) + Send + Sync>>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// By rank. This rank's own entry counts as finished and gone.
    peers: Vec<Peer>,
    inbox: Vec<(usize, Mail)>,
    /// The first that any rank has met.
    trouble: Option<Trouble>,
    ticks_of_trouble: u32,
}

#[derive(Clone, Default)]
struct Peer {
    silent_ticks: u32,
    has_our_release: bool,
    has_finished: bool,
    has_left: bool,
}

impl Post {
    /// The office of the rank `own` among so many `ranks`. Its letters go to `transport`, and the others' must be given to
    /// [`Self::deliver`]. Setting `interrupted` ends the run on all ranks, and any trouble sets it.
    pub fn open(own: usize, ranks: usize, transport: Sender<Letter>, interrupted: Arc<AtomicBool>) -> Self {
        let post = Self::unwatched(own, ranks, transport, interrupted);
        let watched = post.clone();
        thread::spawn(move || {
            for tick in 0.. {
                thread::sleep(TICK);
                watched.tick(tick);
            }
        });
        post
    }

    /// The same, for a caller that calls [`Self::tick`].
    pub(super) fn unwatched(
        own: usize,
        ranks: usize,
        transport: Sender<Letter>,
        interrupted: Arc<AtomicBool>,
    ) -> Self {
        let outbox = Outbox::new(own, ranks, transport);
        outbox
            .others()
            .for_each(|rank| outbox.post(Letter { rank, tag: Tag::RELEASE, bytes: RELEASE.into() }));
        let mut peers = vec![Peer::default(); ranks];
        peers[own] = Peer { has_finished: true, has_left: true, ..Peer::default() };
        let state = Mutex::new(State { peers, inbox: Vec::new(), trouble: None, ticks_of_trouble: 0 });
        let (streams, twin) = (Streams::new(outbox.clone()), OnceLock::new());
        Self(Arc::new(Office { outbox, streams, interrupted, twin, state, changed: Condvar::new() }))
    }

    /// Whether this is rank 0.
    pub fn leads(&self) -> bool {
        self.0.outbox.own_rank == 0
    }

    /// Takes a letter from another rank. It never waits.
    pub fn deliver(&self, Letter { rank, tag, bytes }: Letter) {
        let is_understood = {
            let peer = &mut locked(&self.0.state).peers[rank];
            peer.silent_ticks = 0;
            peer.has_our_release |= tag == Tag::RELEASE && bytes == RELEASE.as_bytes();
            peer.has_our_release
        };
        match tag {
            Tag::RELEASE if !is_understood => {
                let (theirs, own) = (String::from_utf8_lossy(&bytes), self.0.outbox.own_rank);
                self.raise(Trouble::refusal(format!(
                    "rank {rank} is {theirs:.40}, and rank {own} is {RELEASE}; install one release on all machines"
                )));
            }
            Tag::SIGNALS if is_understood => self.pass_to_twin(rank, Delivery::Signals(bytes)),
            Tag::MESSAGE if is_understood => match postcard::take_from_bytes(&bytes) {
                Ok((message, data)) => self.sort(rank, message, data),
                Err(_) => self.blame(rank),
            },
            _ => {}
        }
    }

    fn sort(&self, rank: usize, message: Message, data: &[u8]) {
        match message {
            Message::Heartbeat => {}
            Message::Trouble(trouble) => _ = self.note(trouble),
            Message::Data(name) => self.0.streams.get(rank, &name).data_arrived(data),
            Message::Taken(name, bytes) => self.0.streams.get(rank, &name).data_taken(bytes),
            Message::ForTwin(message) => self.pass_to_twin(rank, Delivery::Message(message)),
            Message::Mail(mail) => self.change(|state| state.inbox.push((rank, mail))),
            Message::Finished => {
                self.0.streams.close(rank);
                self.change(|state| state.peers[rank].has_finished = true);
            }
            Message::Bye => self.change(|state| state.peers[rank].has_left = true),
        }
    }

    /// No rank serves before all have their twins.
    fn pass_to_twin(&self, rank: usize, delivery: Delivery) {
        self.0.twin.get().inspect(|twin| twin(rank, delivery));
    }

    pub(super) fn tick(&self, number: u32) {
        if number.is_multiple_of(HEARTBEAT_TICKS) {
            self.0.outbox.send_to_all(&Message::Heartbeat);
        }
        if self.0.interrupted.load(Ordering::Relaxed) {
            self.raise(Trouble::interruption());
        }
        self.pass_to_twin(self.0.outbox.own_rank, Delivery::Tick);
        let mut state = locked(&self.0.state);
        state.ticks_of_trouble += u32::from(state.trouble.is_some());
        state.peers.iter_mut().filter(|peer| !peer.has_left).for_each(|peer| peer.silent_ticks += 1);
        let lost = state.peers.iter().position(|peer| peer.silent_ticks >= SILENCE_TICKS);
        let ticks_of_trouble = state.ticks_of_trouble;
        drop(state);
        if let Some(rank) = lost {
            let (own, seconds) = (self.0.outbox.own_rank, (TICK * SILENCE_TICKS).as_secs());
            self.raise(Trouble::failure(format!(
                "rank {own} has not heard from rank {rank} for {seconds} s; check that machine, and the network to it"
            )));
        }
        if ticks_of_trouble == GRACE_TICKS {
            (0..self.0.outbox.ranks).for_each(|rank| self.0.streams.close(rank));
        }
        if ticks_of_trouble != 0 {
            self.0.changed.notify_all();
        }
    }

    /// Ends the run on all ranks for a failure of this one, unless there has been trouble before.
    pub fn fail(&self, exit_code: u8, cause: impl Display) {
        let message = format!("rank {} on {}: {cause}", self.0.outbox.own_rank, host_name());
        self.raise(Trouble { exit_code, message });
    }

    /// Ends the run because `rank` has sent what this one cannot read.
    pub(super) fn blame(&self, rank: usize) {
        self.raise(Trouble::failure(format!(
            "rank {} cannot read what rank {rank} sends; build both from the same source",
            self.0.outbox.own_rank
        )));
    }

    pub(super) fn raise(&self, trouble: Trouble) {
        if self.note(trouble.clone()) {
            self.0.outbox.send_to_all(&Message::Trouble(trouble));
        }
    }

    /// Tells whether the `trouble` is the first.
    fn note(&self, trouble: Trouble) -> bool {
        let mut state = locked(&self.0.state);
        let is_first = state.trouble.is_none();
        state.trouble.get_or_insert(trouble);
        self.0.interrupted.store(true, Ordering::Relaxed);
        is_first
    }

    /// The first trouble of any rank that this one knows of.
    pub fn trouble(&self) -> Option<Trouble> {
        locked(&self.0.state).trouble.clone()
    }

    /// Says goodbye, and waits for the others'. Returns the ranks that have not answered.
    pub fn leave(&self) -> Vec<usize> {
        self.0.outbox.close();
        self.wait(GOODBYE_TICKS, |state| state.peers.iter().all(|peer| peer.has_left).then_some(()));
        let state = locked(&self.0.state);
        (0..state.peers.len()).filter(|&rank| !state.peers[rank].has_left).collect()
    }

    pub(crate) fn interrupted(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.0.interrupted)
    }

    pub(super) fn outbox(&self) -> &Outbox {
        &self.0.outbox
    }

    pub(super) fn streams(&self) -> &Streams {
        &self.0.streams
    }

    pub(super) fn connect(&self, twin: impl Fn(usize, Delivery) + Send + Sync + 'static) {
        self.0.twin.get_or_init(|| Box::new(twin));
    }

    pub(super) fn mail(&self, rank: usize, mail: Mail) {
        self.0.outbox.send(rank, &Message::Mail(mail));
    }

    /// Waits for the oldest mail from `rank` that `is_wanted`. There is none if trouble has ended the wait.
    pub(super) fn await_mail(&self, rank: usize, is_wanted: impl Fn(&Mail) -> bool) -> Option<Mail> {
        self.wait(GRACE_TICKS, |state| state.take(rank, &is_wanted))
    }

    /// The same without waiting.
    pub(super) fn take_mail(&self, rank: usize, is_wanted: impl Fn(&Mail) -> bool) -> Option<Mail> {
        locked(&self.0.state).take(rank, is_wanted)
    }

    /// Whether the time for the others' last results is over.
    pub(super) fn has_given_up(&self) -> bool {
        locked(&self.0.state).ticks_of_trouble >= GRACE_TICKS
    }

    /// Waits until the results of all other ranks are complete, or trouble ends the wait.
    pub(super) fn await_results(&self) {
        self.wait(GRACE_TICKS, |state| state.peers.iter().all(|peer| peer.has_finished).then_some(()));
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut locked(&self.0.state));
        self.0.changed.notify_all();
    }

    /// Waits until `find` has something, and at most for so many ticks of trouble.
    fn wait<T>(&self, patience: u32, mut find: impl FnMut(&mut State) -> Option<T>) -> Option<T> {
        let mut state = locked(&self.0.state);
        loop {
            match find(&mut state) {
                None if state.ticks_of_trouble < patience => {
                    state = self.0.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                }
                found => return found,
            }
        }
    }
}

impl State {
    fn take(&mut self, rank: usize, is_wanted: impl Fn(&Mail) -> bool) -> Option<Mail> {
        let place = self.inbox.iter().position(|(sender, mail)| *sender == rank && is_wanted(mail))?;
        Some(self.inbox.remove(place).1)
    }
}
