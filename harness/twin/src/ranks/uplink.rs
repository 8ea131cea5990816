//! A serving twin's traffic with the other ranks.

use std::thread;

use hfi1_model::{Host, Simulation};
use hfi1_report::Results;

use super::letter::{Letter, Tag};
use super::message::{ForTwin, Message};
use super::post::Delivery;
use super::rank::Rank;
use super::stream::WINDOW_BYTES;
use crate::handle::{Command, ForRank, Handle};

impl Rank {
    /// From now on, gives `twin` what arrives for it, and its ticks.
    pub(crate) fn connect(&self, twin: &Handle) {
        let (rank, twin) = (self.clone(), twin.clone());
        self.post.connect(move |sender, delivery| {
            let news = match delivery {
                Delivery::Signals(batch) => ForRank::Signals(sender, batch),
                Delivery::Tick => ForRank::Tick,
                Delivery::Message(ForTwin::ReleaseEvents) => ForRank::ReleaseEvents,
                Delivery::Message(ForTwin::Tally(tally)) => ForRank::Tally(sender, tally),
                Delivery::Message(ForTwin::Ask(number, request)) => {
                    let (rank, twin) = (rank.clone(), twin.clone());
                    return drop(thread::spawn(move || rank.answer(&twin, sender, number, request)));
                }
            };
            twin.send(Command::Rank(news));
        });
    }

    /// Tells the leader what this rank has counted.
    pub(crate) fn report(&self, simulation: &Simulation<impl Host>) {
        if !self.leads() {
            self.post.outbox().send(0, &Message::ForTwin(ForTwin::Tally(Box::new(simulation.tally()))));
        }
    }
}

/// What a rank's twin keeps while it serves.
pub(crate) struct Uplink {
    pub(crate) rank: Rank,
    /// The signals that have yet to be sent to each rank.
    batches: Vec<Vec<u8>>,
    has_unsaved_tally: bool,
}

impl Uplink {
    pub(crate) fn new(rank: &Rank) -> Self {
        Self {
            rank: rank.clone(),
            batches: vec![Vec::new(); rank.partition().parts()],
            has_unsaved_tally: false,
        }
    }

    pub(crate) fn send_signals(&mut self, simulation: &mut Simulation<impl Host>) {
        simulation.send_to_parts(&mut self.batches);
        for (rank, batch) in self.batches.iter_mut().enumerate().filter(|(_, batch)| !batch.is_empty()) {
            // The next batch is likely to be as long.
            let bytes = std::mem::replace(batch, Vec::with_capacity(batch.len()));
            self.rank.post.outbox().post(Letter { rank, tag: Tag::SIGNALS, bytes });
        }
    }

    /// An idle rank releases its events only once in a tick, and a busy one would fill its stream sooner than that.
    pub(crate) fn keep_events_flowing(&self, simulation: &Simulation<impl Host>, results: &Results) {
        if results.unreleased_bytes() >= WINDOW_BYTES as u64 / 8 {
            results.release_events(simulation.now());
            self.rank.post.outbox().send_to_all(&Message::ForTwin(ForTwin::ReleaseEvents));
        }
    }

    pub(crate) fn take(&mut self, news: ForRank, simulation: &mut Simulation<impl Host>, results: &Results) {
        match news {
            ForRank::Signals(sender, batch) => {
                // An extender must see its port's signals in their place among the far port's.
                self.send_signals(simulation);
                if simulation.receive_from_part(&batch).is_err() {
                    self.rank.post.blame(sender);
                }
            }
            ForRank::Tally(sender, tally) => {
                simulation.include_tally(sender, *tally);
                self.has_unsaved_tally = true;
            }
            ForRank::ReleaseEvents => results.release_events(simulation.now()),
            ForRank::Tick => {
                results.release_events(simulation.now());
                if std::mem::take(&mut self.has_unsaved_tally) {
                    // Twin::finish reports a failure that lasts.
                    let _ = results.save(simulation);
                }
            }
        }
    }
}
