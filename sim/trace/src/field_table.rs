//! The names of each event's fields.

use crate::EventKind::{self, *};
use crate::Node;

/// `tracing` needs an event's field names at compile time, so one table gives both the list and the call sites.
macro_rules! field_table {
    ($($kinds:pat => [$($name:literal)*])*) => {
        /// The names of the fields that events of `kind` can have.
        pub fn field_names(kind: EventKind) -> impl Iterator<Item = &'static str> {
            let names: &[&str] = match kind {
                $($kinds => &[$($name),*],)*
            };
            names.iter().copied()
        }

        pub(crate) fn dispatch<'a>(
            kind: EventKind,
            time_ps: u64,
            node: Node,
            field: impl Fn(&str) -> Option<&'a dyn tracing::Value>,
        ) {
            match kind {
                $($kinds => tracing::info!(target: "hfi1", event = kind.name(), time_ps, %node, $($name = field($name)),*),)*
            }
        }
    };
}

field_table! {
    Hfi1Uctxtdata => ["ctxt" "cred" "credaddr" "rcvhdr_cnt" "rcvbase" "rcvegrc" "rcvegrb"]
    Hfi1CtxtInfo => ["ctxt" "egrtids" "egr_size" "hdrq_cnt" "hdrq_size"]
    CtxtRsmHist => ["packet" "ctxt"]
    PioOutputIbhdr | AckOutputIbhdr | SdmaOutputIbhdr | InputIbhdr => [
        "type" "bytes" "sc" "dlid" "slid" "pkey" "f" "b" "op" "se" "qpn" "a" "psn" "vaddr" "rkey" "dlen" "imm"
        "syn" "msn" "qkey" "sqpn" "jkey"
    ]
    Hfi1Piofree => ["ctxt" "hw_ctxt" "extra"]
    Hfi1Wantpiointr => ["ctxt" "hw_ctxt" "on" "credit_ctrl"]
    CreditReturn => ["ctxt" "hw_ctxt" "hw_free" "addr" "free"]
    Hfi1SdmaDescriptor => ["engine" "slot" "addr" "len" "gen" "first" "last" "d0" "d1"]
    Hfi1SdmaProgress => ["engine" "hwhead"]
    Hfi1SdmaState => ["engine" "current" "new"]
    Hfi1SdmaEngineInterrupt | Hfi1SdmaEngineProgress => ["engine" "status"]
    Hfi1Rcvhdr => ["ctxt" "eflags" "etype" "hlen" "tlen" "etail"]
    Hfi1WriteRcvarray => ["index" "value"]
    RsmSteered => ["ctxt" "rule"]
    PacketHeld => ["ctxt" "queue"]
    Interrupt => ["source" "vector"]
    Hfi1Interrupt => ["source" "name"]
    Hfi1ReceiveInterrupt => ["ctxt" "dma_rtail"]
    LinkState => ["physical" "logical"]
    SenderWaits => ["ctxt" "hw_ctxt" "engine" "vl" "reason"]
    IbMadRecvDoneHandler => [
        "qp" "length" "base_ver" "class" "class_ver" "method" "status" "class_specific" "tid" "attr_id"
        "attr_mod" "slid" "src_qp" "sl" "pkey"
    ]
    SubnetManager => ["hfi" "lid" "step"]
    SvcrdmaDecodeRseg => ["xid" "segno" "position" "length" "offset" "handle"]
    SvcrdmaDecodeWseg | SvcrdmaEncodeWseg => ["xid" "segno" "length" "offset" "handle"]
    SvcrdmaPostReadChunk | SvcrdmaPostWriteChunk | SvcrdmaPostReplyChunk => ["xid" "sqecount"]
    PacketSent => ["serial" "bytes" "ctxt" "hw_ctxt" "engine" "vl" "pbc"]
    PacketReceived => ["serial" "bytes" "fate" "ctxt" "rhf" "reason"]
    PioRing => ["ctxt" "hw_ctxt" "used" "size"]
    SdmaRing => ["engine" "used" "size"]
    HeaderQueue => ["ctxt" "used" "size"]
    LinkCredits => ["vl" "blocks"]
    CsrRead | CsrWrite => ["register" "offset" "value"]
    PacketDropped => ["bytes" "reason"]
    DmaFault => ["direction" "addr" "bytes" "reason"]
    Fault => ["number" "name" "target"]
    FaultEnded => ["number" "name"]
    DriverMistake => ["what" "rule" "register"]
    NotModelled => ["what"]
}
