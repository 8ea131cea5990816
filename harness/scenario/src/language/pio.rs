//! Send contexts.

use std::cell::RefCell;
use std::rc::Rc;

use hfi1_lab::{Error, PioContext, PioOptions};
use hfi1_model::{HfiId, Instance};
use rhai::Map;

use super::Language;
use super::packet::Packet;
use super::values::{Options, flag_names, int, set_fields};
use crate::session::{Lab, Outcome, Session};

pub(super) type Pio = Rc<RefCell<PioContext>>;

pub(super) fn define(language: &mut Language) {
    language.engine.register_type_with_name::<Pio>("pio");
    functions! { language, session:
        "pio" => move |hfi: HfiId| open(&session, hfi, Map::new());
        "pio" => move |hfi: HfiId, options: Map| open(&session, hfi, options);
        "send" => move |pio: Pio, packet: Packet| session.drive(|lab| send(lab, &pio, &packet));
        "try_send" => move |pio: Pio, packet: Packet| session.drive(|lab| had_room(send(lab, &pio, &packet)));
        "send_unchecked" => move |pio: Pio, packet: Packet| session.drive(|lab| {
            let header = packet.header(pio.borrow().hfi())?;
            pio.borrow_mut().send_unchecked(lab, &header, &packet.payload);
            Ok(())
        });
        "force_return" => move |pio: Pio| session.with(|lab| pio.borrow().force_return(lab));
        "restart" => move |pio: Pio| session.drive(|lab| pio.borrow_mut().restart(lab));
    }
    properties! { language, session:
        "number" => |pio: &mut Pio| int(pio.borrow().context().index());
        "credits" => move |pio: &mut Pio| session.with(|lab| int(pio.borrow().credits(lab)));
        "hw_free" => move |pio: &mut Pio| session.with(|lab| int(pio.borrow().credit_word(lab).into_bits()));
        "halted" => move |pio: &mut Pio| session.with(|lab| pio.borrow().is_halted(lab));
        "errors" => move |pio: &mut Pio| session.with(|lab| flag_names(pio.borrow().errors(lab).iter_names()));
    }
}

fn open(session: &Session, hfi: HfiId, options: Map) -> Outcome<Pio> {
    let mut options = Options::new(options);
    let mut chosen = PioOptions::default();
    set_fields!(options => chosen: number, credits, threshold, early_return, interrupt, job_key);
    options.finish()?;
    session.drive(|lab| lab.open_pio(hfi, chosen)).map(|pio| Rc::new(pio.into()))
}

fn send(lab: &mut Lab, pio: &Pio, packet: &Packet) -> Result<(), Error> {
    let mut pio = pio.borrow_mut();
    let header = packet.header(pio.hfi())?;
    pio.send_encoded(lab, &header, &packet.payload).map(drop)
}

/// Whether a packet found room.
pub(super) fn had_room(sent: Result<(), Error>) -> Result<bool, Error> {
    match sent {
        Err(Error::Full { .. }) => Ok(false),
        other => other.map(|()| true),
    }
}
