use hfi1_csr::HfiId;
use hfi1_trace::Node;
use hfi1_wire::{Bth, Lrh, NextHeader, Opcode, Pbc, Pool};
use proptest::prelude::*;

use super::*;

const SEND_FIRST: u8 = 0;
const SEND_MIDDLE: u8 = 1;
const SEND_LAST: u8 = 2;
const SEND_ONLY: u8 = 4;
const WRITE_ONLY: u8 = 0x0a;
const READ: u8 = 0x0c;
const SEND_ONLY_WITH_INVALIDATE: u8 = 0x17;
const TID_WRITE_REQ: u8 = 0xe0;
const TID_READ_REQ: u8 = 0xe4;
const KDETH_QP: u32 = 0x80_0002;
const NOTHING: [&str; 0] = [];

/// The server's port.
#[derive(Default)]
struct Port(RpcObserver);

impl Port {
    fn see(&mut self, side: Side, qp: u32, opcode: u8, psn: u32, words: &[u32]) -> Vec<String> {
        let (slid, dlid) = if side == Side::Sender { (2, 3) } else { (3, 2) };
        let lrh = Lrh::new().with_next_header(NextHeader::Bth).with_slid(slid).with_dlid(dlid);
        let bth = Bth::new().with_opcode(Opcode(opcode)).with_qp(qp).with_psn(psn);
        let mut bytes = [&lrh.to_bytes()[..], &bth.to_bytes()].concat();
        bytes.extend(words.iter().flat_map(|word| word.to_be_bytes()));
        let mut lines = Vec::new();
        self.0.observe(side, &Pool::default().filled(Pbc::new(), &bytes), &mut |event| {
            let text = event.text(Node::Hfi(HfiId::default())).to_string();
            lines.push(format!("{}: {}", event.kind().name(), text.strip_prefix("cq.id=? cid=? ").unwrap()));
        });
        lines
    }

    fn gets(&mut self, opcode: u8, psn: u32, words: &[u32]) -> Vec<String> {
        self.see(Side::Receiver, 4, opcode, psn, words)
    }

    fn sends(&mut self, opcode: u8, psn: u32, words: &[u32]) -> Vec<String> {
        self.see(Side::Sender, 6, opcode, psn, words)
    }
}

/// An NFS WRITE: two segments at position 148, and no other chunk.
const WRITE_CALL: [u32; 21] =
    [7, 1, 32, 0, 1, 148, 0xa1, 8192, 0, 0x1000, 1, 148, 0xa2, 100, 0, 0x9000, 0, 0, 0, 7, 0];

#[test]
fn a_read_list_is_posted_when_all_of_it_has_been_asked_for() {
    let mut port = Port::default();
    assert_eq!(
        port.gets(SEND_ONLY, 0, &WRITE_CALL),
        [
            "svcrdma_decode_rseg: segno=0 position=148 8192@0x0000000000001000:0x000000a1 xid=0x00000007",
            "svcrdma_decode_rseg: segno=1 position=148 100@0x0000000000009000:0x000000a2 xid=0x00000007",
        ]
    );
    assert_eq!(port.sends(READ, 10, &[0, 0x1000, 0xa1, 6144]), NOTHING);
    // The same again, and then only its last part again.
    assert_eq!(port.sends(READ, 10, &[0, 0x1000, 0xa1, 6144]), NOTHING);
    assert_eq!(port.sends(READ, 12, &[0, 0x2000, 0xa1, 2048]), NOTHING);
    assert_eq!(port.sends(READ, 13, &[0, 0x9000, 0xa2, 100]), NOTHING);
    assert_eq!(
        port.sends(READ, 14, &[0, 0x2800, 0xa1, 2048]),
        ["svcrdma_post_read_chunk: sqecount=3 xid=0x00000007"]
    );
}

#[test]
fn a_reply_tells_what_was_written_to_each_chunk() {
    let mut port = Port::default();
    let lists =
        |first, second, reply| [0, 1, 2, 0xb1, first, 0, 0, 0xb2, second, 0, 64, 0, 1, 1, 0xc1, reply, 1, 0];
    let call = port.gets(SEND_ONLY, 0, &[&[9, 1, 32, 0][..], &lists(4096, 4, 900), &[9, 0]].concat());
    assert_eq!(call.len(), 3);
    assert_eq!(call[2], "svcrdma_decode_wseg: segno=0 900@0x0000000100000000:0x000000c1 xid=0x00000009");
    for (psn, reth) in
        [(0, [1, 0, 0xc1, 80]), (1, [0, 0, 0xb1, 2048]), (2, [0, 2048, 0xb1, 8]), (2, [0, 2048, 0xb1, 8])]
    {
        assert_eq!(port.sends(WRITE_ONLY, psn, &reth), NOTHING);
    }
    let reply = [&[0xb1, 9, 1, 32, 1][..], &lists(2056, 0, 80)].concat();
    assert_eq!(
        port.sends(SEND_ONLY_WITH_INVALIDATE, 3, &reply),
        [
            "svcrdma_post_write_chunk: sqecount=2 xid=0x00000009",
            "svcrdma_post_reply_chunk: sqecount=1 xid=0x00000009",
            "svcrdma_encode_wseg: segno=0 2056@0x0000000000000000:0x000000b1 xid=0x00000009",
            "svcrdma_encode_wseg: segno=1 0@0x0000000000000040:0x000000b2 xid=0x00000009",
            "svcrdma_encode_wseg: segno=0 80@0x0000000100000000:0x000000c1 xid=0x00000009",
        ]
    );
    assert!(port.0.calls.offers.is_empty());
}

