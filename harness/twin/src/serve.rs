//! A simulation behind vfio-user sockets, as every command that has a guest needs it.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::Receiver;
use std::thread;

use hfi1_guest::LogFile;
use hfi1_model::{Host, Setup, Simulation, Time};
use hfi1_record::Recorder;
use hfi1_report::{OutFolder, OutputError, OutputFile, Outputs, ResultOptions, Results, tell};
use hfi1_vfio_user::{Clients, Server};

use crate::control::{Answer, ControlSocket, Request, SocketFolder};
use crate::error::Error;
use crate::handle::{Command, Handle};
use crate::ranks::{Rank, RankResults, Uplink};
use crate::serving::Serving;
use crate::status::LastHeaders;
use crate::status_log::StatusLog;
use crate::twin_options::TwinOptions;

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
    /// `None` if the twin has the whole fabric.
    rank: Option<Rank>,
    rank_results: RankResults,
}

impl Twin {
    /// Checks the `options`, calls `listen` for a socket for each HFI, and claims the outputs.
    pub fn new(
        options: TwinOptions,
        listen: impl FnOnce() -> Result<Server, hfi1_vfio_user::Error>,
    ) -> Result<Self, Error> {
        Self::of_rank(options, None, listen)
    }

    /// The same for a twin that may have only the part of a `rank`. The first rank has the outputs of all.
    pub(crate) fn of_rank(
        options: TwinOptions,
        rank: Option<Rank>,
        listen: impl FnOnce() -> Result<Server, hfi1_vfio_user::Error>,
    ) -> Result<Self, Error> {
        let TwinOptions { setup, faults, results: options, recording, junit } = options;
        let mut simulation = match &rank {
            Some(rank) => {
                Simulation::part(setup.clone(), Clients::default(), rank.partition().clone(), rank.number())
            }
            None => Simulation::new(setup.clone(), Clients::default()),
        }?;
        options.traced.check(setup.hfis)?;
        faults.iter().try_for_each(|fault| fault.check_for(&setup))?;
        let server = listen()?;
        let folder = options.folder.as_deref().filter(|_| rank.as_ref().is_none_or(Rank::leads));
        let outputs = Outputs::claim(folder, recording.as_deref(), &junit).map_err(Error::OutputRefused)?;
        let (folder, mut rank_results) = (outputs.folder.as_ref(), RankResults::default());
        let results = match &rank {
            Some(rank) => rank_results.attach(rank, &mut simulation, &options, &setup, folder),
            None => options.attach(&mut simulation, &setup, folder),
        };
        let results = results.map_err(Error::OutputRefused)?;
        let last_headers = LastHeaders::attach(&mut simulation);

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
        let (handle, commands) = Handle::new(server.waker());
        rank.iter().for_each(|rank| rank.connect(&handle));
        Ok(Self {
            simulation,
            options,
            results,
            last_headers,
            recorder,
            server,
            handle,
            commands,
            outputs,
            rank,
            rank_results,
        })
    }

    /// A function that has a request answered for the whole fabric.
    pub(crate) fn asker(&self) -> impl Fn(Request) -> Option<Answer> + Send + Sync + use<> {
        let (handle, rank) = (self.handle(), self.rank.clone());
        move |request| match &rank {
            Some(rank) => rank.ask(&handle, request),
            None => handle.ask(request),
        }
    }

    /// Creates the result `name` of the guest with this number, and returns it if this process is to write it.
    pub(crate) fn create_log(&mut self, guest: usize, name: &str) -> Result<Option<LogFile>, OutputError> {
        let Some(path) = self.options.folder.as_ref().map(|folder| folder.join(name)) else {
            return Ok(None);
        };
        match (&self.outputs.folder, &self.rank) {
            (Some(folder), Some(rank)) if !rank.has_guest(guest) => {
                self.rank_results.receive(rank, rank.partition().of_host(guest), folder, name).map(|()| None)
            }
            (Some(folder), _) => Ok(Some(LogFile::new(path, folder.create(name)?))),
            (None, rank) => Ok(rank
                .as_ref()
                .filter(|rank| rank.has_guest(guest))
                .map(|rank| LogFile::new(path, rank.send_result(name)))),
        }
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
        let _control = self.rank.as_ref().is_none_or(Rank::leads).then(|| self.open_control_socket());
        let uplink = self.rank.as_ref().map(Uplink::new);
        let Self { simulation, results, last_headers, recorder, server, commands, .. } = self;
        let mut supervisor =
            Serving { results, last_headers, recorder: recorder.as_ref(), commands, log, uplink };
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
        on_failure: impl FnOnce(&Error) + Send,
        work: impl FnOnce() -> T,
    ) -> (Result<(), Error>, T) {
        let handle = self.handle();
        thread::scope(|scope| {
            let server = scope.spawn(|| self.serve(log).inspect_err(on_failure));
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
        let gathered = match &self.rank {
            Some(rank) => self.rank_results.finish(rank, &self.results, &self.simulation),
            None => Ok(()),
        };
        let saved = self.results.save(&self.simulation);
        if self.rank.as_ref().is_none_or(Rank::leads) {
            hfi1_report::tell_findings(&self.simulation);
        }
        started.and(saved).and(gathered).and(recorded).map_err(Error::OutputLost)
    }

    /// Fails if `--strict` objects to what the twin has seen.
    pub fn check_strictly(&self) -> Result<(), Error> {
        self.options.objection(&self.simulation).map(Error::Strict).map_or(Ok(()), Err)
    }

    fn open_control_socket(&self) -> Option<ControlSocket> {
        let socket = SocketFolder::of_this_user().and_then(|folder| folder.listen(self.asker()));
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
    Ok((options.attach(simulation, setup, folder)?, LastHeaders::attach(simulation)))
}
