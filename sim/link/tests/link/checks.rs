//! The send checks, one at a time, for a context and for an engine.

use hfi1_bus::Departure;
use hfi1_csr::flags::SendChecks;
use hfi1_csr::reg::*;
use hfi1_csr::{Instance, Sender, Slot, Value};

use crate::frames::Frame;
use crate::rig::*;

/// VL3 is forbidden. The job key is 0x123x, the SLID 2 or 3 and the opcode below 0x40.
fn checking(sender: Sender, enabled: SendChecks) -> Rig {
    let mut rig = Rig::active();
    let bench = &mut rig.bench;
    macro_rules! program {
        ($id:ident: $($register:ident),*) => {{
            let mut values = [enabled.bits(), 1 << 3, 0x1_fff0_1230, 0x8001, 0xfffe_0002, 0xc000].into_iter();
            $(bench.write($register, $id, Value::from_raw(values.next().unwrap()));)*
        }};
    }
    match sender {
        Sender::Pio(id) => program!(id: SEND_CTXT_CHECK_ENABLE, SEND_CTXT_CHECK_VL, SEND_CTXT_CHECK_JOB_KEY,
            SEND_CTXT_CHECK_PARTITION_KEY, SEND_CTXT_CHECK_SLID, SEND_CTXT_CHECK_OPCODE),
        Sender::Sdma(id) => program!(id: SEND_DMA_CHECK_ENABLE, SEND_DMA_CHECK_VL, SEND_DMA_CHECK_JOB_KEY,
            SEND_DMA_CHECK_PARTITION_KEY, SEND_DMA_CHECK_SLID, SEND_DMA_CHECK_OPCODE),
    }
    bench.write(SEND_SC2VLT, Slot::at(0), 0x0706_0504_0302_0100);
    bench.write(SEND_SC2VLT, Slot::at(2), 0x01);
    // 128 bytes on VL0, 256 on VL5 and 512 on VL15.
    bench.write(SEND_LEN_CHECK, Slot::at(0), 32);
    bench.write(SEND_LEN_CHECK, Slot::at(1), 128 << 48 | 64 << 12);
    rig.set(SEND_BTH_QP, 0x80 << 16);
    rig
}

