//! Packets that have yet to be sent.

use std::rc::Rc;

use hfi1_lab::{Ahg, Header, Receiver, Tid};
use hfi1_model::HfiId;
use rhai::{INT, Map};

use super::Language;
use super::checks::random_bytes;
use super::receiver::Rx;
use super::values::{Options, int, set_fields};
use crate::session::{Outcome, Session};

/// Any sender can send it, as often as it likes.
#[derive(Clone)]
pub(super) struct Packet {
    header: Header,
    /// If it is not the sender's.
    slid: Option<u16>,
    pub(super) payload: Rc<[u8]>,
    pub(super) ahg: Ahg,
}

impl Packet {
    pub(super) fn header(&self, from: HfiId) -> Header {
        self.slid.map_or(self.header.sent_by(from), |slid| self.header.slid(slid))
    }
}

pub(super) fn define(language: &mut Language) {
    language.engine.register_type_with_name::<Packet>("packet");
    type Start = fn(HfiId, &Receiver) -> Header;
    for (name, start) in [("ud", Header::ud as Start), ("rc", Header::rc), ("eager", Header::eager)] {
        let session = language.session.clone();
        let make = move |to: Rx, options: Map| {
            build(&session, start(HfiId::default(), &to.borrow()), Options::new(options))
        };
        language.names.push(name);
        language.engine.register_fn(name, make.clone()).register_fn(name, move |to: Rx| make(to, Map::new()));
    }
    functions! { language, session:
        "expected" => move |to: Rx, tid: Tid| expected(&session, &to, tid, Map::new());
        "expected" => move |to: Rx, tid: Tid, options: Map| expected(&session, &to, tid, options);
    }
    properties! { language, session:
        "payload" => |packet: &mut Packet| packet.payload.to_vec();
        "blocks" => |packet: &mut Packet| -> Outcome<INT> {
            let header = packet.header.encode(packet.payload.len()).map_err(|error| error.to_string())?;
            Ok(int((header.len() + packet.payload.len()).div_ceil(hfi1_wire::BLOCK_BYTES)))
        };
    }
}

fn expected(session: &Session, to: &Rx, tid: Tid, options: Map) -> Outcome<Packet> {
    let (mut options, mut flow) = (Options::new(options), 0_usize);
    options.set("flow", &mut flow)?;
    if flow >= 32 {
        return Err(format!("flow cannot be {flow}; use 0 to 31").into());
    }
    build(session, Header::expected(HfiId::default(), &to.borrow(), tid, flow), options)
}

fn build(session: &Session, mut header: Header, mut options: Options) -> Outcome<Packet> {
    set_fields!(options => header: dlid, vl, opcode, pkey, qp, psn, fecn, return_credits, static_rate, entropy);
    set_fields!(options => header: job_key, offset, suppress, urgent);
    let (mut slid, mut payload, mut bytes, mut save, mut reuse) =
        (None, None::<Vec<u8>>, None::<u16>, None, None);
    options.set("slid", &mut slid)?;
    options.set("payload", &mut payload)?;
    options.set("bytes", &mut bytes)?;
    options.set("ahg_save", &mut save)?;
    options.set("ahg_reuse", &mut reuse)?;
    options.finish()?;

    let payload = match (payload, bytes) {
        (Some(_), Some(_)) => return Err("a packet has both payload and bytes; give one of them".into()),
        (Some(payload), None) => payload,
        (None, bytes) => random_bytes(session, bytes.unwrap_or(0).into())?,
    };
    let ahg = match (save, reuse) {
        (Some(_), Some(_)) => return Err("a packet has both ahg_save and ahg_reuse; give one of them".into()),
        _ => save.map(Ahg::Save).or(reuse.map(Ahg::Reuse)).unwrap_or_default(),
    };
    // So that a value out of range is reported where it was written.
    header.encode(payload.len()).map_err(|error| error.to_string())?;
    Ok(Packet { header, slid, payload: payload.into(), ahg })
}
