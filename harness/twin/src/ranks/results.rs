//! Bringing the results of all ranks into the leader's folder, as they arise.

use std::io::{self, BufReader};
use std::path::PathBuf;
use std::thread::{self, JoinHandle};

use hfi1_model::{Host, Setup, Simulation};
use hfi1_report::{OutFolder, OutputError, OutputKind, ResultOptions, Results};

use super::message::Message;
use super::rank::Rank;
use super::stream::{Stream, drain};

/// The stream of a rank's events.
const EVENTS: &str = "events";

impl Rank {
    /// The way into the leader's result `name`, which [`RankResults::receive`] creates there.
    pub(crate) fn send_result(&self, name: &str) -> Stream {
        self.post.streams().get(0, name)
    }
}

/// The threads with which the leader writes what all ranks send.
#[derive(Default)]
pub(crate) struct RankResults {
    merging: Option<JoinHandle<()>>,
    copies: Vec<(PathBuf, JoinHandle<io::Result<()>>)>,
}

impl RankResults {
    /// Does for one `rank` what [`ResultOptions::attach`] does for a whole fabric. Only the leader has a `folder`.
    pub(crate) fn attach(
        &mut self,
        rank: &Rank,
        simulation: &mut Simulation<impl Host>,
        options: &ResultOptions,
        setup: &Setup,
        folder: Option<&OutFolder>,
    ) -> Result<Results, OutputError> {
        let events = rank.send_result(EVENTS);
        if !rank.leads() {
            return Ok(options.attach_to_further_part(simulation, setup, rank.number(), events));
        }
        let (results, files) = options.attach_to_first_part(simulation, setup, folder, events)?;
        let sources = (0..rank.partition().parts()).map(|source| rank.post.streams().get(source, EVENTS));
        let sources = sources.map(BufReader::new).collect();
        self.merging = Some(thread::spawn(move || files.merge(sources)));
        Ok(results)
    }

    /// Creates the result `name`, and fills it with what the rank `source` sends.
    pub(crate) fn receive(
        &mut self,
        rank: &Rank,
        source: usize,
        folder: &OutFolder,
        name: &str,
    ) -> Result<(), OutputError> {
        let (file, stream) = (folder.create(name)?, rank.post.streams().get(source, name));
        self.copies.push((folder.path_of(name), thread::spawn(move || drain(stream, file))));
        Ok(())
    }

    /// Sends the last of this `rank`'s results. The leader then writes all that has arrived.
    pub(crate) fn finish(
        &mut self,
        rank: &Rank,
        results: &Results,
        simulation: &Simulation<impl Host>,
    ) -> Result<(), OutputError> {
        results.release_events(simulation.now());
        if !rank.leads() {
            rank.report(simulation);
            rank.post.outbox().send(0, &Message::Finished);
            return Ok(());
        }
        (0..rank.partition().parts()).for_each(|source| rank.post.streams().close(source));
        self.merging.take().into_iter().for_each(join);
        let copied = self.copies.drain(..).map(|(path, copy)| {
            join(copy).map_err(|cause| OutputError::io(&path, OutputKind::Folder, cause))
        });
        copied.collect::<Vec<_>>().into_iter().collect()
    }
}

fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
