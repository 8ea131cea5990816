//! A simulation behind vfio-user sockets, as every command that has a guest needs it.

use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use hfi1_model::{Fault, Host, Setup, Simulation, Time};
use hfi1_record::Recorder;
use hfi1_report::{JunitPlace, OutFolder, OutputError, OutputFile, Outputs, ResultOptions, Results, tell};
use hfi1_vfio_user::{Clients, Notice, Server, Supervisor, Waker};

use crate::control::handlers::Handler;
use crate::control::{Answer, ControlSocket, Request, SocketFolder};
use crate::error::Error;
use crate::status::LastHeaders;
use crate::status_log::StatusLog;

/// What a twin simulates, and what it keeps of that.
#[derive(Clone, Debug)]
pub struct TwinOptions {
    /// The HFIs and their fabric.
    pub setup: Setup,
    /// The faults to inject from the start.
    pub faults: Vec<Fault>,
    /// The trace and the other results.
    pub results: ResultOptions,
    /// The file to record the inputs in.
    pub recording: Option<PathBuf>,
    /// A JUnit report to claim with the other outputs. The caller writes it.
    pub junit: JunitPlace,
}

enum Command {
    Answer(Request, Sender<Answer>),
    Stop,
}

/// Reaches a serving twin from another thread.
#[derive(Clone)]
pub struct Handle {
    commands: Sender<Command>,
    waker: Waker,
}

impl Handle {
    /// Ends [`Twin::serve`].
    pub fn stop(&self) {
        self.send(Command::Stop);
    }

    /// Waits for the twin's answer. There is none if the twin has gone.
    pub fn ask(&self, request: Request) -> Option<Answer> {
        let (reply, answer) = mpsc::channel();
        self.send(Command::Answer(request, reply));
        answer.recv().ok()
    }

    fn send(&self, command: Command) {
        // A twin that has gone needs no commands.
        let _ = self.commands.send(command);
        self.waker.wake();
    }
}

/// A simulation, its vfio-user server and its outputs.
pub struct Twin {
    /// The model.
    pub simulation: Simulation<Clients>,
    options: ResultOptions,
    results: Results,
    last_headers: LastHeaders,
    recorder: Option<Recorder>,
    pub(crate) server: Server,
    handle: Handle,
    commands: Receiver<Command>,
    outputs: Outputs,
}

impl Twin {
    /// Checks the `options`, calls `listen` for a socket for each HFI, and claims the outputs.
    pub fn new(
        options: TwinOptions,
        listen: impl FnOnce() -> Result<Server, hfi1_vfio_user::Error>,
    ) -> Result<Self, Error> {
        let TwinOptions { setup, faults, results: options, recording, junit } = options;
        let mut simulation = Simulation::new(setup.clone(), Clients::default())?;
        options.traced.check(setup.hfis)?;
        faults.iter().try_for_each(|fault| fault.check_for(&setup))?;
        let server = listen()?;
        let outputs = Outputs::claim(options.folder.as_deref(), recording.as_deref(), &junit)
            .map_err(Error::OutputRefused)?;
        let (results, last_headers) =
            attach_sinks(&mut simulation, &options, &setup, outputs.folder.as_ref())
                .map_err(Error::OutputRefused)?;

        let start_recorder = |file: &OutputFile| {
            Recorder::start(file.clone(), &setup, &mut simulation)
                .map_err(|cause| Error::OutputLost(file.error(cause)))
        };
        let recorder = outputs.recording.as_ref().map(start_recorder).transpose()?;
        if let Some(recorder) = &recorder {
            recorder.trace(&mut simulation, &options.traced.to_string());
        }
        for fault in &faults {
            simulation.inject(Time::ZERO, fault)?;
        }
        let (sender, commands) = mpsc::channel();
        let handle = Handle { commands: sender, waker: server.waker() };
        Ok(Self { simulation, options, results, last_headers, recorder, server, handle, commands, outputs })
    }

    /// A way to stop or ask this twin while it serves.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// The claimed outputs.
    pub fn outputs(&self) -> &Outputs {
        &self.outputs
    }

