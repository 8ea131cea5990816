//! Guests that run on another rank than the first guest, to which they are cabled.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use hfi1_guest::{Elsewhere, Ending, Error, FurtherGuest, Guest, Run};

use super::message::{Mail, Message};
use super::post::TICK;
use super::rank::Rank;
use super::stream::drain;

impl Rank {
    /// Runs the leader's guests and the job, and returns once all ranks have sent their results.
    pub(crate) fn lead(&self, guest: &Guest, run: &Run, output: impl Write + Send + 'static) -> Ending {
        let mut ending = guest.run_with(run, Some(self), output, io::stderr());
        self.post.outbox().send_to_all(&Message::Mail(Mail::Finish));
        self.post.await_results();
        if self.post.trouble().is_some() {
            ending.outcome = Err(Error::Interrupted);
        }
        ending
    }

    /// Runs another rank's guests, and returns once its fabric is no longer needed. Tells whether the job ran out of time.
    pub(crate) fn follow(&self, guest: &Guest, run: &Run) -> bool {
        let [stop, is_time_up] = [(); 2].map(|()| Arc::<AtomicBool>::default());
        let cable = |number| {
            let (serial, ethernet) = (UnixStream::pair()?, UnixStream::pair()?);
            self.extend_cables(0, number, serial.0, ethernet.0);
            let (stop, is_time_up) = (Arc::clone(&stop), Arc::clone(&is_time_up));
            Ok(FurtherGuest { number, serial: serial.1, ethernet: ethernet.1, stop, is_time_up })
        };
        let guests = self.partition().hosts_of(self.number()).map(cable).collect::<io::Result<_>>();
        let guests = guests.unwrap_or_else(|cause| {
            self.fail(&Error::System { action: "create a socket pair", cause }.into());
            Vec::new()
        });
        let interrupted = self.post.interrupted();
        thread::scope(|scope| {
            let report = |number, ending| self.post.mail(0, Mail::Ended(number, Box::new(ending)));
            scope.spawn(move || guest.run_further(run, guests, report));
            while !interrupted.load(Relaxed) {
                match self
                    .post
                    .take_mail(0, |mail| matches!(mail, Mail::TimeUp | Mail::StopGuests | Mail::Finish))
                {
                    Some(Mail::TimeUp) => is_time_up.store(true, Relaxed),
                    Some(Mail::StopGuests) => stop.store(true, Relaxed),
                    Some(_) => break,
                    None => thread::sleep(TICK / 2),
                }
            }
            stop.store(true, Relaxed);
        });
        is_time_up.load(Relaxed)
    }

    /// Carries the two cables between the first guest and the one with this `number` to their other ends on `rank`.
    fn extend_cables(&self, rank: usize, number: usize, serial: UnixStream, ethernet: UnixStream) {
        for (kind, socket) in [("serial", serial), ("ethernet", ethernet)] {
            let stream = self.post.streams().get(rank, &format!("{kind}.n{number}"));
            let socket = Arc::new(socket);
            let (outgoing, source) = (stream.clone(), Arc::clone(&socket));
            // A cable fails only when a guest or a rank has gone, and that is reported by itself.
            thread::spawn(move || {
                let _ = drain(&*source, outgoing.clone());
                outgoing.end();
            });
            thread::spawn(move || {
                let _ = drain(stream, &*socket);
                let _ = socket.shutdown(Shutdown::Write);
            });
        }
    }
}

impl Elsewhere for Rank {
    fn has(&self, number: usize) -> bool {
        !self.has_guest(number)
    }

    fn run(&self, FurtherGuest { number, serial, ethernet, stop, is_time_up }: FurtherGuest) -> Ending {
        let rank = self.partition().of_host(number);
        self.extend_cables(rank, number, serial, ethernet);
        let mut orders = vec![(is_time_up, Mail::TimeUp), (stop, Mail::StopGuests)];
        while !self.post.has_given_up() {
            let is_its_end = |mail: &Mail| matches!(mail, Mail::Ended(ended, _) if *ended == number);
            if let Some(Mail::Ended(_, ending)) = self.post.take_mail(rank, is_its_end) {
                return *ending;
            }
            orders
                .extract_if(.., |(flag, _)| flag.load(Relaxed))
                .for_each(|(_, order)| self.post.mail(rank, order));
            thread::sleep(TICK);
        }
        Error::Interrupted.into()
    }
}
