//! The state of one running script.

use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hfi1_driver::Remote;
use hfi1_lab::{Backend, Driver, Error};
use hfi1_model::{Event, EventKind, EventSet, Fabric, Node, Setup, Sink, Time, lab};
use hfi1_report::Results;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rhai::{Dynamic, EvalAltResult, Position};

use crate::bench::{Bench, Devices};
use crate::limits::Stop;
use crate::run::Settings;

pub(crate) type Outcome<T> = Result<T, Box<EvalAltResult>>;
pub(crate) type Lab = Driver<Bench>;
pub(crate) type Shared = Rc<Session>;

/// An end to a script that `catch` cannot hold up.
pub(crate) enum Ending {
    Failed(Position, String),
    Skipped(String),
    Broken(String),
}

pub(crate) struct Recorded {
    pub(crate) time: Time,
    pub(crate) node: Node,
    pub(crate) kind: EventKind,
    pub(crate) text: String,
}

/// The events that the script has asked to see.
#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) wanted: EventSet,
    pub(crate) events: Vec<Recorded>,
}

pub(crate) struct Session {
    pub(crate) settings: Settings,
    pub(crate) stop: Stop,
    pub(crate) results: Results,
    pub(crate) lab: RefCell<Option<Lab>>,
    pub(crate) random: RefCell<SmallRng>,
    pub(crate) checks: Cell<u64>,
    pub(crate) ending: RefCell<Option<Ending>>,
    recording: Arc<Mutex<Recording>>,
}

fn locked(recording: &Mutex<Recording>) -> MutexGuard<'_, Recording> {
    recording.lock().unwrap_or_else(PoisonError::into_inner)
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
            recording: Arc::default(),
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

    pub(crate) fn recording(&self) -> MutexGuard<'_, Recording> {
        locked(&self.recording)
    }

    pub(crate) fn build(&self, hfis: usize, fabric: Fabric) -> Outcome<()> {
        if self.lab.borrow().is_some() {
            return Err("the fabric has been built already; give each experiment a script of its own".into());
        }
        let attached = &self.settings.attachments;
        let devices = if self.in_process() {
            let mut setup = Setup::new(hfis);
            (setup.fabric, setup.timing) = (fabric, self.settings.timing.clone());
            let mut simulation = lab::simulation(setup).map_err(|error| error.to_string())?;
            self.settings.traced.check(hfis).map_err(|error| error.to_string())?;
            self.results.attach(&mut simulation, &self.settings.traced);
            simulation.add_sink(EventSet::of(EventKind::ALL), self.recorder());
            Devices::Model(Box::new(simulation))
        } else if attached.len() < hfis {
            return self.end(Ending::Skipped(format!("it needs {hfis} HFIs and has {}", attached.len())));
        } else {
            // All of them, since one that the script does not use may be the other end of a cable.
            Devices::Remote(self.set_up(Remote::open(attached))?)
        };
        let bench = Bench { devices, stop: self.stop.clone(), memory_limit: self.settings.limits.memory };
        *self.lab.borrow_mut() = Some(self.set_up(Driver::new(bench))?);
        Ok(())
    }

    fn set_up<T>(&self, step: Result<T, Error>) -> Outcome<T> {
        step.or_else(|error| self.end(Ending::Broken(error.to_string())))
    }

    /// Takes every event, so that what the script records cannot change the trace.
    fn recorder(&self) -> impl Sink + use<> {
        let recording = self.recording.clone();
        move |time: Time, node: Node, event: &Event| {
            let kind = event.kind();
            let mut recording = locked(&recording);
            if recording.wanted.contains(kind) {
                recording.events.push(Recorded { time, node, kind, text: event.text(node).to_string() });
            }
        }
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

    /// The same, for a call that cannot be refused.
    pub(crate) fn with<T>(&self, action: impl FnOnce(&mut Lab) -> T) -> Outcome<T> {
        self.drive(|lab| Ok(action(lab)))
    }
}
