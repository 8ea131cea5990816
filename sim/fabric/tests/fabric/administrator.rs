//! Paths and multicast groups.

use hfi1_wire::mad::{Envelope, MadHeader, class, method};
use hfi1_wire::{Lid, Line, Vl};

use crate::manager::{Agent, guid};
use crate::rig::*;

const PATH: u16 = 0x35;
const MEMBER: u16 = 0x38;

/// Two ports are active.
fn subnet() -> Rig {
    let mut rig = Rig::new(true, 0);
    for port in 0..2 {
        rig.line(port, Line::Up);
        Agent::new(port).serve(&mut rig);
    }
    rig
}

/// The record of the answer, or its bad status. `None` if there is no answer.
fn ask(
    rig: &mut Rig,
    port: usize,
    method: u8,
    attribute: u16,
    record: &[u8],
) -> Option<Result<Vec<u8>, u16>> {
    let slid = Lid(lid(port).into());
    let envelope = Envelope { slid, dlid: Lid(1), source_qp: 1, dest_qp: 1, vl: Vl::default(), sc: 0 };
    let blank = MadHeader::parse(&[0; MadHeader::BYTES]).unwrap();
    let request = MadHeader { class: class::ADMINISTRATION, method, attribute, transaction: 77, ..blank };
    rig.send_mad(port, envelope, request, &[&[0; 32], record].concat());

    let Mad { envelope, header, body } = rig.mads(port).pop()?;
    let response = if method == method::DELETE { method::DELETE_RESPONSE } else { method::GET_RESPONSE };
    assert_eq!((envelope.dlid, header.method, header.transaction, body.len()), (slid, response, 77, 232));
    Some(if header.status == 0 { Ok(body[32..].to_vec()) } else { Err(header.status) })
}

fn word(record: &[u8], offset: usize) -> u16 {
    u16::from_be_bytes([record[offset], record[offset + 1]])
}

/// The destination's LID, the source's and the P_Key.
fn path(rig: &mut Rig, from: usize, to: usize) -> Result<[u16; 3], u16> {
    let record = ask(rig, from, method::GET, PATH, &[&[0; 16][..], &guid(to)].concat()).unwrap()?;
    Ok([40, 42, 50].map(|offset| word(&record, offset)))
}

/// The group's LID.
fn join(rig: &mut Rig, port: usize, group: u128) -> Result<u16, u16> {
    Ok(word(&ask(rig, port, method::SET, MEMBER, &group.to_be_bytes()).unwrap()?, 36))
}

#[test]
fn there_is_a_path_to_a_port_only_while_the_manager_knows_it() {
    let mut rig = subnet();
    assert_eq!(path(&mut rig, 0, 1), Ok([lid(1), lid(0), 0x8001]));
    assert_eq!(path(&mut rig, 1, 1), Ok([lid(1), lid(1), 0x8001]));
    assert_eq!(path(&mut rig, 0, 2), Err(0x0300));
    rig.line(1, Line::Quiet(None));
    assert_eq!(path(&mut rig, 0, 1), Err(0x0300));
}

#[test]
fn a_group_keeps_its_lid_until_its_last_member_has_left_or_lost_its_link() {
    let mut rig = subnet();
    assert_eq!(
        [(0, 5), (1, 6), (1, 5)].map(|(port, group)| join(&mut rig, port, group)),
        [0xc000, 0xc001, 0xc000].map(Ok)
    );
    assert!(matches!(ask(&mut rig, 0, method::DELETE, MEMBER, &5_u128.to_be_bytes()), Some(Ok(_))));
    assert_eq!(join(&mut rig, 0, 7), Ok(0xc002));
    rig.line(1, Line::Quiet(None));
    assert_eq!([8, 9, 10].map(|group| join(&mut rig, 0, group)), [0xc000, 0xc001, 0xc003].map(Ok));
}

#[test]
fn a_join_keeps_the_keys_that_were_asked_for() {
    let mut record = [0; 52];
    record[35] = 0x1b;
    record[40] = 0x80;
    record[41] = 0x05;
    let answer = ask(&mut subnet(), 0, method::SET, MEMBER, &record).unwrap().unwrap();
    assert_eq!([34, 40].map(|offset| word(&answer, offset)), [0x1b, 0x8005]);
}

#[test]
fn the_number_of_groups_is_bounded() {
    let mut rig = subnet();
    assert_eq!((0..0x4000).find_map(|group| join(&mut rig, 0, group).err()), Some(0x0100));
    assert_eq!(join(&mut rig, 1, 3), Ok(0xc003));
}

#[test]
fn the_administrator_claims_no_capabilities_and_counts_what_it_cannot_answer() {
    let mut rig = subnet();
    assert_eq!(word(&ask(&mut rig, 0, method::GET, 0x01, &[0xff; 8]).unwrap().unwrap(), 2), 0);
    assert_eq!((ask(&mut rig, 0, method::GET, 0x7777, &[]), rig.switch.counters().not_modelled), (None, 1));
}
