//! A twin's part in the server's loop.

use std::ops::ControlFlow;
use std::sync::mpsc::Receiver;

use hfi1_model::Simulation;
use hfi1_record::Recorder;
use hfi1_report::Results;
use hfi1_vfio_user::{Clients, Notice, Supervisor};

use crate::control::handlers::Handler;
use crate::handle::Command;
use crate::ranks::Uplink;
use crate::status::LastHeaders;
use crate::status_log::StatusLog;

/// What the server's loop calls back into.
pub(crate) struct Serving<'a> {
    pub(crate) results: &'a Results,
    pub(crate) last_headers: &'a LastHeaders,
    pub(crate) recorder: Option<&'a Recorder>,
    pub(crate) commands: &'a Receiver<Command>,
    pub(crate) log: &'a mut StatusLog,
    pub(crate) uplink: Option<Uplink>,
}

impl Serving<'_> {
    fn flush(&self, simulation: &Simulation<Clients>) {
        // Twin::finish reports a failure that lasts.
        let _ = self.results.save(simulation);
        self.recorder.into_iter().for_each(Recorder::flush);
        self.uplink.iter().for_each(|uplink| uplink.rank.report(simulation));
    }
}

impl Supervisor for Serving<'_> {
    fn notice(&mut self, notice: Notice, simulation: &Simulation<Clients>) {
        if notice == Notice::Quiet {
            self.flush(simulation);
        }
        self.log.notice(notice, simulation, self.last_headers);
    }

    fn before_wait(&mut self, simulation: &mut Simulation<Clients>) {
        if let Some(uplink) = &mut self.uplink {
            uplink.send_signals(simulation);
            uplink.keep_events_flowing(simulation, self.results);
        }
    }

    fn woken(&mut self, simulation: &mut Simulation<Clients>) -> ControlFlow<()> {
        let Self { results, last_headers, recorder, commands, .. } = *self;
        for command in commands.try_iter() {
            match command {
                Command::Answer(request, reply) => {
                    let answer = Handler { simulation, last_headers, results, recorder }.answer(request);
                    self.flush(simulation);
                    // A client that has given up concerns nobody else.
                    let _ = reply.send(answer);
                }
                Command::Rank(news) => {
                    if let Some(uplink) = &mut self.uplink {
                        uplink.take(news, simulation, results);
                    }
                }
                Command::Stop => {
                    // The command may have overtaken the news that the guest has gone.
                    self.log.keep_status(simulation, last_headers);
                    return ControlFlow::Break(());
                }
            }
        }
        ControlFlow::Continue(())
    }
}
