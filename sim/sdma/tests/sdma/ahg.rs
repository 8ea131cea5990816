//! Automatic header generation.

use hfi1_bus::testbench::seeded;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::rig::*;

#[derive(Clone, Copy, Debug)]
struct Edit {
    value: u16,
    dword: usize,
    first_bit: usize,
    width: usize,
    valid: bool,
}

impl Edit {
    /// Encodes the edit as `sdma_build_ahg_descriptor` does.
    fn encoded(self) -> u128 {
        let Self { value, dword, first_bit, width, valid } = self;
        (usize::from(valid) << 31 | first_bit << 24 | (width % 16) << 20 | dword << 16 | usize::from(value))
            as u128
    }

    fn apply(self, header: &mut [u8]) {
        for bit in (0..self.width).filter(|bit| self.valid && self.first_bit + bit < 32) {
            let at = self.dword * 32 + self.first_bit + bit;
            if let Some(byte) = header.get_mut(at / 8) {
                *byte = *byte & !(1 << (at % 8)) | ((self.value >> bit & 1) as u8) << (at % 8);
            }
        }
    }
}

/// Any edit that leaves the PBC's length alone.
fn edit() -> impl Strategy<Value = Edit> {
    (any::<u16>(), 1..16_usize, 0..32_usize, 1..=16_usize, prop::bool::weighted(0.9))
        .prop_map(|(value, dword, first_bit, width, valid)| Edit { value, dword, first_bit, width, valid })
}

/// Sends a packet of just a header, which is saved at `index`.
fn save(rig: &mut Rig, index: usize, header: &[u8]) {
    let descriptor = rig.map(header, 0);
    rig.submit(&[descriptor | FIRST | LAST | ahg(1, index, 0)]);
}

/// Sends the header at `index` with `edits` and a payload, in the mode that `_sdma_txreq_ahgadd` would choose.
fn generate(rig: &mut Rig, index: usize, header_dwords: usize, edits: &[Edit], payload: &[u8]) {
    let slots = edits[1..].chunks(4);
    rig.put(FIRST | ahg(2 + slots.len(), index, header_dwords) | edits[0].encoded() << 96);
    for slot in slots {
        rig.put_raw(slot.iter().rev().fold(0, |bits, edit| bits << 32 | edit.encoded()));
    }
    let descriptor = rig.map(payload, 1);
    rig.submit(&[descriptor | LAST]);
}

fn length(dwords: usize) -> Edit {
    Edit { value: dwords as u16, dword: 0, first_bit: 0, width: 12, valid: true }
}

proptest! {
    #![proptest_config(seeded())]

    // Edits land on the bits where a descriptor has its flags and generation, so those must not be looked at.
    #[test]
    fn each_generated_header_is_the_saved_one_with_only_its_own_edits(
        index in 0..32_usize,
        header_dwords in 2..=16_usize,
        sent_before in 50..64_usize,
        packets in vec((vec(edit(), 0..9), 0..40_usize, any::<prop::sample::Index>()), 1..6),
    ) {
        let mut rig = Rig::running(64);
        rig.send(sent_before);
        let mut expected = vec![image(header_dwords, 1), image(16, 2)];
        save(&mut rig, index, &expected[0]);
        save(&mut rig, index ^ 16, &expected[1]);
        for (mut edits, payload_dwords, place) in packets {
            edits.insert(place.index(edits.len() + 1), length(header_dwords + payload_dwords));
            let payload = &image(42, expected.len())[8..][..payload_dwords * 4];
            generate(&mut rig, index, header_dwords, &edits, payload);

            let mut header = image(header_dwords, 1);
            edits.iter().for_each(|edit| edit.apply(&mut header));
            expected.push([&header, payload].concat());
        }
        prop_assert_eq!(rig.drain(), expected);
        prop_assert_eq!(rig.head(), rig.filled % 64);
        prop_assert_eq!(rig.bench.host.log.len(), 1, "the idle interrupt, and nothing that an edit seemed to ask for");
    }
}

#[test]
fn only_the_first_descriptor_is_saved_and_a_part_of_it_can_be_used() {
    let mut rig = Rig::running(64);
    let original = image(30, 0);
    let descriptors = vec![rig.map(&original[..28], 0) | ahg(1, 3, 0), rig.map(&original[28..], 0)];
    rig.submit(&framed(descriptors));
    generate(&mut rig, 3, 5, &[length(6)], b"tail");
    generate(&mut rig, 3, 8, &[length(9)], b"tail");

    let sent = rig.drain();
    assert_eq!(sent[0], original);
    assert_eq!(sent[1], [&image(6, 0)[..20], b"tail"].concat());
    assert_eq!(sent[2], [&image(9, 0)[..28], b"\0\0\0\0tail"].concat());
}
