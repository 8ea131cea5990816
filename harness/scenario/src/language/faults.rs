//! Injected faults.

use hfi1_model::lab::Hosts;
use hfi1_model::{Fault, FaultId, Simulation, Time};

use super::Language;
use super::values::int;
use crate::backend::Devices;
use crate::session::{Ending, Outcome, Session};

pub(super) fn define(language: &mut Language) {
    language.engine.register_type_with_name::<FaultId>("fault");
    functions! { language, session:
        "fault" => move |text: &str| -> Outcome<FaultId> {
            let fault = text.parse::<Fault>().map_err(|error| error.to_string())?;
            Ok(with_model(&session, |model| model.inject(Time::ZERO, &fault))?.map_err(|error| error.to_string())?)
        };
        "clear" => move |id: FaultId| -> Outcome<()> {
            Ok(with_model(&session, |model| model.lift(Time::ZERO, Some(id)))?.map_err(|error| error.to_string())?)
        };
    }
    properties! { language, session:
        "fired" => move |id: &mut FaultId| {
            with_model(&session, |model| model.faults().iter().find(|set| set.id == *id).map_or(0, |set| int(set.fired)))
        };
    }
}

fn with_model<T>(session: &Session, action: impl FnOnce(&mut Simulation<Hosts>) -> T) -> Outcome<T> {
    let outcome = session.with(|lab| match &mut lab.backend_mut().devices {
        Devices::Model(simulation) => Some(action(simulation)),
        Devices::Remote(_) => None,
    })?;
    outcome.map_or_else(|| session.end(Ending::Skipped("fault() needs the model in process".into())), Ok)
}
