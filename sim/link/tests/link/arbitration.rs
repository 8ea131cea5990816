//! Which VL sends next.

use hfi1_bus::testbench::seeded;
use hfi1_csr::fields::VlWeight;
use hfi1_csr::reg::*;
use hfi1_csr::{Register, Slot};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::frames::Frame;
use crate::rig::*;

/// Fills a list with VLs and their weights in blocks.
fn program(rig: &mut Rig, list: Register<Slot<16>, VlWeight>, entries: &[(u8, u8)]) {
    for (index, &(vl, blocks)) in entries.iter().enumerate() {
        rig.bench.write(list, Slot::at(index), VlWeight::new().with_vl(vl).with_blocks(blocks));
    }
}

/// The order of departure when each of `vls` has `packets` of one block waiting before sending is enabled.
fn race(rig: &mut Rig, arbiter: bool, vls: &[u8], packets: usize) -> Vec<u8> {
    rig.set(SEND_CTRL, 0);
    for &vl in vls {
        (0..packets).for_each(|_| rig.launch(context(vl.into()), &Frame::of_blocks(vl, 1)));
    }
    assert_eq!(rig.sent_vls(), []);
    rig.bench.write(SEND_CTRL, (), SENDING.with_arbiter(arbiter));
    rig.sent_vls()
}

#[test]
fn vl15_goes_first_and_without_the_lists_the_other_vls_take_turns() {
    assert_eq!(race(&mut Rig::active(), false, &[7, 2, 15, 0], 2), [15, 15, 0, 2, 7, 0, 2, 7]);
}

#[test]
fn vl15_goes_before_high_priority_and_a_vl_in_no_list_waits() {
    let mut rig = Rig::active();
    program(&mut rig, SEND_HIGH_PRIORITY_LIST, &[(0, 255), (1, 0)]);
    assert_eq!(race(&mut rig, true, &[0, 1, 15], 2), [15, 15, 0, 0]);
    program(&mut rig, SEND_LOW_PRIORITY_LIST, &[(1, 1)]);
    assert_eq!(rig.sent_vls(), [1, 1]);
}

#[test]
fn low_priority_gets_a_packet_each_time_high_priority_passes_its_limit() {
    let mut rig = Rig::active();
    program(&mut rig, SEND_HIGH_PRIORITY_LIST, &[(4, 255)]);
    program(&mut rig, SEND_LOW_PRIORITY_LIST, &[(1, 255)]);
    rig.set(SEND_HIGH_PRIORITY_LIMIT, 2);
    assert_eq!(race(&mut rig, true, &[1, 4], 7), [4, 4, 4, 1, 4, 4, 4, 1, 4, 1, 1, 1, 1, 1]);
}

#[test]
fn senders_on_one_vl_take_turns() {
    let mut rig = Rig::active();
    for tag in [1, 1, 1, 2, 2, 3] {
        rig.launch(context(tag.into()), &Frame::ib(0, 64).with(20, &[tag]));
    }
    let tags: Vec<u8> = rig.sent().iter().map(|packet| packet.contents()[20]).collect();
    assert_eq!(tags, [1, 2, 3, 1, 2, 1]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn busy_vls_share_the_link_by_their_weights(entries in vec((0..4_u8, 1..4_u8), 1..=16), high: bool) {
        let mut rig = Rig::active();
        program(&mut rig, if high { SEND_HIGH_PRIORITY_LIST } else { SEND_LOW_PRIORITY_LIST }, &entries);
        let round: Vec<u8> = entries.iter().flat_map(|&(vl, blocks)| vec![vl; blocks.into()]).collect();
        let order = race(&mut rig, true, &[0, 1, 2, 3], 2 * round.len());
        prop_assert_eq!(&order[..2 * round.len()], round.repeat(2));
    }
}
