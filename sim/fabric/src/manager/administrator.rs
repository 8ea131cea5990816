//! Answers what IPoIB and the connection manager ask: paths and multicast groups, in InfiniBand's formats.

use hfi1_csr::{HfiId, Instance};
use hfi1_wire::mad::{MadHeader, method};
use hfi1_wire::{Guid, Lid, array_at};

use super::Unanswerable;
use crate::lid_of;

const CLASS_PORT_INFO: u16 = 0x01;
const PATH_RECORD: u16 = 0x35;
const MEMBER_RECORD: u16 = 0x38;

/// What follows the common header in a datagram of 256 bytes, and where the record starts in that.
const BODY_BYTES: usize = 232;
const RECORD: usize = 32;

/// The status of an answer that is not good.
#[derive(Clone, Copy)]
enum Refusal {
    NoResources = 0x0100,
    NoRecords = 0x0300,
}

/// "Exactly", in the top bits of the next three.
const EXACTLY: u8 = 0x80;
const MTU_4096: u8 = EXACTLY | 5;
const RATE_100_GBITS: u8 = EXACTLY | 16;
/// About a second. It sets the ACK timeout of RC connections, which must allow for an emulated CPU.
const PACKET_LIFE: u8 = EXACTLY | 18;
const REVERSIBLE: u8 = 0x80;
const LINK_LOCAL_SCOPE: u8 = 0x20;
const DEFAULT_PKEY: u16 = 0x8001;
const MAX_GROUPS: usize = 4096;

struct Group {
    gid: [u8; 16],
    /// A bit for each HFI. A group without members is free to be used again.
    members: u64,
}

#[derive(Default)]
pub(super) struct Administrator {
    /// In the order of their LIDs.
    groups: Vec<Group>,
}

impl Administrator {
    /// The answer to a request from `hfi`, which is the request with its record filled in.
    pub(super) fn answer(
        &mut self,
        hfi: HfiId,
        request: MadHeader,
        body: &[u8],
        find: impl Fn(Guid) -> Option<HfiId>,
    ) -> Result<Vec<u8>, Unanswerable> {
        let mut body = body.to_vec();
        body.resize(BODY_BYTES, 0);
        let record = &mut body[RECORD..];
        let outcome = match (request.method, request.attribute) {
            (method::GET, CLASS_PORT_INFO) => {
                // No capabilities, so that the kernel asks for paths in InfiniBand's format.
                record.fill(0);
                record[..2].copy_from_slice(&[request.base_version, request.class_version]);
                Ok(())
            }
            (method::GET, PATH_RECORD) => complete_path(hfi, record, find),
            (method::SET, MEMBER_RECORD) => self.join(hfi, record),
            (method::DELETE, MEMBER_RECORD) => {
                self.leave(hfi, |group| record.starts_with(&group.gid));
                Ok(())
            }
            _ => return Err(Unanswerable),
        };
        let method =
            if request.method == method::DELETE { method::DELETE_RESPONSE } else { method::GET_RESPONSE };
        let status = outcome.map_or_else(|refusal| refusal as u16, |()| 0);
        Ok(MadHeader { method, status, ..request }.with_body(&body))
    }

    fn join(&mut self, hfi: HfiId, record: &mut [u8]) -> Result<(), Refusal> {
        let gid = array_at(record, 0).ok_or(Refusal::NoRecords)?;
        let known = self.groups.iter().position(|group| group.gid == gid);
        let index = known.or_else(|| self.groups.iter().position(|group| group.members == 0));
        let index = index.unwrap_or(self.groups.len());
        if index == MAX_GROUPS {
            return Err(Refusal::NoResources);
        } else if index == self.groups.len() {
            self.groups.push(Group { gid, members: 0 });
        }
        self.groups[index] = Group { gid, members: self.groups[index].members | 1 << hfi.index() };

        // The Q_Key stays as asked, which for IPoIB's first join is 0. No other would work, since
        // `hfi1_ipoib_mcast_attach` never gives the group's key to the QP.
        record[36..38].copy_from_slice(&(Lid::FIRST_MULTICAST.0 as u16 + index as u16).to_be_bytes());
        record[38] = MTU_4096;
        fill_if_zero(&mut record[40..42], &DEFAULT_PKEY.to_be_bytes());
        record[42..44].copy_from_slice(&[RATE_100_GBITS, PACKET_LIFE]);
        record[44] &= 0xf;
        record[48] = record[48] & 0xf | LINK_LOCAL_SCOPE;
        Ok(())
    }

    fn leave(&mut self, hfi: HfiId, chosen: impl Fn(&Group) -> bool) {
        self.groups
            .iter_mut()
            .filter(|group| chosen(group))
            .for_each(|group| group.members &= !(1 << hfi.index()));
    }

    pub(super) fn leave_all_groups(&mut self, hfi: HfiId) {
        self.leave(hfi, |_| true);
    }
}

fn complete_path(
    from: HfiId,
    record: &mut [u8],
    find: impl Fn(Guid) -> Option<HfiId>,
) -> Result<(), Refusal> {
    let guid = array_at(record, 16).map(|low_half| Guid(u64::from_be_bytes(low_half)));
    let to = guid.and_then(find).ok_or(Refusal::NoRecords)?;
    record[40..42].copy_from_slice(&(lid_of(to).0 as u16).to_be_bytes());
    record[42..44].copy_from_slice(&(lid_of(from).0 as u16).to_be_bytes());
    record[47] = 0;
    record[49] = REVERSIBLE;
    fill_if_zero(&mut record[50..52], &DEFAULT_PKEY.to_be_bytes());
    record[52..57].copy_from_slice(&[0, 0, MTU_4096, RATE_100_GBITS, PACKET_LIFE]);
    Ok(())
}

fn fill_if_zero(field: &mut [u8], default: &[u8]) {
    if field.iter().all(|&byte| byte == 0) {
        field.copy_from_slice(default);
    }
}
