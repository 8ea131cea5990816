//! Watching interrupt sources.

use hfi1_csr::Source;
use hfi1_lab::Interrupt;
use hfi1_model::{HfiId, Instance};
use rhai::INT;

use super::Language;
use super::pio::Pio;
use super::receiver::Rx;
use super::sdma::Sdma;
use super::values::{argument, choose, int};
use crate::session::{Outcome, Session};

const FIRST_ENGINE_ERROR: usize = 16;
const FIRST_CONTEXT_ERROR: usize = 32;

pub(super) fn define(language: &mut Language) {
    language.engine.register_type_with_name::<Interrupt>("interrupt");
    functions! { language, session:
        "watch" => move |hfi: HfiId, number: INT| {
            let source = Source::new(argument("the source", number)?)
                .ok_or_else(|| format!("the source cannot be {number}; use 0 to {}", Source::COUNT - 1))?;
            session.drive(|lab| lab.watch(hfi, source))
        };
        "watch" => move |pio: Pio, name: &str| {
            let hfi = pio.borrow().hfi();
            let context = pio.borrow().context();
            let error = Source::wrapping(FIRST_CONTEXT_ERROR + context.index());
            watch(&session, hfi, name, &[("credit", Source::send_credit(context)), ("error", error)])
        };
        "watch" => move |sdma: Sdma, name: &str| {
            let hfi = sdma.borrow().engine.hfi();
            let engine = sdma.borrow().engine.engine();
            let sources = [
                ("descriptor", Source::sdma_descriptor(engine)),
                ("progress", Source::sdma_progress(engine)),
                ("idle", Source::sdma_idle(engine)),
                ("error", Source::wrapping(FIRST_ENGINE_ERROR + engine.index())),
            ];
            watch(&session, hfi, name, &sources)
        };
        "watch" => move |rx: Rx, name: &str| {
            let hfi = rx.borrow().hfi();
            let context = rx.borrow().context();
            let sources =
                [("available", Source::receive_available(context)), ("urgent", Source::receive_urgent(context))];
            watch(&session, hfi, name, &sources)
        };
        "clear" => move |interrupt: Interrupt| session.with(|lab| interrupt.clear(lab));
    }
    properties! { language, session:
        "count" => move |interrupt: &mut Interrupt| session.with(|lab| int(interrupt.count(lab)));
    }
}

fn watch(session: &Session, hfi: HfiId, name: &str, sources: &[(&str, Source)]) -> Outcome<Interrupt> {
    let source = choose("interrupt", name, sources.iter().copied())?;
    session.drive(|lab| lab.watch(hfi, source))
}
