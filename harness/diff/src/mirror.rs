//! The kernel events that the twin mirrors, and where the kernel's text says what a device cannot see.

use std::collections::HashMap;

use crate::fields::{self, Field, Format};
use crate::trace::{Owner, Record};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// Each line of the event has a partner on the other side.
    Each,
    /// Running totals of freed blocks.
    Credits,
    /// Totals of steered packets.
    Histogram,
    /// The two sides print the event for different reasons, as this text explains.
    None(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Quirk {
    None,
    Output,
    Input,
    Descriptor,
    PerProcess,
    Nested,
    EngineState,
}

pub(crate) struct Mirror {
    pub(crate) method: Method,
    pub(crate) format: Format,
    quirk: Quirk,
}

const FIRST_GENERATION: &str = "gen and bits 3:2 of d1, on first descriptors: the kernel prints its own \
                                mapping type there, which it replaces before the device can see it";
const SHORT_16B_COPY: &str = "a 16B packet's extension headers beyond hlen bytes: the kernel does not record \
                              them, and prints whatever follows in its buffer";
const LOOKS: &str =
    "the twin prints each move of the head, and the kernel each look at it, which no DMA shows";
pub(crate) const POWER_OFF: &str =
    "the driver stops its engines at power-off, when no trace can be read any more";
const FIRST_STATE: &str = "setting up an engine that is down writes 0 over 0, just as clearing the chip does";
const NESTED: &str = "calls made while another waiter keeps the interrupt on write no register";

/// `SEND_CTXT_CREDIT_CTRL_CREDIT_INTR_SMASK`
const CREDIT_INTERRUPT: u64 = 1 << 17;
/// `OPA_16B_L4_IB_GLOBAL`
const L4_IB_GLOBAL: u64 = 10;
/// `SDMA_DESC1_GENERATION_SMASK`
const GENERATION: u64 = 0b11 << 2;

impl Mirror {
    pub(crate) fn known(event: &str) -> Option<Self> {
        let each = |format, quirk| Self { method: Method::Each, format: Format::new(format), quirk };
        Some(match event {
            "hfi1_uctxtdata" => each(
                "ctxt {ctxt}:{subctxt} cred:{cred}, credaddr:{credaddr}, piobase:{piobase}, \
                 rcvhdr_cnt:{rcvhdr_cnt}, rcvbase:{rcvbase}, rcvegrc:{rcvegrc}, rcvegrb:{rcvegrb}, \
                 subctxt_cnt:{subctxt_cnt}",
                Quirk::PerProcess,
            ),
            "hfi1_ctxt_info" => each(
                "ctxt {ctxt}:{subctxt} egrtids:{egrtids}, egr_size:{egr_size}, hdrq_cnt:{hdrq_cnt}, \
                 hdrq_size:{hdrq_size}, sdma_ring_size:{sdma_ring_size}",
                Quirk::PerProcess,
            ),
            "ctxt_rsm_hist" => Self { method: Method::Histogram, ..each("", Quirk::None) },
            "pio_output_ibhdr" | "ack_output_ibhdr" | "sdma_output_ibhdr" => each("", Quirk::Output),
            "input_ibhdr" => each("", Quirk::Input),
            "hfi1_piofree" => Self {
                method: Method::Credits,
                ..each("ctxt {sw_index}({hw_context}) extra {extra}", Quirk::None)
            },
            "hfi1_wantpiointr" => {
                each("ctxt {sw_index}({hw_context}) on {on} credit_ctrl {credit_ctrl}", Quirk::Nested)
            }
            "hfi1_sdma_descriptor" => each(
                "SDE({engine}) flags:{flags} addr:{addr} gen:{gen} len:{len} d0:{d0} d1:{d1} to {pointer},{slot}",
                Quirk::Descriptor,
            ),
            "ib_mad_recv_done_handler" => each(
                "{dev_index}:{port} QP{qp} : RECV WC Status {wc_status} : length {length} : hdr : \
                 base_ver {base_ver} class {class} class_ver {class_ver} method {method} status {status} \
                 class_specific {class_specific} tid {tid} attr_id {attr_id} attr_mod {attr_mod} \
                 slid {slid} src QP{src_qp}, sl {sl}",
                Quirk::None,
            ),
            "svcrdma_decode_rseg" => each(
                "cq.id={cq.id} cid={cid} segno={segno} position={position} {length}@{offset}:{handle}",
                Quirk::None,
            ),
            "svcrdma_decode_wseg" | "svcrdma_encode_wseg" => {
                each("cq.id={cq.id} cid={cid} segno={segno} {length}@{offset}:{handle}", Quirk::None)
            }
            "svcrdma_post_read_chunk" | "svcrdma_post_write_chunk" | "svcrdma_post_reply_chunk" => {
                each("cq.id={cq.id} cid={cid} sqecount={sqecount}", Quirk::None)
            }
            "hfi1_interrupt" => each("source: {name} [{source}]", Quirk::None),
            "hfi1_sdma_state" => each("current state {current} new state {new}", Quirk::EngineState),
            "hfi1_sdma_engine_interrupt" | "hfi1_sdma_engine_progress" => {
                each("SDE({engine}) status {status}", Quirk::None)
            }
            "hfi1_rcvhdr" | "hfi1_write_rcvarray" | "hfi1_receive_interrupt" => each("", Quirk::None),
            "hfi1_sdma_progress" => {
                Self { method: Method::None(LOOKS), ..each("SDE({engine}) ", Quirk::None) }
            }
            _ => return None,
        })
    }

    /// An event that is not known is taken at its labels.
    pub(crate) fn of(event: &str) -> Self {
        Self::known(event).unwrap_or(Self {
            method: Method::Each,
            format: Format::new(""),
            quirk: Quirk::None,
        })
    }

    /// Takes out what the kernel prints but never shows to the device, and then says what that was.
    pub(crate) fn excuse(&self, fields: &mut Vec<Field>) -> Option<&'static str> {
        match self.quirk {
            Quirk::Descriptor => hide_first_generation(fields),
            Quirk::Output | Quirk::Input => hide_unrecorded_bytes(fields, self.quirk == Quirk::Input),
            _ => None,
        }
    }

    /// Whether a further process that shares a context makes the kernel repeat the event.
    pub(crate) fn is_repeat(&self, record: &Record) -> bool {
        self.quirk == Quirk::PerProcess
            && fields::number(&self.format.split(&record.text).0, "subctxt").is_some_and(|number| number != 0)
    }

    /// Whether the kernel has looked at a head or at credits that had not moved, of which the twin prints nothing.
    pub(crate) fn shows_no_work(&self, record: &Record) -> bool {
        let (fields, _) = self.format.split(&record.text);
        let number = |name| fields::number(&fields, name);
        number("extra") == Some(0) || number("hwhead").is_some_and(|head| Some(head) == number("swhead"))
    }

    /// Whether the twin's event is what [`POWER_OFF`] describes, if no later one has a partner.
    pub(crate) fn stops_engine(&self, record: &Record) -> bool {
        self.quirk == Quirk::EngineState && record.text.ends_with("new state ?")
    }

    /// The kernel's events that show on the device, and why any others do not.
    pub(crate) fn visible<'a>(&self, records: &[&'a Record]) -> (Vec<&'a Record>, &'static str) {
        let mut controls = HashMap::<(Option<&Owner>, _), _>::new();
        let mut is_nested = |record: &'a Record| {
            let (fields, _) = self.format.split(&record.text);
            let context = fields::number(&fields, "hw_context");
            let control = fields::number(&fields, "credit_ctrl");
            controls.insert((record.owner.as_deref(), context), control) == Some(control)
                && control.is_some_and(|control| control & CREDIT_INTERRUPT != 0)
        };
        let stays_down = |record: &Record| &*record.text == "current state s00_HwDown new state s00_HwDown";
        match self.quirk {
            Quirk::Nested => (records.iter().copied().filter(|record| !is_nested(record)).collect(), NESTED),
            Quirk::EngineState => {
                (records.iter().copied().filter(|record| !stays_down(record)).collect(), FIRST_STATE)
            }
            _ => (records.to_vec(), ""),
        }
    }
}

