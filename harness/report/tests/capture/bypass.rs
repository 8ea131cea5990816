//! 16B packets with the dissector.

use hfi1_wire::{Bth, Header16, Lid, Opcode, Pbc};

use crate::packets::{MAD_FIELDS, QUERY, query};
use crate::rig::Rig;
use crate::tshark::{RECEIVED, SENT};

const BYPASS: Pbc = Pbc::new().with_bypass(true);
const L4_ETHERNET: u8 = 0x78;
const TRAILER_BYTES: usize = 5;

fn padding(body_bytes: usize) -> usize {
    (body_bytes + TRAILER_BYTES).wrapping_neg() % 8
}

/// A packet from LID 0x512345 to LID 3.
fn packet(l4: u8, body: &[u8]) -> Vec<u8> {
    let pad = padding(body.len());
    let header = Header16::new()
        .with_l2(2)
        .with_l4(l4)
        .with_slid_high(5)
        .with_slid_low(0x1_2345)
        .with_dlid_low(3)
        .with_pkey(0x8001)
        .with_routing(4)
        .with_becn(true)
        .with_entropy(0xbeef)
        .with_flits((Header16::BYTES + body.len() + pad + TRAILER_BYTES) / 8);
    [&header.into_bits().to_le_bytes(), body, &vec![0; pad + 4], &[0x40 | pad as u8]].concat()
}

fn rdma_write(payload: &[u8]) -> Vec<u8> {
    let reth =
        [&0x7f00_1000_u64.to_be_bytes()[..], &0xabcd_u32.to_be_bytes(), &[0, 0, 0, payload.len() as u8]];
    let pad = padding(Bth::BYTES + 16 + payload.len()) as u8;
    let bth = Bth::new().with_opcode(Opcode(0x0a)).with_qp(0x42).with_psn(9);
    [&bth.with_pad(pad & 3).with_migration(pad > 3).to_bytes(), &reth.concat()[..], payload].concat()
}

#[test]
fn the_link_header_is_decoded_delivered_or_dropped() {
    let mut rig = Rig::new();
    for admit in [true, false] {
        rig.admit_16b(admit);
        rig.send_raw(BYPASS, &packet(Header16::L4_IB_LOCAL, &rdma_write(b"abc")));
    }
    rig.send(rig.ud().psn(5), b"9B");

    let stock = rig.tshark();
    assert_eq!(stock.fields(SENT, "opa.snc.pbc.pbcpacketbypass"), ["1", "1", "0"]);
    assert_eq!(stock.fields(RECEIVED, "opa.snc.rhf.rcvtype opa.snc.rhf.rcvseq"), ["4 1", "4 0", "2 2"]);

    let tshark = rig.tshark().with_dissector();
    let fields = "opa16b.slid opa16b.dlid opa16b.length opa16b.becn opa16b.fecn opa16b.rc opa16b.l2 opa16b.l4 \
        opa16b.pkey opa16b.entropy";
    assert_eq!(tshark.fields("opa16b.l4", fields), ["0x512345 0x3 7 1 0 4 2 0x9 0x8001 0xbeef"; 4]);
    assert_eq!(tshark.fields("opa && !opa16b", "opa.9b.slid opa.bth.psn"), ["0x2 5"; 2], "9B is as before");
}

#[test]
fn the_transport_goes_to_wireshark_without_its_padding() {
    let mut rig = Rig::new();
    let payloads = (1..=8).map(|length| &b"abcdefgh"[..length]);
    for payload in payloads.clone() {
        rig.send_raw(BYPASS, &packet(Header16::L4_IB_LOCAL, &rdma_write(payload)));
    }
    let fields = "opa.bth.opcode opa.bth.m opa.bth.bcn opa.bth.p_key opa.bth.destqp opa.reth.r_key opa.reth.dmalen \
        opa16b.pad opa.bth.padcnt";
    let expected = payloads.map(|payload| {
        let length = payload.len();
        format!("0xa 0 1 0x8001 0x42 43981 {length} {} {}", padding(28 + length), (8 - length) % 4)
    });
    assert_eq!(rig.tshark().with_dissector().fields(SENT, fields), expected.collect::<Vec<_>>());
}

#[test]
fn a_grh_a_mad_and_ethernet_go_to_wireshark_too() {
    let mut rig = Rig::new();
    let mut grh = [0; 40];
    (grh[0], grh[6], grh[7]) = (0x60, 0x1b, 17);
    rig.send_raw(BYPASS, &packet(Header16::L4_IB_GLOBAL, &[&grh[..], &rdma_write(b"abc")].concat()));
    let mad = query(Lid(0x10_0002));
    rig.send_raw(mad.pbc(), mad.contents());
    let frame = [&[0, 0, 7, 0][..], &[0xff; 6], &[2, 0, 0, 0, 0, 1], &[0x88, 0xb5], b"frame"].concat();
    rig.send_raw(BYPASS, &packet(L4_ETHERNET, &frame));

    let tshark = rig.tshark().with_dissector();
    let sent = |filter: &str, fields: &str| tshark.fields(&format!("{SENT} && {filter}"), fields);
    assert_eq!(sent("opa.grh", "opa.grh.hoplmt opa.bth.psn opa.reth.dmalen"), ["17 9 3"]);
    assert_eq!(
        sent("opa.mad.method", &format!("opa16b.slid opa16b.srcqp opa16b.destqp {MAD_FIELDS}")),
        [format!("0x100002 9 1 {QUERY}")]
    );
    assert_eq!(sent("eth", "opa16b.vesw eth.src data.len"), ["7 02:00:00:00:00:01 5"]);
}

#[test]
fn a_cut_packet_is_flagged_and_breaks_no_script() {
    let mut rig = Rig::new();
    let kinds = [Header16::L4_MANAGEMENT, Header16::L4_IB_LOCAL, Header16::L4_IB_GLOBAL, L4_ETHERNET, 0x55];
    let lengths = (4..96).step_by(4);
    for l4 in kinds {
        for length in lengths.clone() {
            rig.send_raw(BYPASS, &packet(l4, &[0xff; 100])[..length]);
        }
    }
    let tshark = rig.tshark().with_dissector();
    let flagged =
        tshark.fields(&format!("{SENT} && (opa16b.too_short || opa16b.wrong_length)"), "frame.number");
    assert_eq!(flagged.len(), kinds.len() * lengths.count());
    assert_eq!(tshark.fields("_ws.lua.error", "_ws.expert.message"), [""; 0]);
}
