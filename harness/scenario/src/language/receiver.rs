//! Receive contexts, and the packets that arrive in them.

use std::cell::RefCell;
use std::rc::Rc;

use hfi1_lab::{Buffer, ReceiveOptions, Receiver, Tid};
use hfi1_model::{HfiId, Instance};
use hfi1_wire::{BLOCK_BYTES, ReceiveType, Rhf};
use rhai::{Array, Dynamic, INT, Map};

use super::Language;
use super::time::DEFAULT_TIMEOUT;
use super::values::{Options, argument, flag_names, int, object, set_fields};
use crate::session::{Lab, Outcome, Session};

pub(super) type Rx = Rc<RefCell<Receiver>>;

pub(super) fn define(language: &mut Language) {
    language.engine.register_type_with_name::<Rx>("receiver").register_type_with_name::<Tid>("tid");
    functions! { language, session:
        "receiver" => move |hfi: HfiId| open(&session, hfi, Map::new());
        "receiver" => move |hfi: HfiId, options: Map| open(&session, hfi, options);
        "poll" => move |rx: Rx| session.with(|lab| poll(lab, &rx).unwrap_or_default());
        "release" => move |rx: Rx| session.with(|lab| rx.borrow().release(lab));
        "receive" => move |rx: Rx| -> Outcome<Dynamic> {
            let packet = session.with(|lab| {
                lab.wait_for(DEFAULT_TIMEOUT, |lab| poll(lab, &rx)).inspect(|_| rx.borrow().release(lab))
            })?;
            packet.ok_or_else(|| "no packet arrived within 1 s; --trace error shows those that were dropped".into())
        };
        "drain" => move |rx: Rx| session.with(|lab| {
            let packets: Array = std::iter::from_fn(|| poll(lab, &rx)).collect();
            rx.borrow().release(lab);
            packets
        });
        "restart" => move |rx: Rx| session.with(|lab| rx.borrow_mut().restart(lab));

        "expect" => move |rx: Rx, entry: INT, buffer: Buffer| {
            argument("the TID", entry).and_then(|entry| session.drive(|lab| rx.borrow().expect(lab, entry, buffer)))
        };
        "withdraw" => move |rx: Rx, tid: Tid| session.with(|lab| rx.borrow().withdraw(lab, tid));
        "start_flow" => move |rx: Rx, flow: INT, psn: INT| {
            let flow = argument("the flow", flow)?;
            let psn = argument("psn", psn)?;
            session.drive(|lab| rx.borrow().start_flow(lab, flow, psn))
        };
        "flow" => move |rx: Rx, flow: INT| -> Outcome<Map> {
            let flow = argument("the flow", flow)?;
            let state = session.drive(|lab| rx.borrow().flow(lab, flow))?;
            Ok(object([
                ("psn", int(state.psn).into()),
                ("sequence_error", state.sequence_error.into()),
                ("generation_error", state.generation_error.into()),
            ]))
        };
    }
    properties! { language, session:
        "number" => |rx: &mut Rx| int(rx.borrow().context().index());
        "waiting" => move |rx: &mut Rx| session.with(|lab| int(rx.borrow().waiting(lab)));
    }
}

fn open(session: &Session, hfi: HfiId, options: Map) -> Outcome<Rx> {
    let mut options = Options::new(options);
    let mut chosen = ReceiveOptions::default();
    set_fields!(options => chosen: number, headers, eager_buffers, eager_bytes, one_packet_per_buffer, tids);
    set_fields!(options => chosen: hold_headers, hold_eager, interrupt, interrupt_count, interrupt_timeout, job_key);
    options.finish()?;
    session.drive(|lab| lab.open_receiver(hfi, chosen)).map(|rx| Rc::new(rx.into()))
}

fn poll(lab: &Lab, rx: &Rx) -> Option<Dynamic> {
    let packet = rx.borrow_mut().poll(lab)?;
    let rhf = packet.rhf();
    let headers = packet.headers();
    let bth = headers.and_then(|headers| headers.bth).unwrap_or_default();
    let fields = object([
        ("kind", rhf.receive_type().to_string().to_lowercase().into()),
        ("errors", errors(rhf).into()),
        ("bytes", int(packet.payload_bytes()).into()),
        ("payload", Dynamic::from_blob(packet.payload().to_vec(lab))),
        ("header", Dynamic::from_blob(packet.header().to_vec())),
        ("slid", int(headers.map_or(0, |headers| headers.slid().0)).into()),
        ("vl", int(headers.map_or(0, |headers| headers.sc.0)).into()),
        ("opcode", int(bth.opcode().0).into()),
        ("opcode_name", bth.opcode().to_string().into()),
        ("qp", int(bth.qp()).into()),
        ("psn", int(bth.psn()).into()),
        ("fecn", bth.fecn().into()),
        ("becn", bth.becn().into()),
        ("rhf", int(rhf.into_bits()).into()),
        ("sequence", int(rhf.sequence()).into()),
        ("eager_index", int(rhf.eager_index()).into()),
        ("eager_offset", int(rhf.eager_offset() * BLOCK_BYTES).into()),
    ]);
    Some(fields.into())
}

fn errors(rhf: Rhf) -> Array {
    let flow_error = |code| rhf.receive_type() == ReceiveType::Expected && rhf.type_error() == code;
    let flags = [
        ("sequence", flow_error(Rhf::FLOW_SEQUENCE_ERROR)),
        ("generation", flow_error(Rhf::FLOW_GENERATION_ERROR)),
        ("header", rhf.receive_type() == ReceiveType::Error),
        ("tid", rhf.tid_error()),
        ("length", rhf.length_error() || rhf.kdeth_length_error()),
        ("link", rhf.link_error() || rhf.link_uncorrectable()),
        ("ecc", rhf.ecc_error()),
        ("icrc", rhf.icrc_error()),
    ];
    flag_names(flags.into_iter().filter(|&(_, set)| set))
}
