//! 9B packets in stock Wireshark.

use hfi1_model::Span;
use hfi1_model::lab::{Header, SdmaOptions};
use hfi1_wire::mad::{Envelope, MadHeader, class, method};
use hfi1_wire::{Lid, Packet, Pool, Vl};

use crate::rig::Rig;
use crate::tshark::{RECEIVED, SENT};

/// A query for the administrator's ClassPortInfo.
pub(crate) fn query(slid: Lid) -> Packet {
    let header = MadHeader {
        base_version: 0x80,
        class: class::ADMINISTRATION,
        class_version: 0x80,
        method: method::GET,
        status: 0,
        hops: [0; 2],
        transaction: 0x1122_3344_5566_7788,
        attribute: 1,
        modifier: 0,
    };
    let envelope =
        Envelope { slid, dlid: Lid(3), source_qp: 9, dest_qp: 1, vl: Vl::default(), sc: 0, pkey: 0xffff };
    envelope.seal(&header.with_body(&[0; 232]), &mut Pool::default())
}

pub(crate) const MAD_FIELDS: &str =
    "opa.mad.mgmtclass opa.mad.method opa.mad.transactionid opa.mad.attributeid";
pub(crate) const QUERY: &str = "0x3 0x1 0x1122334455667788 0x1";

#[test]
fn a_packet_appears_with_its_pbc_and_again_with_its_rhf() {
    let mut rig = Rig::new();
    let header = Header::rc(rig.here, &rig.receiver).psn(77).return_credits(true).static_rate(0x12c);
    rig.send(header, b"hello");
    let rhf = rig.receiver.poll(&rig.lab).unwrap().rhf();

    let tshark = rig.tshark();
    let fields = "frame.interface_name opa.9b.slid opa.9b.dlid opa.bth.opcode opa.bth.padcnt opa.bth.destqp \
        opa.bth.psn frame.comment";
    assert_eq!(
        tshark.fields("opa", fields),
        [
            "hfi1_0 0x2 0x3 0x4 3 0x2 77 packet 1 from send context 0",
            "hfi1_1 0x2 0x3 0x4 3 0x2 77 packet 1 to context 1",
        ]
    );
    let pbc = "opa.snc.pbc.pbclengthdws opa.snc.pbc.pbccreditreturn opa.snc.pbc.pbcstaticratecontrolcnt";
    assert_eq!(tshark.fields(SENT, pbc), ["9 1 0x12c"]);
    assert_eq!(
        tshark.fields(
            RECEIVED,
            "opa.snc.rhf.pktlen opa.snc.rhf.rcvtype opa.snc.rhf.rcvseq opa.snc.rhf.hdrqoffset"
        ),
        [format!("8 2 1 {}", rhf.header_offset())]
    );
    assert_eq!(tshark.fields("frame contains \"hello\" && !_ws.malformed", "frame.number"), ["1", "2"]);
}

#[test]
fn a_datagram_and_a_mad_are_decoded() {
    let mut rig = Rig::new();
    // Wireshark takes whatever comes from QP 0 for a MAD, so the DETH's last byte names another.
    let mut header = rig.ud().encode(32).unwrap();
    *header.last_mut().unwrap() = 0x42;
    rig.sender.send_unchecked(&mut rig.lab, &header, &[0; 32]);
    let mad = query(Lid(2));
    rig.send_raw(mad.pbc(), mad.contents());

    let tshark = rig.tshark();
    assert_eq!(
        tshark.fields(SENT, "opa.bth.opcode opa.bth.p_key opa.deth.q_key opa.deth.srcqp"),
        ["0x64 0x8001 0x0 0x42", "0x64 0xffff 0x80010000 0x9"]
    );
    assert_eq!(tshark.fields("opa.mad.method", MAD_FIELDS), [QUERY; 2]);
}

#[test]
fn kdeth_is_decoded_also_when_software_gets_no_header() {
    let mut rig = Rig::new();
    rig.send(Header::eager(rig.here, &rig.receiver).job_key(0x1234).urgent(true), &[1; 64]);

    let mut engine = rig.lab.open_sdma(rig.here, SdmaOptions::default()).unwrap();
    let source = rig.lab.allocate(rig.here, 8192).unwrap();
    let target = rig.lab.allocate(rig.there, 16384).unwrap();
    let tid = rig.receiver.expect(&mut rig.lab, 6, target).unwrap();
    rig.receiver.start_flow(&mut rig.lab, 0, 0).unwrap();
    let header = Header::expected(rig.here, &rig.receiver, tid, 0).offset(4096).suppress(true);
    engine.send(&mut rig.lab, &header, source).unwrap();
    rig.settle();

    let fields = "opa.snc.rhf.rcvtype opa.kdeth.kver opa.kdeth.j_key opa.kdeth.intr opa.kdeth.sh opa.kdeth.tid \
        opa.kdeth.offset frame.comment";
    assert_eq!(
        rig.tshark().fields(RECEIVED, fields),
        [
            "1 0x1 0x1234 1 0 0x0 0x0 packet 1 to context 1",
            "0 0x1 0x20 0 1 0x3 0x400 packet 2 to context 1, header suppressed"
        ]
    );
}

#[test]
fn a_dropped_packet_says_why() {
    let mut rig = Rig::new();
    rig.send(Header::eager(rig.here, &rig.receiver).qp(0x80_0009), &[]);
    assert_eq!(
        rig.tshark().fields(RECEIVED, "opa.bth.destqp opa.snc.rhf.rcvseq frame.comment"),
        ["0x800009 0 packet 1 dropped: context 9 is disabled"]
    );
}

#[test]
fn times_are_exact_to_the_nanosecond_after_an_hour() {
    let mut rig = Rig::new();
    rig.lab.wait(Span::millis(3_600_000));
    rig.stream(50);
    let trace = rig.trace();
    let departures = trace.marks("hfi1_0/link").into_iter().filter(|mark| mark.end.is_some());
    let times: Vec<_> = departures
        .map(|mark| format!("{}.{:09}", mark.time / 1_000_000_000, mark.time % 1_000_000_000))
        .collect();
    assert!(times.len() == 50 && times[0].starts_with("360"), "{times:?}");
    assert_eq!(rig.tshark().fields(SENT, "frame.time_epoch"), times);
}