    /// Lets this run's outputs replace the earlier ones.
    pub fn start_outputs(&self) -> Result<(), Error> {
        self.outputs.start().map_err(Error::OutputLost)?;
        self.results.save(&self.simulation).map_err(Error::OutputLost)
    }

    /// Serves until it is stopped. [`Self::finish`] follows, however that ends.
    pub fn serve(&mut self, log: &mut StatusLog) -> Result<(), Error> {
        let _control = self.open_control_socket();
        let Self { simulation, results, last_headers, recorder, server, commands, .. } = self;
        let mut supervisor = Serving { results, last_headers, recorder: recorder.as_ref(), commands, log };
        match panic::catch_unwind(AssertUnwindSafe(|| server.supervise(simulation, &mut supervisor))) {
            Ok(served) => Ok(served?),
            Err(_) => {
                // The model is in no state to run on to the recording's end.
                recorder.take().iter().for_each(Recorder::flush);
                Err(Error::Crashed)
            }
        }
    }

    /// Serves on another thread while `work` runs on this one. If the twin fails, `on_failure` must end the work.
    pub fn serve_during<T>(
        &mut self,
        log: &mut StatusLog,
        on_failure: impl FnOnce() + Send,
        work: impl FnOnce() -> T,
    ) -> (Result<(), Error>, T) {
        let handle = self.handle();
        thread::scope(|scope| {
            let server = scope.spawn(|| self.serve(log).inspect_err(|_| on_failure()));
            let worked = work();
            handle.stop();
            (server.join().unwrap_or(Err(Error::Crashed)), worked)
        })
    }

    /// Completes the results and the recording, and tells the user what the twin has found.
    pub fn finish(&mut self) -> Result<(), Error> {
        let started = self.outputs.start();
        let recording = self.recorder.take().zip(self.outputs.recording.as_ref());
        let recorded = recording.map_or(Ok(()), |(recorder, file)| {
            recorder.finish(&mut self.simulation).map_err(|cause| file.error(cause))
        });
        let saved = self.results.save(&self.simulation);
        hfi1_report::tell_findings(&self.simulation);
        started.and(saved).and(recorded).map_err(Error::OutputLost)
    }

    /// Fails if `--strict` objects to what the twin has seen.
    pub fn check_strictly(&self) -> Result<(), Error> {
        self.options.objection(&self.simulation).map(Error::Strict).map_or(Ok(()), Err)
    }

    fn open_control_socket(&self) -> Option<ControlSocket> {
        let handle = self.handle();
        let socket =
            SocketFolder::of_this_user().and_then(|folder| folder.listen(move |request| handle.ask(request)));
        socket
            .inspect_err(|error| tell(format_args!("`hfi1-sim status` will not find this twin: {error}")))
            .ok()
    }
}

/// Gives `simulation` all the sinks that a served twin has: those of its results, and the one for `status`.
pub fn attach_sinks(
    simulation: &mut Simulation<impl Host>,
    options: &ResultOptions,
    setup: &Setup,
    folder: Option<&OutFolder>,
) -> Result<(Results, LastHeaders), OutputError> {
    let results = options.attach(simulation, setup, folder)?;
    let last_headers = LastHeaders::default();
    simulation.add_sink(LastHeaders::events(), last_headers.clone());
    Ok((results, last_headers))
}

/// What the server's loop calls back into.
struct Serving<'a> {
    results: &'a Results,
    last_headers: &'a LastHeaders,
    recorder: Option<&'a Recorder>,
    commands: &'a Receiver<Command>,
    log: &'a mut StatusLog,
}

impl Serving<'_> {
    fn flush(&self, simulation: &Simulation<Clients>) {
        // Twin::finish reports a failure that lasts.
        let _ = self.results.save(simulation);
        self.recorder.into_iter().for_each(Recorder::flush);
    }
}

impl Supervisor for Serving<'_> {
    fn notice(&mut self, notice: Notice, simulation: &Simulation<Clients>) {
        if notice == Notice::Quiet {
            self.flush(simulation);
        }
        self.log.notice(notice, simulation, self.last_headers);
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