/// A check, a packet that fails it and a like one that passes.
fn cases() -> Vec<(SendChecks, Frame, Frame)> {
    let ib = || Frame::ib(0, 64);
    let bypass = || Frame::bypass(64);
    let permissive = |vl| Frame::ib(vl, 64).with(6, &[0xff, 0xff]);
    vec![
        (SendChecks::VL, Frame::ib(3, 64), Frame::ib(2, 64)),
        (SendChecks::JOB_KEY, Frame::kdeth(0x1240), Frame::kdeth(0x123f)),
        (SendChecks::JOB_KEY, Frame::kdeth(0xfffe), Frame::kdeth(0xffff)),
        (SendChecks::JOB_KEY, Frame::kdeth(0), ib()),
        (SendChecks::PARTITION_KEY, ib().with(11, &[2]), ib()),
        (SendChecks::PARTITION_KEY, bypass().with(10, &[2]), bypass()),
        (SendChecks::SLID, ib().with(7, &[4]), ib().with(7, &[3])),
        (SendChecks::SLID, permissive(0), permissive(15)),
        (SendChecks::SLID, Frame::ib(15, 64).with(7, &[4]), bypass().with(0, &[4])),
        (SendChecks::OPCODE, ib().with(8, &[0x44]), ib().with(8, &[0x24])),
        (SendChecks::VL_MAPPING, ib().with(0, &[0x10]), Frame::ib(1, 64)),
        (SendChecks::VL_MAPPING, ib().with_pbc_bits(1 << 30), ib().with_pbc_bits(1 << 30 | 1 << 12)),
        (SendChecks::BYPASS_VL_MAPPING, bypass().with(6, &[0x10]), ib().with(0, &[0x10])),
        (SendChecks::RAW, ib().with(1, &[0]), ib().with(1, &[1])),
        (SendChecks::RAW_IPV6, ib().with(1, &[1]), ib().with(1, &[0])),
        (SendChecks::GRH, ib().with(1, &[3]), ib()),
        (SendChecks::BYPASS, bypass(), ib()),
        (SendChecks::KDETH, Frame::kdeth(0), ib()),
        (SendChecks::NON_KDETH, ib(), Frame::kdeth(0)),
        (SendChecks::TOO_SMALL, Frame::ib(0, 20), Frame::ib(0, 24)),
        (SendChecks::TOO_SMALL, Frame::ib(0, 8), Frame::bypass(8)),
        (SendChecks::TOO_SMALL, Frame::ib(0, 28).with(13, &[0x80]), Frame::ib(0, 32).with(13, &[0x80])),
        (SendChecks::BYPASS_TOO_SMALL, Frame::bypass(24), Frame::bypass(32)),
        (SendChecks::PBC_TEST, ib().with_pbc_bits(1 << 23), ib()),
        (SendChecks::PBC_TEST, ib().with_pbc_bits(1 << 29), ib()),
        (SendChecks::BAD_LENGTH, ib().with(5, &[15]), ib()),
        (SendChecks::TOO_LONG, Frame::ib(0, 132), Frame::ib(0, 128)),
        (SendChecks::TOO_LONG, Frame::ib(5, 260), Frame::ib(5, 256)),
        (SendChecks::TOO_LONG, Frame::ib(15, 516), Frame::ib(15, 512)),
        (SendChecks::BYPASS_TOO_LONG, Frame::bypass(136), Frame::bypass(128)),
        (SendChecks::STATIC_RATE, ib().with_pbc_bits(1 << 32), ib()),
        (SendChecks::BYPASS_BAD_LENGTH, bypass().with(2, &[0x70]), bypass()),
    ]
}

fn outcome(sender: Sender, enabled: SendChecks, frame: &Frame) -> (usize, Vec<Departure>, SendChecks) {
    let mut rig = checking(sender, enabled);
    rig.launch(sender, frame);
    (rig.sent().len(), rig.departures(), rig.bench.read(SEND_EGRESS_ERR_INFO, ()))
}

#[test]
fn each_check_refuses_only_what_it_is_for_and_only_while_it_is_enabled() {
    let passed = (1, vec![Departure::Gone], SendChecks::empty());
    for (row, (check, bad, good)) in cases().into_iter().enumerate() {
        for sender in [context(7), engine(5)] {
            let alone = check | SendChecks::ENABLE;
            let case = format!("row {row}, {check}, {sender}");
            assert_eq!(outcome(sender, alone, &bad), (0, vec![Departure::Refused], check), "{case}");
            assert_eq!(outcome(sender, alone, &good), passed, "{case}");
            assert_eq!(outcome(sender, check, &bad), passed, "{case}");
            assert_eq!(outcome(sender, SendChecks::ENABLE, &bad), passed, "{case}");
        }
    }
    let covered: SendChecks = cases().into_iter().map(|(check, ..)| check).collect();
    assert_eq!(covered | SendChecks::ENABLE, SendChecks::all());
}

#[test]
fn after_a_refusal_an_engine_carries_on_and_a_context_sends_no_more() {
    for (sender, sent, status) in [(engine(5), &[0, 1][..], 1 << 21), (context(7), &[0], 0)] {
        let mut rig = checking(sender, SendChecks::ENABLE | SendChecks::VL);
        [0, 3, 1].into_iter().for_each(|vl| rig.launch(sender, &Frame::ib(vl, 64)));
        assert_eq!(rig.sent_vls(), sent);
        assert_eq!(rig.get(SEND_EGRESS_ERR_STATUS), status);
        assert_eq!(rig.get(SEND_EGRESS_ERR_SOURCE), sender.index() as u64);
        assert_eq!(rig.bench.backplane.counters.tx_dropped, 3 - sent.len() as u64);
    }
}
