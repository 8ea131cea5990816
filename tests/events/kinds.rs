//! What each kind of event says, and when.

use serde_json::Value;

use crate::Run;

/// The last lines, after those of bringing the HFIs up.
#[track_caller]
fn ends_with(script: &str, events: &str, expected: &[&str]) {
    let lines = Run::of(script, events).lines();
    assert_eq!(lines[lines.len().saturating_sub(expected.len())..], *expected);
}

#[test]
fn a_serial_number_pairs_a_send_with_every_copy_that_arrives() {
    let script = "
        let hfi = fabric(3);
        let rx = hfi[1].receiver();
        let tx = hfi[0].pio();
        tx.send(ud(rx));
        tx.send(ud(rx, #{ dlid: 0xc001, static_rate: 9 }));
        settle();";
    let run = Run::of(script, "wire");
    assert_eq!(run.column("packet_sent", "serial"), [1, 2]);
    assert_eq!(run.column("packet_sent", "pbc")[1].as_str().map(|pbc| &pbc[..3]), Some("0x9"));
    let mut arrivals: Vec<_> = (run.json().iter().filter(|line| line["event"] == "packet_received"))
        .map(|line| format!("{} {} {}", line["fields"]["serial"], line["node"], line["fields"]["fate"]))
        .collect();
    arrivals.sort();
    assert_eq!(arrivals, [r#"1 "hfi1_1" "posted""#, r#"2 "hfi1_1" "dropped""#, r#"2 "hfi1_2" "dropped""#]);
}

#[test]
fn levels_rise_and_fall_with_the_traffic() {
    let script = "
        let hfi = cable();
        let rx = hfi[1].receiver();
        hfi[0].pio().send(ud(rx, #{ bytes: 100 }));
        settle();
        hfi[0].sdma().send(ud(rx, #{ bytes: 100 }));
        settle();
        rx.drain();";
    let run = Run::of(script, "level");
    let last = |event, field, count| -> Vec<_> {
        run.column(event, field).iter().rev().take(count).rev().filter_map(Value::as_u64).collect()
    };
    assert_eq!(last("pio_ring", "used", 3), [0, 3, 0]);
    assert_eq!(last("sdma_ring", "used", 2), [2, 0]);
    assert_eq!(last("header_queue", "used", 3), [1, 2, 0]);
    let credits = last("link_credits", "blocks", 4);
    assert_eq!(credits, [credits[3] - 3, credits[3], credits[3] - 3, credits[3]]);
}

#[test]
fn a_sender_that_waits_says_why_once() {
    let script = |obstacle| {
        format!(
            "let hfi = cable();
            let rx = hfi[1].receiver();
            let tx = hfi[0].pio(#{{ number: 7 }});
            {obstacle}
            for i in 0..3 {{ tx.send(ud(rx)); settle(); }}"
        )
    };
    for (obstacle, reason) in [
        (r#"hfi[0].write("SEND_CTRL", 0);"#, "the send side is off"),
        (r#"hfi[0].write("SEND_CM_CREDIT_VL", 0, 0);"#, "the VL lacks link credits"),
        (
            r#"hfi[0].write("SEND_CTRL", hfi[0].read("SEND_CTRL") | 2);
            for i in 0..16 { for list in ["LOW", "HIGH"] { hfi[0].write(`SEND_${list}_PRIORITY_LIST`, i, 0); } }"#,
            "the VL has no weight in the arbiter",
        ),
    ] {
        let expected = format!("sender_waits: [hfi1_0] send context 7 waits on VL0: {reason}");
        assert_eq!(Run::of(&script(obstacle), "sender_waits").lines(), [expected]);
    }
    assert_eq!(Run::of(&script(""), "sender_waits").lines(), [""; 0]);
}

#[test]
fn a_steered_packet_names_its_rule_and_hides_the_length_that_the_driver_gets_wrong() {
    let run = Run::of("rsm-spread", "rsm_steered,hfi1_rcvhdr");
    assert_eq!(run.column("rsm_steered", "rule"), [2; 64]);
    let lines = run.lines();
    assert_eq!(
        [&lines[0], &lines[1], &lines[128]],
        [
            "rsm_steered: [hfi1_1] rule 2 chose context 2",
            "hfi1_rcvhdr: [hfi1_1] ctxt 2 eflags 0x0 etype 2,IB hlen ? tlen 32 updegr ? etail 0",
            "hfi1_rcvhdr: [hfi1_1] ctxt 1 eflags 0x0 etype 2,IB hlen 28 tlen 32 updegr ? etail 0",
        ]
    );
}

#[test]
fn registers_show_by_name_and_filler_in_the_rcvarray_is_no_entry() {
    let script = r#"
        let hfi = cable();
        hfi[1].write("RcvArray", 900, (1 << 63) | 0x1000000123);
        hfi[1].write("RcvArray", 901, 0);
        hfi[1].read("CceRevision");"#;
    let expected = [
        "csr_write: [hfi1_1] RCV_ARRAY[900] 0x8000001000000123",
        "hfi1_write_rcvarray: addr ? value 8000001000000123",
        "csr_write: [hfi1_1] RCV_ARRAY[901] 0x0",
        "csr_read: [hfi1_1] CCE_REVISION 0x3020711",
    ];
    ends_with(script, "csr,*rcvarray", &expected);
}

#[test]
fn an_engines_states_follow_its_control_register() {
    let script = r#"let hfi = cable(); for value in [0, 2, 12, 9, 0, 4, 8, 9, 2] { hfi[0].write("SendDmaCtrl", 6, value); }"#;
    let run = Run::of(script, "hfi1_sdma_state,engine=6");
    assert_eq!(
        run.lines()[0],
        "hfi1_sdma_state: [hfi1_0] current state s00_HwDown new state s10_HwStartUpHaltWait"
    );
    let states =
        ["s15_HwStartUpCleanWait", "s99_Running", "?", "s40_HwCleanUpWait", "s20_Idle", "s99_Running"];
    assert_eq!(run.column("hfi1_sdma_state", "new")[1..], [&states[..], &["s60_IdleHaltWait"]].concat());
}

#[test]
fn an_interrupt_belongs_to_the_handler_that_its_vector_leads_to() {
    // Engine 2's progress and context 0 have vector 1. All else has the general handler's.
    let script = r#"
        let hfi = cable()[0];
        for word in 0..96 { hfi.write("CceIntMap", word, 0); }
        hfi.write("CceIntMap", 210 / 8, 1 << 16);
        hfi.write("CceIntMap", 256 / 8, 1);
        hfi.write("CceIntMask", 4, 3);
        hfi.write("CceIntForce", 3, 1 << 18);
        hfi.write("CceIntClear", 3, 1 << 18);
        hfi.write("CceIntForce", 4, 3);
        hfi.write("CceIntClear", 4, 3);
        hfi.write("CceIntClear", 4, -1);"#;
    let expected = [
        "hfi1_sdma_engine_progress: [hfi1_0] SDE(2) status 40000",
        "hfi1_sdma_engine_interrupt: [hfi1_0] SDE(2) status 40000",
        "hfi1_receive_interrupt: [hfi1_0] ctxt 0 SlowPath: ? DmaRtail: 0",
        "hfi1_interrupt: [hfi1_0] source: RcvAvailInt1 [257]",
    ];
    ends_with(script, "hfi1_*interrupt,hfi1_sdma_engine_*", &expected);
}

#[test]
fn progress_shows_the_head_after_each_packet() {
    let script = "
        let hfi = cable();
        let rx = hfi[1].receiver();
        let engine = hfi[0].sdma();
        for i in 0..3 { engine.send(rc(rx, #{ bytes: 8 })); }
        settle();";
    assert_eq!(Run::of(script, "hfi1_sdma_progress").column("hfi1_sdma_progress", "hwhead"), [2, 4, 6]);
}

#[test]
fn mads_and_rpc_are_decoded_where_they_arrive() {
    let script = "
        fn words(all) {
            let bytes = blob();
            for word in all { for shift in [24, 16, 8, 0] { bytes.push(word >> shift); } }
            bytes
        }
        let hfi = cable();
        let rx = [0, 1].map(|side| hfi[side].receiver());
        let tx = [0, 1].map(|side| hfi[side].pio());
        hfi[1].receiver(#{ number: 0 });
        tx[0].send(ud(rx[1], #{ qp: 1, payload: words([0x01070203, 0, 0, 5, 0x100000, 0]) }));
        tx[0].send(rc(rx[1], #{ payload: words([9, 1, 32, 0, 0, 1, 1, 0xb1, 4096, 0, 64, 0, 0, 9, 0]) }));
        settle();
        tx[1].send(rc(rx[0], #{ payload: words([9, 1, 32, 0, 0, 1, 1, 0xb1, 0, 0, 64, 0, 0, 9, 1]) }));
        settle();";
    let lines = Run::of(script, "mad,rpcrdma,hfi=1").lines();
    assert!(
        lines[0].contains(" QP1 : RECV WC Status 0 : length 64 : hdr : base_ver 0x01 class 0x07 "),
        "{lines:?}"
    );
    assert_eq!(
        lines[1..],
        [
            "svcrdma_decode_wseg: cq.id=? cid=? segno=0 4096@0x0000000000000040:0x000000b1 xid=0x00000009",
            "svcrdma_encode_wseg: cq.id=? cid=? segno=0 0@0x0000000000000040:0x000000b1 xid=0x00000009",
        ]
    );
    assert_eq!(Run::of(script, "mad,rpcrdma,hfi=0").lines(), [""; 0]);
}
