//! Paths and multicast groups. A guest test compares many more answers with those of opa-fm.

use hfi1_fabric::Topology;
use hfi1_wire::mad::{Envelope, MadHeader, class, method};
use hfi1_wire::{Lid, Line, Vl};

use crate::manager::{activated, guid};
use crate::rig::*;

const PATH: u16 = 0x35;
const MEMBER: u16 = 0x38;
const BOTH_GIDS: u64 = 0xc;
const PKEY_OF_PATH: u64 = 0x2000;
const TO_JOIN: u64 = 0x1_0003;
const TO_CREATE: u64 = 0x1_10c7;
pub(crate) const BROADCAST: u128 = 0xff12_401b_8001_0000_0000_0000_ffff_ffff;

fn subnet() -> Rig {
    activated(Topology::default(), 2)
}

/// The record of the answer, or its bad status.
fn ask(
    rig: &mut Rig,
    port: usize,
    (method, attribute): (u8, u16),
    mask: u64,
    record: &[u8],
) -> Result<Vec<u8>, u16> {
    let slid = Lid(lid(port).into());
    let envelope =
        Envelope { slid, dlid: Lid(1), source_qp: 1, dest_qp: 1, vl: Vl::default(), sc: 0, pkey: 0x7fff };
    let blank = MadHeader::parse(&[1; MadHeader::BYTES]).unwrap();
    let request = MadHeader { class: class::ADMINISTRATION, method, attribute, transaction: 77, ..blank };
    let mut body = [&[0; 24][..], &mask.to_be_bytes(), record].concat();
    body.resize(232, 0);
    rig.send_mad(port, envelope, request, &body);

    let Mad { envelope, header, body } = rig.mads(port).pop().expect("an answer");
    let response = if method == method::SET { method::GET } else { method } | method::RESPONSE;
    assert_eq!((envelope.dlid, header.method, header.transaction, body.len()), (slid, response, 77, 232));
    if header.status == 0 { Ok(body[32..].to_vec()) } else { Err(header.status) }
}

fn word(record: &[u8], offset: usize) -> u16 {
    u16::from_be_bytes([record[offset], record[offset + 1]])
}

fn gid(port: usize) -> Vec<u8> {
    [[0xfe, 0x80, 0, 0, 0, 0, 0, 0], guid(port)].concat()
}

/// The destination's LID, the source's, the P_Key and the packet lifetime.
fn path(rig: &mut Rig, from: usize, to: usize, mask: u64) -> Result<[u16; 4], u16> {
    let asked = [&[0; 8][..], &gid(to), &gid(from), &[0; 10], &[0x80, 5]].concat();
    let record = ask(rig, from, (method::GET, PATH), mask, &asked)?;
    Ok([word(&record, 40), word(&record, 42), word(&record, 50), u16::from(record[56] & 0x3f)])
}

fn member(port: usize, group: u128, qkey: u8) -> Vec<u8> {
    [&group.to_be_bytes()[..], &gid(port), &[0, 0, 0, qkey, 0, 0, 0, 0, 0x80, 1], &[0; 6], &[1]].concat()
}

/// The LID of the group, which is created if need be.
pub(crate) fn join(rig: &mut Rig, port: usize, group: u128) -> Result<u16, u16> {
    Ok(word(&ask(rig, port, (method::SET, MEMBER), TO_CREATE, &member(port, group | 0xff12 << 112, 0))?, 36))
}

#[test]
fn there_is_a_path_to_a_port_only_while_the_manager_knows_it() {
    let mut rig = subnet();
    assert_eq!(path(&mut rig, 0, 1, BOTH_GIDS), Ok([lid(1), lid(0), 0x8001, 14]));
    assert_eq!(path(&mut rig, 1, 1, BOTH_GIDS), Ok([lid(1), lid(1), 0x8001, 0]));
    assert_eq!(path(&mut rig, 0, 2, BOTH_GIDS), Err(0x0300));
    rig.line(1, Line::Quiet(None));
    rig.wait(PAUSE * 2);
    assert_eq!(path(&mut rig, 0, 1, BOTH_GIDS), Err(0x0300));
}

#[test]
fn a_path_lasts_longer_over_more_switches_and_a_field_counts_only_if_the_mask_has_it() {
    let mut rig = activated(Topology::fat_tree(48).unwrap(), 3);
    assert_eq!([1, 2].map(|to| path(&mut rig, 0, to, BOTH_GIDS).unwrap()[3]), [15, 14]);
    assert_eq!(path(&mut rig, 0, 1, BOTH_GIDS | PKEY_OF_PATH), Err(0x0200));
    assert_eq!(path(&mut rig, 0, 1, 0x4), Err(0x0600));
}

#[test]
fn a_group_keeps_its_lid_until_its_last_member_has_left_or_lost_its_link() {
    let mut rig = subnet();
    assert_eq!(
        [(0, 5), (1, 6), (1, 5)].map(|(port, group)| join(&mut rig, port, group)),
        [0xc008, 0xc009, 0xc008].map(Ok)
    );
    assert!(ask(&mut rig, 0, (method::DELETE, MEMBER), TO_JOIN, &member(0, 5 | 0xff12 << 112, 0)).is_ok());
    assert_eq!(join(&mut rig, 0, 7), Ok(0xc00a));
    rig.line(1, Line::Quiet(None));
    rig.wait(PAUSE * 2);
    assert_eq!([8, 9, 10].map(|group| join(&mut rig, 0, group)), [0xc008, 0xc009, 0xc00b].map(Ok));
}

#[test]
fn only_a_request_with_all_fields_creates_a_group_and_later_members_get_its_key() {
    let (mut rig, group) = (subnet(), 0xff12 << 112);
    let mut qkey = |port, mask, qkey| {
        ask(&mut rig, port, (method::SET, MEMBER), mask, &member(port, group, qkey)).map(|record| record[35])
    };
    assert_eq!([qkey(0, TO_JOIN, 7), qkey(0, TO_CREATE, 7)], [Err(0x0200), Ok(7)]);
    assert_eq!([qkey(1, TO_CREATE, 8), qkey(1, TO_JOIN, 8)], [Err(0x0200), Ok(7)]);
}

#[test]
fn the_number_of_groups_is_bounded() {
    let mut rig = subnet();
    assert_eq!((0..0x4000).find_map(|group| join(&mut rig, 0, group).err()), Some(0x0100));
    assert_eq!(join(&mut rig, 1, 3), Ok(0xc00b));
}

#[test]
fn the_administrator_claims_no_capabilities_and_refuses_at_once_what_it_cannot_answer() {
    let mut rig = subnet();
    assert_eq!(word(&ask(&mut rig, 0, (method::GET, 0x01), 0, &[0xff; 8]).unwrap(), 2), 0);
    const GET_TABLE: u8 = 0x12;
    for request in [(method::GET, 0x7777), (GET_TABLE, PATH)] {
        assert_eq!(ask(&mut rig, 0, request, BOTH_GIDS, &[]), Err(0x0c));
    }
    assert_eq!([rig.network.counters().not_modelled, rig.network.counters().refused_queries], [2; 2]);
}
