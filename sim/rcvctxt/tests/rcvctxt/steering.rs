//! The choice of a context.

use hfi1_bus::testbench::seeded;
use hfi1_csr::Slot;
use hfi1_csr::reg::*;
use proptest::prelude::*;
use proptest::sample::select;

use crate::frames::*;
use crate::rig::*;

/// The argument of `add_rsm_rule`. A field is an offset, a mask and a value; an index an offset and a width.
pub(crate) struct Rule {
    number: usize,
    packet_type: u64,
    map_offset: u64,
    fields: [[u64; 3]; 2],
    indices: [[u64; 2]; 2],
}

impl Rule {
    pub(crate) fn add(&self, rig: &mut Rig) {
        let at = Slot::at(self.number);
        let [[offset1, mask1, value1], [offset2, mask2, value2]] = self.fields;
        let [index1, index2] = self.indices.map(|[offset, width]| offset | width << 12);
        rig.set(RCV_RSM_CFG, at, self.packet_type << 60 | self.map_offset << 32 | 1 << self.number);
        rig.set(RCV_RSM_SELECT, at, offset1 | offset2 << 16 | index1 << 32 | index2 << 48);
        rig.set(RCV_RSM_MATCH, at, mask1 | value1 << 8 | mask2 << 16 | value2 << 24);
    }
}

// The map of a driver with two VLs of two queues each: contexts 1 to 4 for QoS, an identity over contexts 5 and
// up for FECN, whose offset therefore wraps, and eight netdev contexts.
const QOS_CONTEXTS: [usize; 4] = [1, 3, 2, 4];
const FIRST_NETDEV: usize = 10;

pub(crate) const FECN: Rule = Rule {
    number: 0,
    packet_type: 0,
    map_offset: 255,
    fields: [[95, 1, 1], [133, 1, 1]],
    indices: [[64, 8], [0, 0]],
};
const VNIC: Rule = Rule {
    number: 1,
    packet_type: 4,
    map_offset: 159,
    fields: [[61, 3, 2], [64, 0xff, 0x78]],
    indices: [[144, 3], [96, 3]],
};
const AIP: Rule = Rule {
    number: 2,
    packet_type: 2,
    map_offset: 159,
    fields: [[48, 3, 2], [80, 0xff, 0x81]],
    indices: [[251, 3], [248, 3]],
};
const QOS: Rule = Rule {
    number: 3,
    packet_type: 2,
    map_offset: 0,
    fields: [[48, 3, 2], [56, 0x80, 0]],
    indices: [[60, 1], [65, 2]],
};

pub(crate) fn fill_rsm_map(rig: &mut Rig) {
    rig.fill(RCV_RSM_MAP_TABLE, |entry| match entry {
        0..4 => QOS_CONTEXTS[entry],
        4..159 => entry + 1,
        159..167 => FIRST_NETDEV + entry - 159,
        _ => 0xff,
    });
}

const VL15_CONTEXT: usize = 20;
const MULTICAST_CONTEXT: usize = 21;
const BYPASS_CONTEXT: usize = 22;

fn mapped(qp_bits: usize) -> usize {
    (qp_bits * 7 + qp_bits / 24) % 24
}

/// A rig with 24 contexts, `rules`, and another context for each purpose.
fn rig_with(rules: &[&Rule]) -> Rig {
    let mut rig = Rig::new(0);
    (2..24).for_each(|context| rig.open(context, 0, 32, 32));
    rig.set(RCV_VL15, (), VL15_CONTEXT as u64);
    rig.set(RCV_MULTICAST, (), MULTICAST_CONTEXT as u64);
    rig.set(RCV_BYPASS, (), 4 << 16 | BYPASS_CONTEXT as u64);
    rig.fill(RCV_QP_MAP_TABLE, mapped);
    fill_rsm_map(&mut rig);
    rules.iter().for_each(|rule| rule.add(&mut rig));
    rig
}

/// An IPoIB datagram has its entropy in the top byte of the source QP.
fn datagram(qp: u32, entropy: u8) -> Ib {
    Ib { opcode: 0x64, qp, extension: vec![0, 0, 0, 0, entropy, 0, 0, 9], ..Ib::send(0, 8) }
}

