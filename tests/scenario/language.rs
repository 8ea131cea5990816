//! Raw packets, congestion bits, opcodes by name, configuration space and the fields of events.

use crate::Folder;

const SET_UP: &str = "let hfi = fabric(2); let tx = hfi[0].pio(); let rx = hfi[1].receiver();\n";

/// Also run over sockets.
pub(crate) const CONFIG_SPACE: &str = "let hfi = fabric(2)[0];
    assert_eq([hfi.read_config(0, 4), hfi.read_config(2, 2), hfi.read_config(1, 1)], [0x24f08086, 0x24f0, 0x80]);
    hfi.bus_master(false);
    assert_eq(hfi.read_config(4, 2), 2);
    hfi.write_config(4, 2, 6);
    assert_eq(hfi.read_config(4, 2), 6);
    assert_eq(hfi.read_config(4092, 4), 0);";

fn passes(script: &str) {
    let output = Folder::new().script(format!("{SET_UP}{script}"), "").passed();
    assert!(output.starts_with("ok") && !output.contains("(assertions: 0)"), "{output}");
}

#[test]
fn a_raw_copy_of_a_packet_arrives_as_the_packet_does() {
    passes(
        "for sender in [tx, hfi[0].sdma()] {
            for bytes in [0, 5, 36, 37, 4096] {
                for packet in [rc(rx, #{ bytes: bytes, vl: 3 }), eager(rx, #{ bytes: bytes })] {
                    let copy = raw(packet.encode(hfi[0]));
                    assert_eq([copy.pbc, copy.blocks], [packet.pbc, packet.blocks]);
                    sender.send(packet);
                    sender.send(copy);
                    let first = rx.receive();
                    let second = rx.receive();
                    assert_eq([second.header, second.payload, second.errors], [first.header, packet.payload, []]);
                }
            }
        }",
    );
}

#[test]
fn a_raw_packet_meets_the_send_checks() {
    passes(
        r#"let bytes = rc(rx).encode(hfi[0]);
        bytes[5] += 1;
        tx.send(raw(bytes));
        settle();
        assert(tx.halted, "the LRH's length is wrong");
        assert_eq(rx.waiting, 0);"#,
    );
}

#[test]
fn a_raw_packet_may_be_16b_or_have_its_own_pbc() {
    passes(
        r#"record("wire");
        let bytes = blob(40);
        bytes.write_le(0, 4, 5 << 20 | hfi[0].lid);
        bytes.write_le(4, 4, 2 << 29 | 1 << 20 | hfi[1].lid);
        bytes.write_le(8, 4, 0x8001 << 16 | 9);
        tx.send(raw(bytes, #{ bypass: true }));
        let pbc = rc(rx).pbc | 1 << 25;
        tx.send(raw(rc(rx).encode(hfi[0]), #{ pbc: pbc }));
        settle();
        let sent = events("packet_sent").map(|event| event.fields);
        assert_eq([sent[0].bytes, sent[0].vl, sent[0].pbc >> 28 & 1, sent[1].pbc], [40, 1, 1, pbc]);
        assert_eq(events("packet_received").len, 2);
        assert_eq(rx.waiting, 1, "the driver leaves 16B reception off");"#,
    );
}

#[test]
fn becn_and_fecn_are_separate_bits() {
    passes(
        "tx.send(rc(rx, #{ becn: true }));
        tx.send(rc(rx, #{ fecn: true }));
        settle();
        let seen = rx.drain().map(|packet| [packet.fecn, packet.becn, packet.header[12]]);
        assert_eq(seen, [[false, true, 0x40], [true, false, 0x80]]);",
    );
}

#[test]
fn an_opcode_has_the_kernels_name() {
    passes(
        r#"assert_eq([opcode("RC_RDMA_WRITE_ONLY"), opcode("cnp"), opcode("TID_RDMA_ACK")], [0x0a, 0x80, 0xe7]);
        for given in ["UC_SEND_ONLY", 0x24] {
            tx.send(rc(rx, #{ opcode: given }));
            let packet = rx.receive();
            assert_eq([packet.opcode, packet.opcode_name], [0x24, "UC_SEND_ONLY"]);
        }"#,
    );
}

#[test]
fn an_event_has_its_fields() {
    passes(
        r#"record("input_ibhdr,csr_write");
        hfi[0].write("CCE_SCRATCH", 0, -1);
        tx.send(rc(rx, #{ psn: 9 }));
        settle();
        let fields = events("input_ibhdr")[0].fields;
        assert_eq([fields.psn, fields.dlid, fields["type"], "rkey" in fields], [9, 3, "IB", false]);
        assert_eq(events("csr_write")[0].fields.value, -1);"#,
    );
}

#[test]
fn a_script_reads_and_writes_configuration_space() {
    assert!(Folder::new().script(CONFIG_SPACE, "").passed().contains("assertions: 4"));
}
