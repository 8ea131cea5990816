//! A simulation behind vfio-user sockets, as every command that has a guest needs it.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver, Sender};

use hfi1_model::{Setup, Simulation, Time};
use hfi1_record::Recorder;
use hfi1_report::{OutputFile, Results};
use hfi1_status::LastHeaders;
use hfi1_status::control::{Answer, Folder, Listening, Request};
use hfi1_vfio_user::{Clients, Notice, Server, Stopper};

use crate::args::experiment::ExperimentArgs;
use crate::args::result::ResultArgs;
use crate::commentary::Commentary;
use crate::failure::{Failure, tell};
use crate::outputs::{JunitPlace, Outputs};
use crate::verdict;

enum Order {
    Answer(Request, Sender<Answer>),
    Stop,
}

/// Reaches a serving twin from another thread.
#[derive(Clone)]
pub(crate) struct Remote {
    orders: Sender<Order>,
    stopper: Stopper,
}

impl Remote {
    pub(crate) fn stop(&self) {
        self.give(Order::Stop);
    }

    pub(crate) fn ask(&self, request: Request) -> Option<Answer> {
        let (reply, answer) = mpsc::channel();
        self.give(Order::Answer(request, reply));
        answer.recv().ok()
    }

    fn give(&self, order: Order) {
        // A twin that has gone needs no orders.
        let _ = self.orders.send(order);
        self.stopper.stop();
    }
}

pub(crate) struct Twin {
    pub(crate) simulation: Simulation<Clients>,
    pub(crate) results: Results,
    pub(crate) remote: Remote,
    pub(crate) last_headers: LastHeaders,
    pub(crate) recorder: Option<Recorder>,
    server: Server,
    orders: Receiver<Order>,
    pub(crate) outputs: Outputs,
}

impl Twin {
    /// Listens on a socket for each HFI of `setup`, and claims the outputs. The caller starts those.
    pub(crate) fn new(
        setup: Setup,
        listen: impl FnOnce() -> Result<Server, hfi1_vfio_user::Error>,
        results: &ResultArgs,
        experiment: &ExperimentArgs,
        junit: JunitPlace,
    ) -> Result<Self, Failure> {
        let mut simulation = Simulation::new(setup.clone(), Clients::default()).map_err(Failure::input)?;
        results.traced().check(setup.hfis).map_err(Failure::input)?;
        experiment.faults.iter().try_for_each(|fault| fault.check(setup.hfis)).map_err(Failure::input)?;
        let server = listen().map_err(Failure::twin)?;
        let outputs = Outputs::claim(results.out.as_deref(), experiment.record.as_deref(), junit)?;
        let traced = results.traced();
        let results = results.attach(&mut simulation, &setup, outputs.folder.as_ref())?;
        let last_headers = LastHeaders::default();
        simulation.add_sink(LastHeaders::events(), last_headers.clone());

        let start_recorder = |file: &OutputFile| {
            let recorder = Recorder::start(file.clone(), &setup, &mut simulation);
            recorder.map_err(|cause| Failure::twin(file.error(cause)))
        };
        let recorder = outputs.recording.as_ref().map(start_recorder).transpose()?;
        if let Some(recorder) = &recorder {
            recorder.trace(&mut simulation, &traced.to_string());
        }
        for fault in &experiment.faults {
            simulation.inject(Time::ZERO, fault).map_err(Failure::input)?;
        }
        let (sender, orders) = mpsc::channel();
        let remote = Remote { orders: sender, stopper: server.stopper() };
        Ok(Self { simulation, results, remote, last_headers, recorder, server, orders, outputs })
    }

    /// Serves until it is stopped. [`Self::finish`] follows, however that ends.
    pub(crate) fn serve(&mut self, commentary: &mut Commentary) -> Result<(), Failure> {
        let _control = self.open_control_socket();
        panic::catch_unwind(AssertUnwindSafe(|| self.serve_and_obey(commentary))).unwrap_or_else(|_| {
            // The model is in no state to run on to the recording's end.
            self.recorder.take().iter().for_each(Recorder::flush);
            Err(Failure::twin("the twin crashed; please report the message above"))
        })
    }

    /// Completes the results and the recording, and tells the user what the twin has found.
    pub(crate) fn finish(&mut self) -> Result<(), Failure> {
        let started = self.outputs.start();
        let recording = self.recorder.take().zip(self.outputs.recording.as_ref());
        let recorded = recording.map_or(Ok(()), |(recorder, file)| {
            recorder.finish(&mut self.simulation).map_err(|cause| file.error(cause))
        });
        let saved = self.results.save(&self.simulation);
        verdict::sum_up(&self.simulation);
        started.and(saved.and(recorded).map_err(Failure::twin))
    }

    fn open_control_socket(&self) -> Option<Listening> {
        let remote = self.remote.clone();
        let listening =
            Folder::of_this_user().and_then(|folder| folder.listen(move |request| remote.ask(request)));
        listening
            .inspect_err(|error| tell(format_args!("`hfi1-sim status` will not find this twin: {error}")))
            .ok()
    }

    fn serve_and_obey(&mut self, commentary: &mut Commentary) -> Result<(), Failure> {
        loop {
            let on_notice = |notice: Notice, simulation: &Simulation<Clients>| {
                if notice == Notice::Quiet {
                    // A failure that lasts is reported by the last save.
                    let _ = self.results.save(simulation);
                    self.recorder.iter().for_each(Recorder::flush);
                }
                commentary.notice(notice, simulation, &self.last_headers);
            };
            self.server.serve(&mut self.simulation, on_notice).map_err(Failure::twin)?;
            if self.server.is_deserted() {
                return Ok(());
            }
            while let Ok(order) = self.orders.try_recv() {
                match order {
                    Order::Stop => {
                        // The order may have overtaken the news that the guest has gone.
                        commentary.keep_status(&self.simulation, &self.last_headers);
                        return Ok(());
                    }
                    Order::Answer(request, reply) => {
                        let answer = self.answer(request);
                        let _ = self.results.save(&self.simulation);
                        self.recorder.iter().for_each(Recorder::flush);
                        drop(reply.send(answer))
                    }
                }
            }
        }
    }
}