#[test]
fn a_call_in_several_packets_counts_once_despite_loss_and_repeats() {
    let mut port = Port::default();
    let last_psn = 0xff_ffff;
    let first = (SEND_FIRST, last_psn, &WRITE_CALL[..6]);
    let middle = (SEND_MIDDLE, 0, &WRITE_CALL[6..12]);
    let last = (SEND_LAST, 1, &WRITE_CALL[12..]);
    let counts = [first, last, first, middle, last, first, middle, last]
        .map(|(opcode, psn, words)| port.gets(opcode, psn, words).len());
    assert_eq!(counts, [0, 0, 0, 0, 2, 0, 0, 0]);
    assert_eq!(port.gets(SEND_ONLY, 0x40_0000, &WRITE_CALL).len(), 2, "a new connection on the same QP");
}

/// The header of a TID RDMA request for `length` bytes at `offset` under `handle`.
fn tid_request(verbs_qp: u32, offset: u32, handle: u32, length: u32) -> [u32; 9] {
    [0, 0, 0, offset, handle, length, 0, 0, verbs_qp]
}

#[test]
fn a_call_is_seen_after_tid_rdma_has_taken_psns() {
    // A write takes one for each segment of 256 KiB, and a read one for each packet of its response.
    for (opcode, length, psns) in [(TID_WRITE_REQ, 0x9_0000, 3), (TID_READ_REQ, 0x4_0000, 32)] {
        let mut port = Port::default();
        assert_eq!(port.gets(SEND_ONLY, 0, &WRITE_CALL).len(), 2);
        for _ in 0..2 {
            port.see(Side::Receiver, KDETH_QP, opcode, 1, &tid_request(4, 0, 0xd1, length));
        }
        assert_eq!(port.gets(SEND_ONLY, 1 + psns, &WRITE_CALL).len(), 2, "{opcode:#x}");
    }
}

#[test]
fn a_server_may_move_its_chunks_by_tid_rdma() {
    let mut port = Port::default();
    let write_list = [1, 1, 0xb1, 0x8_0000, 0, 0, 0];
    let call = [&[7, 1, 32, 0, 1, 148, 0xa1, 0x4_0000, 0, 0x1000, 0][..], &write_list, &[0, 7, 0]].concat();
    assert_eq!(port.gets(SEND_ONLY, 0, &call).len(), 2);
    let mut sends_tid =
        |opcode, psn, header: [u32; 9]| port.see(Side::Sender, KDETH_QP, opcode, psn, &header);
    assert_eq!(
        sends_tid(TID_READ_REQ, 10, tid_request(6, 0x1000, 0xa1, 0x4_0000)),
        ["svcrdma_post_read_chunk: sqecount=1 xid=0x00000007"]
    );
    assert_eq!(sends_tid(TID_WRITE_REQ, 42, tid_request(6, 0, 0xb1, 0x8_0000)), NOTHING);
    // Its second segment again.
    assert_eq!(sends_tid(TID_WRITE_REQ, 43, tid_request(6, 0x4_0000, 0xb1, 0x4_0000)), NOTHING);
    let reply = [&[7, 1, 32, 0, 0][..], &write_list, &[0, 7, 1]].concat();
    assert_eq!(port.sends(SEND_ONLY, 44, &reply)[0], "svcrdma_post_write_chunk: sqecount=1 xid=0x00000007");
}

#[test]
fn what_is_cut_short_or_is_no_call_shows_nothing() {
    for length in 0..WRITE_CALL.len() {
        assert_eq!(Port::default().gets(SEND_ONLY, 0, &WRITE_CALL[..length]), NOTHING);
    }
    assert_eq!(Port::default().sends(SEND_ONLY, 0, &WRITE_CALL), NOTHING, "the client's side");
    assert_eq!(Port::default().gets(SEND_ONLY, 0, &[7, 1, 32, 0, 0, 1, u32::MAX, 1, 2, 3, 4]), NOTHING);
}

#[test]
fn calls_without_replies_take_bounded_room() {
    let mut port = Port::default();
    for xid in 0..MAX_OFFERS as u32 {
        let mut call = WRITE_CALL;
        call[0] = xid;
        call[19] = xid;
        assert_eq!(port.see(Side::Receiver, xid, SEND_ONLY, 0, &call).len(), 2);
    }
    assert_eq!((port.0.flows.len(), port.0.calls.offers.len()), (MAX_FLOWS, MAX_OFFERS));
}

proptest! {
    #[test]
    fn no_packets_keep_a_later_call_from_being_seen(
        noise in prop::collection::vec((any::<bool>(), 0..0x18_u8, prop::collection::vec(word(), 0..40)), 0..60)
    ) {
        let mut port = Port::default();
        for (psn, (sent, opcode, words)) in noise.into_iter().enumerate() {
            port.see(if sent { Side::Sender } else { Side::Receiver }, 4, opcode, psn as u32 * 0x4_0000, &words);
        }
        prop_assert_eq!(port.gets(SEND_ONLY, 0xfe_0000, &WRITE_CALL).len(), 2);
    }
}

/// Mostly the words that lead a parser on.
fn word() -> impl Strategy<Value = u32> {
    prop_oneof![8 => 0..2_u32, 1 => Just(u32::MAX), 1 => any::<u32>()]
}