/// A packet, with the context that the driver means it to reach if VL15 does not come first.
fn addressed(sc: u8) -> impl Strategy<Value = (Frame, usize)> {
    let dlid = select(&[2, 2, 2, 0xbfff, 0xc000, 0xfffe, 0xffff][..]);
    let unless_multicast =
        |dlid, context| if (0xc000..0xffff).contains(&dlid) { MULTICAST_CONTEXT } else { context };
    let verbs = (dlid.clone(), any::<(bool, u8, u16)>(), select(&[0, 0x7f, 0x81][..])).prop_map(
        move |(dlid, (grh, entropy, qp), prefix): (_, _, u32)| {
            let context = match usize::from(qp / 2) {
                _ if !grh && prefix == 0x81 => FIRST_NETDEV + usize::from(entropy >> 3 ^ entropy) % 8,
                bits if !grh && sc & 8 == 0 => QOS_CONTEXTS[(bits % 4) ^ (usize::from(sc) % 2)],
                bits => unless_multicast(dlid, mapped(bits % 256)),
            };
            (Ib { sc, dlid, grh, ..datagram(prefix << 16 | u32::from(qp), entropy) }.frame(), context)
        },
    );
    let kdeth = (dlid, 5..24_usize, any::<(bool, bool, bool, u8)>()).prop_map(
        move |(dlid, context, (expected, fecn, suppress, flow))| {
            let flags = tid(0, expected.into(), 0) | if suppress { SUPPRESS } else { 0 };
            let frame =
                Ib { sc, dlid, fecn, ..Ib::kdeth(usize::from(flow) << 8 | context, flags, 8) }.frame();
            (frame, if expected && fecn && suppress { context } else { unless_multicast(dlid, context) })
        },
    );
    let sixteen_b =
        (select(&[0x09, 0x78][..]), any::<(u16, u8)>()).prop_map(move |(l4, (entropy, switch))| {
            let netdev = FIRST_NETDEV + (usize::from(entropy) ^ usize::from(switch)) % 8;
            (bypass(sc, l4, entropy, switch), if l4 == 0x78 { netdev } else { BYPASS_CONTEXT })
        });
    prop_oneof![2 => verbs, 1 => kdeth, 1 => sixteen_b]
        .prop_map(move |(frame, context)| (frame, if sc == 15 { VL15_CONTEXT } else { context }))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_packet_finds_the_context_that_the_driver_meant_whether_its_queue_is_empty_or_full(
        (frame, context) in prop_oneof![9 => 0..32_u8, 1 => Just(15)].prop_flat_map(addressed),
    ) {
        let mut rig = rig_with(&[&FECN, &VNIC, &AIP, &QOS]);
        (0..35).for_each(|_| rig.arrive(&frame));
        prop_assert_eq!(rig.fates().into_iter().flatten().collect::<Vec<_>>(), [context; 31]);
        prop_assert_eq!(rig.get(RCV_HDR_OVFL_CNT, context), 4);
    }
}

#[test]
fn ipoib_falls_back_on_qos_then_on_the_qp_map_then_on_context_0() {
    let mut rig = rig_with(&[&AIP, &QOS]);
    let frame = datagram(0x81_0006, 0o25).frame();
    assert!(rig.deliver(FIRST_NETDEV + 7, &frame).is_some());
    rig.set(RCV_RSM_CFG, Slot::at(AIP.number), 0);
    assert!(rig.deliver(4, &frame).is_some());
    rig.set(RCV_CTRL, (), EVERYTHING & !RSM);
    assert!(rig.deliver(mapped(3), &frame).is_some());
    rig.set(RCV_CTRL, (), PORT);
    assert!(rig.deliver(0, &frame).is_some());
    assert_eq!(rig.bench.backplane.counters.rx_rsm_steered, 2);
}

#[test]
fn no_rule_touches_a_packet_on_vl15() {
    let mut rig = rig_with(&[&VNIC]);
    let frame = bypass(15, 0x78, 0, 0);
    assert_eq!(rig.deliver(VL15_CONTEXT, &frame).unwrap().header, frame.header);
}

#[test]
fn a_rule_is_enabled_by_the_bit_of_its_own_number_and_chaining_is_reported() {
    let mut rig = rig_with(&[&QOS]);
    rig.set(RCV_RSM_CFG, Slot::at(QOS.number), 2 << 60 | 1);
    assert!(rig.deliver(mapped(3), &datagram(6, 0).frame()).is_some());
    assert_eq!(rig.bench.backplane.counters.not_modelled, 1);
}

#[test]
fn a_16b_packet_is_split_after_its_link_header_unless_a_rule_steers_it() {
    let mut rig = rig_with(&[]);
    let frame = bypass(0, 0x78, 1, 2);
    let entry = rig.deliver(BYPASS_CONTEXT, &frame).unwrap();
    assert_eq!((entry.kind, &entry.header, &entry.payload), (4, &frame.header, &frame.payload));

    VNIC.add(&mut rig);
    let entry = rig.deliver(FIRST_NETDEV + 3, &frame).unwrap();
    assert_eq!((entry.kind, entry.payload), (4, [frame.header, frame.payload].concat()));
}

#[test]
fn a_packet_for_a_context_that_is_off_or_absent_is_dropped() {
    let mut rig = Rig::new(0);
    rig.assert_drops(&Ib::send(2, 4).frame(), "context 2 is disabled");
    rig.assert_drops(&Ib::kdeth(159, 0, 4).frame(), "context 159 is disabled");
    rig.assert_drops(&Ib::send(160, 4).frame(), "no context 160");
}
