//! The state of one running script.

use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;

use hfi1_lab::{Backend, Driver, Error};
use hfi1_model::{EventKind, EventSet, Fabric, Setup, Topology, lab};
use hfi1_report::Results;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rhai::{Dynamic, EvalAltResult, Position};

use crate::backend::{Devices, LimitedBackend, Remote};
use crate::limits::Stop;
use crate::recorder::Recorder;
use crate::settings::Settings;

pub(crate) type Outcome<T> = Result<T, Box<EvalAltResult>>;
pub(crate) type Lab = Driver<LimitedBackend>;
pub(crate) type Shared = Rc<Session>;

/// An end to a script that `catch` cannot prevent.
pub(crate) enum Ending {
    Passed,
    Failed(Position, String),
    Skipped(String),
    Broken(String),
}

pub(crate) struct Session {
    pub(crate) settings: Settings,
    pub(crate) stop: Stop,
    pub(crate) results: Results,
    pub(crate) lab: RefCell<Option<Lab>>,
    pub(crate) random: RefCell<SmallRng>,
    pub(crate) checks: Cell<u64>,
    pub(crate) ending: RefCell<Option<Ending>>,
    pub(crate) recorder: Recorder,
}

impl Session {
    pub(crate) fn new(settings: Settings, stop: Stop, results: Results) -> Self {
        Self {
            random: RefCell::new(SmallRng::seed_from_u64(settings.seed)),
            settings,
            stop,
            results,
            lab: RefCell::default(),
            checks: Cell::default(),
            ending: RefCell::default(),
            recorder: Recorder::default(),
        }
    }

    pub(crate) fn end<T>(&self, ending: Ending) -> Outcome<T> {
        self.ending.borrow_mut().get_or_insert(ending);
        Err(EvalAltResult::ErrorTerminated(Dynamic::UNIT, Position::NONE).into())
    }

    pub(crate) fn in_process(&self) -> bool {
        self.settings.attachments.is_empty()
    }

    /// Skips the script, unless the model is in process.
    pub(crate) fn need_model(&self, what: &str) -> Outcome<()> {
        if self.in_process() {
            Ok(())
        } else {
            self.end(Ending::Skipped(format!("{what} needs the model in process")))
        }
    }

    pub(crate) fn build(&self, hfis: usize, fabric: Fabric, topology: Option<Topology>) -> Outcome<()> {
        if self.lab.borrow().is_some() {
            return Err("the fabric has been built already; give each experiment a script of its own".into());
        }
        let attached = &self.settings.attachments;
        let devices = if self.in_process() {
            let mut setup = Setup::new(hfis);
            setup.fabric = fabric;
            setup.topology = topology;
            setup.timing = self.settings.timing.clone();
            let mut simulation = lab::simulation(setup).map_err(|error| error.to_string())?;
            self.settings.traced.check(hfis).map_err(|error| error.to_string())?;
            self.results.attach(&mut simulation, &self.settings.traced);
            // Every event, so that what the script records cannot change the trace.
            simulation.add_sink(EventSet::of(EventKind::ALL), self.recorder.clone());
            Devices::Model(Box::new(simulation))
        } else if attached.len() < hfis {
            return self.end(Ending::Skipped(format!("it needs {hfis} HFIs and has {}", attached.len())));
        } else {
            // All of them, since one that the script does not use may be the other end of a cable.
            Devices::Remote(self.set_up(Remote::open(attached))?)
        };
        let backend =
            LimitedBackend { devices, stop: self.stop.clone(), memory_limit: self.settings.limits.memory };
        *self.lab.borrow_mut() = Some(self.set_up(Driver::new(backend))?);
        Ok(())
    }

    fn set_up<T>(&self, step: Result<T, Error>) -> Outcome<T> {
        step.or_else(|error| self.end(Ending::Broken(error.to_string())))
    }

    fn lab(&self) -> Outcome<RefMut<'_, Lab>> {
        RefMut::filter_map(self.lab.borrow_mut(), Option::as_mut)
            .map_err(|_| "there is no fabric yet; begin with `let hfi = fabric(2);`".into())
    }

    /// Calls the driver. What it refuses is the script's error; a lost device ends the script.
    pub(crate) fn drive<T>(&self, action: impl FnOnce(&mut Lab) -> Result<T, Error>) -> Outcome<T> {
        let mut lab = self.lab()?;
        let outcome = action(&mut lab);
        self.set_up(lab.backend().check())?;
        if self.stop.get().is_some() {
            return Err(EvalAltResult::ErrorTerminated(Dynamic::UNIT, Position::NONE).into());
        }
        outcome.map_err(|error| error.to_string().into())
    }

    /// Like [`Self::drive`], for a call of the driver that cannot fail.
    pub(crate) fn with<T>(&self, action: impl FnOnce(&mut Lab) -> T) -> Outcome<T> {
        self.drive(|lab| Ok(action(lab)))
    }
}
