//! SDMA engines.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use hfi1_csr::flags::SdmaErrors;
use hfi1_lab::{Buffer, Error, SdmaEngine, SdmaOptions};
use hfi1_model::{HfiId, Instance};
use rhai::Map;

use super::Language;
use super::packet::Packet;
use super::pio::had_room;
use super::values::{Options, flag_names, int, set_fields};
use crate::session::{Lab, Outcome, Session};

/// An engine, and the memory that its packets' payloads wait in.
pub(super) struct Sender {
    pub(super) engine: SdmaEngine,
    in_flight: VecDeque<Buffer>,
    spare: Vec<Buffer>,
    completed: u64,
}

pub(super) type Sdma = Rc<RefCell<Sender>>;

impl Sender {
    fn queue(&mut self, lab: &mut Lab, packet: &Packet) -> Result<(), Error> {
        let hfi = self.engine.hfi();
        let bytes = packet.payload.len();
        self.reclaim(lab);
        if self.spare.last().is_none_or(|buffer| buffer.bytes() < bytes) {
            let large_enough = self.spare.iter().position(|buffer| buffer.bytes() >= bytes);
            let buffer = match large_enough {
                Some(index) => self.spare.swap_remove(index),
                None => lab.allocate(hfi, bytes.next_multiple_of(4096))?,
            };
            self.spare.push(buffer);
        }
        let payload = self.spare[self.spare.len() - 1].slice(0, bytes);
        payload.store(lab, &packet.payload);
        self.engine.queue_encoded(lab, &packet.header(hfi)?, &[payload], packet.ahg)?;
        self.in_flight.extend(self.spare.pop());
        Ok(())
    }

    fn send(&mut self, lab: &mut Lab, packet: &Packet) -> Result<(), Error> {
        self.queue(lab, packet).map(|()| self.engine.submit(lab))
    }

    /// Frees the buffers of completed packets. Returns the total number that have completed.
    fn reclaim(&mut self, lab: &mut Lab) -> u64 {
        let before = std::mem::replace(&mut self.completed, self.engine.completed(lab));
        self.spare.extend(self.in_flight.drain(..(self.completed - before) as usize));
        self.completed
    }

    fn restart(&mut self, lab: &mut Lab) -> Result<(), Error> {
        self.engine.restart(lab)?;
        self.reclaim(lab);
        self.spare.extend(self.in_flight.drain(..));
        Ok(())
    }
}

pub(super) fn define(language: &mut Language) {
    language.engine.register_type_with_name::<Sdma>("sdma");
    functions! { language, session:
        "sdma" => move |hfi: HfiId| open(&session, hfi, Map::new());
        "sdma" => move |hfi: HfiId, options: Map| open(&session, hfi, options);
        "send" => move |sdma: Sdma, packet: Packet| session.drive(|lab| sdma.borrow_mut().send(lab, &packet));
        "try_send" => move |sdma: Sdma, packet: Packet| {
            session.drive(|lab| had_room(sdma.borrow_mut().send(lab, &packet)))
        };
        "queue" => move |sdma: Sdma, packet: Packet| session.drive(|lab| sdma.borrow_mut().queue(lab, &packet));
        "submit" => move |sdma: Sdma| session.with(|lab| sdma.borrow().engine.submit(lab));
        "restart" => move |sdma: Sdma| session.drive(|lab| sdma.borrow_mut().restart(lab));
    }
    properties! { language, session:
        "number" => |sdma: &mut Sdma| int(sdma.borrow().engine.engine().index());
        "ring" => |sdma: &mut Sdma| sdma.borrow().engine.ring();
        "tail" => |sdma: &mut Sdma| int(sdma.borrow().engine.tail());
        "free" => move |sdma: &mut Sdma| session.with(|lab| int(sdma.borrow_mut().engine.free_slots(lab)));
        "completed" => move |sdma: &mut Sdma| session.with(|lab| int(sdma.borrow_mut().reclaim(lab)));
        "halted" => move |sdma: &mut Sdma| session.with(|lab| sdma.borrow().engine.is_halted(lab));
        "errors" => move |sdma: &mut Sdma| {
            session.with(|lab| flag_names(causes(sdma.borrow().engine.errors(lab)).iter_names()))
        };
    }
}

/// The errors, less the one that only comes with a failed DMA.
fn causes(errors: SdmaErrors) -> SdmaErrors {
    if errors.contains(SdmaErrors::FAILED_DMA) { errors - SdmaErrors::WRONG_DW } else { errors }
}

fn open(session: &Session, hfi: HfiId, options: Map) -> Outcome<Sdma> {
    let mut options = Options::new(options);
    let mut chosen = SdmaOptions::default();
    set_fields!(options => chosen: number, descriptors, idle_clocks, interrupt, head_in_memory);
    options.finish()?;
    let engine = session.drive(|lab| lab.open_sdma(hfi, chosen))?;
    Ok(Rc::new(Sender { engine, in_flight: VecDeque::new(), spare: Vec::new(), completed: 0 }.into()))
}
