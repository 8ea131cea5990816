//! Packets that have yet to be sent.

use std::rc::Rc;

use hfi1_lab::{Ahg, Error, Header, HeaderBytes, KDETH_PREFIX, Receiver, Tid};
use hfi1_model::HfiId;
use hfi1_wire::{BLOCK_BYTES, Opcode, Pbc, Vl, array_at};
use rhai::{Blob, Dynamic, INT, Map};

use super::Language;
use super::checks::random_bytes;
use super::receiver::Rx;
use super::values::{Options, argument, choose, int, set_fields};
use crate::session::{Outcome, Session};

/// The PBC's length field counts up to 4095 dwords, its own two included.
const LONGEST_RAW: usize = 0xfff * 4 - Pbc::BYTES;

#[derive(Clone)]
enum Headers {
    /// Encoded for each sender, whose LID is the source unless the script gave `slid`.
    Fields { header: Header, slid: Option<u16> },
    /// The PBC and the start of a raw packet.
    Raw(HeaderBytes),
}

/// A packet that any sender can send, any number of times.
#[derive(Clone)]
pub(super) struct Packet {
    headers: Headers,
    /// The bytes after `headers`.
    pub(super) payload: Rc<[u8]>,
    pub(super) ahg: Ahg,
}

impl Packet {
    /// The PBC and the headers, as the HFI `from` sends them.
    pub(super) fn header(&self, from: HfiId) -> Result<HeaderBytes, Error> {
        match self.headers {
            Headers::Fields { header, slid: Some(slid) } => header.slid(slid).encode(self.payload.len()),
            Headers::Fields { header, slid: None } => header.sent_by(from).encode(self.payload.len()),
            Headers::Raw(bytes) => Ok(bytes),
        }
    }

    /// All that the HFI `from` is given: the PBC, the headers, and the payload padded to a dword.
    fn bytes(&self, from: HfiId) -> Outcome<Blob> {
        let header = self.header(from).map_err(|error| error.to_string())?;
        let mut bytes = [&header[..], &self.payload].concat();
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        Ok(bytes)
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
        "raw" => |bytes: Blob| raw(&bytes, Map::new());
        "raw" => |bytes: Blob, options: Map| raw(&bytes, options);
        "encode" => |packet: Packet, from: HfiId| packet.bytes(from).map(|bytes| bytes[Pbc::BYTES..].to_vec());
        "opcode" => |name: &str| opcode_named(name).map(int);
    }
    properties! { language, session:
        "payload" => |packet: &mut Packet| -> Outcome<Blob> {
            match packet.headers {
                Headers::Fields { .. } => Ok(packet.payload.to_vec()),
                Headers::Raw(_) => Err("a raw packet has no separate payload; encode(hfi) gives all its bytes".into()),
            }
        };
        "blocks" => |packet: &mut Packet| {
            packet.bytes(HfiId::default()).map(|bytes| int(bytes.len().div_ceil(BLOCK_BYTES)))
        };
        "pbc" => |packet: &mut Packet| {
            packet.bytes(HfiId::default()).map(|bytes| array_at(&bytes, 0).map_or(0, INT::from_le_bytes))
        };
    }
}

/// The opcode that the kernel's traces call `name`, in upper or lower case.
fn opcode_named(name: &str) -> Outcome<u8> {
    let known: Vec<_> = Opcode::known().map(|opcode| (opcode.to_string(), opcode.0)).collect();
    choose("opcode", &name.to_uppercase(), known.iter().map(|(name, number)| (name.as_str(), *number)))
}

fn raw(bytes: &[u8], options: Map) -> Outcome<Packet> {
    let mut options = Options::new(options);
    let bypass = options.take("bypass")?;
    let pbc = options.take("pbc")?;
    options.finish()?;
    let length = bytes.len();
    if !length.is_multiple_of(4) || length > LONGEST_RAW {
        return Err(format!(
            "a raw packet cannot have {length} bytes; use a multiple of 4 up to {LONGEST_RAW}"
        )
        .into());
    }
    let pbc = match (pbc, bypass) {
        (Some(_), Some(_)) => return Err("a packet has both pbc and bypass; give one of them".into()),
        (Some(pbc), None) => pbc,
        (None, bypass) => pbc_for(bytes, bypass.unwrap_or(false)).into_bits(),
    };
    let (header, payload) = HeaderBytes::raw(pbc, bytes);
    Ok(Packet { headers: Headers::Raw(header), payload: payload.into(), ahg: Ahg::Off })
}

/// The PBC that agrees with a raw packet's length and headers.
fn pbc_for(bytes: &[u8], bypass: bool) -> Pbc {
    let headers = hfi1_wire::Headers::parse(bytes, bypass, false);
    let is_kdeth = headers.is_some_and(|headers| headers.is_kdeth(KDETH_PREFIX));
    Pbc::new()
        .with_dwords((Pbc::BYTES + bytes.len()) / 4)
        .with_vl(Vl::from_bits(headers.map_or(0, |headers| headers.sc.0)))
        .with_hcrc_mode(if is_kdeth { 0 } else { Pbc::NO_HCRC })
        .with_bypass(bypass)
        .with_insert_bypass_icrc(bypass)
}

fn expected(session: &Session, to: &Rx, tid: Tid, options: Map) -> Outcome<Packet> {
    let mut options = Options::new(options);
    let flow: usize = options.take("flow")?.unwrap_or(0);
    if flow >= 32 {
        return Err(format!("flow cannot be {flow}; use 0 to 31").into());
    }
    build(session, Header::expected(HfiId::default(), &to.borrow(), tid, flow), options)
}

fn build(session: &Session, mut header: Header, mut options: Options) -> Outcome<Packet> {
    set_fields!(options => header: dlid, vl, pkey, qp, psn, fecn, becn, return_credits, static_rate, entropy);
    set_fields!(options => header: job_key, offset, suppress, urgent);
    if let Some(opcode) = options.take::<Dynamic>("opcode")? {
        header.opcode = match opcode.clone().into_string() {
            Ok(name) => opcode_named(&name)?,
            Err(_) => argument("opcode", opcode)?,
        };
    }
    let slid = options.take("slid")?;
    let payload = options.take::<Blob>("payload")?;
    let bytes = options.take::<u16>("bytes")?;
    let save = options.take("ahg_save")?;
    let reuse = options.take("ahg_reuse")?;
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
    // Encode once now, so that a value out of range is reported on the line that gave it.
    header.encode(payload.len()).map_err(|error| error.to_string())?;
    Ok(Packet { headers: Headers::Fields { header, slid }, payload: payload.into(), ahg })
}