/// `submit_tx` traces a first descriptor without the generation that it gives to the ring's copy.
fn hide_first_generation(fields: &mut Vec<Field>) -> Option<&'static str> {
    fields::value(fields, "flags").filter(|flags| flags.contains('F'))?;
    let d1 = fields.iter_mut().find(|field| field.name == "d1")?;
    d1.value = format!("{:016x}", u64::from_str_radix(&d1.value, 16).ok()? & !GENERATION).into();
    fields.retain(|field| field.name != "gen");
    Some(FIRST_GENERATION)
}

/// The kernel copies only `hlen` bytes of extension headers into the event, and for 16B that may be too few.
fn hide_unrecorded_bytes(fields: &mut Vec<Field>, received: bool) -> Option<&'static str> {
    fields.first().filter(|field| field.value == "(16B)")?;
    let at = fields.iter().position(|field| field.name == "hlen")?;
    // There the twin cannot know `hlen`.
    let by_chance = received && fields::number(fields, "l4") == Some(L4_IB_GLOBAL);
    let recorded = if by_chance { 0 } else { fields::number(fields, "hlen")? };
    let mut end = 0;
    let unrecorded = fields.extract_if(at + 1.., |field| {
        end += match field.name {
            "vaddr" | "origdata" | "sdata" | "cdata" => 8,
            "rkey" | "dlen" | "imm" | "qkey" | "sqpn" | "syn" => 4,
            _ => 0,
        };
        end > recorded
    });
    (unrecorded.count() > 0).then_some(SHORT_16B_COPY)
}

/// Whether the twin mirrors this kernel event.
pub fn is_mirrored(event: &str) -> bool {
    Mirror::known(event).is_some()
}
