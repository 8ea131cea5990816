//! Answers what IPoIB and the connection manager ask: paths and multicast groups, in InfiniBand's formats.

use hfi1_csr::{HfiId, Instance};
use hfi1_wire::attributes::{Attribute, ClassPortInfo, McMemberRecord, PathRecord, SaHeader};
use hfi1_wire::mad::{MadHeader, method};
use hfi1_wire::{Guid, Lid};
use zerocopy::big_endian::U16;

use super::Unanswerable;
use crate::lid_of;

/// What follows the common header in a datagram of 256 bytes.
const BODY_BYTES: usize = 232;

/// The MAD status of an SA request that failed.
#[derive(Clone, Copy)]
enum SaError {
    NoResources = 0x0100,
    NoRecords = 0x0300,
}

/// The selector "exactly", in the top bits of an MTU, a rate or a packet lifetime.
const EXACTLY: u8 = 0x80;
const MTU_4096: u8 = EXACTLY | 5;
const RATE_100_GBITS: u8 = EXACTLY | 16;
/// A packet lifetime of about a second. It sets the ACK timeout of RC, which must allow for an emulated CPU.
const PACKET_LIFE: u8 = EXACTLY | 18;
const REVERSIBLE: u8 = 0x80;
const LINK_LOCAL_SCOPE: u8 = 0x20;
const DEFAULT_PKEY: u16 = 0x8001;
const SL_MASK: u32 = 0xf << 28;
const JOIN_STATE_MASK: u8 = 0xf;
const MAX_GROUPS: usize = 4096;

struct MulticastGroup {
    gid: [u8; 16],
    /// A bit for each HFI. A group without members is free to be used again.
    members: u64,
}

#[derive(Default)]
pub(super) struct Administrator {
    /// The multicast groups, in the order of their LIDs.
    groups: Vec<MulticastGroup>,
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
        let data = &mut body[size_of::<SaHeader>()..];
        let outcome = match (request.method, request.attribute) {
            (method::GET, ClassPortInfo::ID) => {
                // No capabilities, so that the kernel asks for paths in InfiniBand's format.
                data.fill(0);
                let info: &mut ClassPortInfo = record(data);
                info.base_version = request.base_version;
                info.class_version = request.class_version;
                Ok(())
            }
            (method::GET, PathRecord::ID) => complete_path(hfi, record(data), find),
            (method::SET, McMemberRecord::ID) => self.join(hfi, record(data)),
            (method::DELETE, McMemberRecord::ID) => {
                let member: &McMemberRecord = record(data);
                self.leave(hfi, |group| group.gid == member.mgid);
                Ok(())
            }
            _ => return Err(Unanswerable),
        };
        let method =
            if request.method == method::DELETE { method::DELETE_RESPONSE } else { method::GET_RESPONSE };
        let status = outcome.map_or_else(|error| error as u16, |()| 0);
        Ok(MadHeader { method, status, ..request }.with_body(&body))
    }

    fn join(&mut self, hfi: HfiId, member: &mut McMemberRecord) -> Result<(), SaError> {
        let gid = member.mgid;
        let known = self.groups.iter().position(|group| group.gid == gid);
        let index = known.or_else(|| self.groups.iter().position(|group| group.members == 0));
        let index = index.unwrap_or(self.groups.len());
        if index == MAX_GROUPS {
            return Err(SaError::NoResources);
        } else if index == self.groups.len() {
            self.groups.push(MulticastGroup { gid, members: 0 });
        }
        self.groups[index] = MulticastGroup { gid, members: self.groups[index].members | 1 << hfi.index() };

        // The Q_Key stays as asked, which for IPoIB's first join is 0. No other would work, since
        // `hfi1_ipoib_mcast_attach` never gives the group's key to the QP.
        member.mlid.set(Lid::FIRST_MULTICAST.0 as u16 + index as u16);
        member.mtu = MTU_4096;
        member.pkey = pkey_or_default(member.pkey);
        member.rate = RATE_100_GBITS;
        member.packet_life = PACKET_LIFE;
        member.sl_flow_label_and_hop_limit &= !SL_MASK;
        member.scope_and_join_state = member.scope_and_join_state & JOIN_STATE_MASK | LINK_LOCAL_SCOPE;
        Ok(())
    }

    fn leave(&mut self, hfi: HfiId, chosen: impl Fn(&MulticastGroup) -> bool) {
        self.groups
            .iter_mut()
            .filter(|group| chosen(group))
            .for_each(|group| group.members &= !(1 << hfi.index()));
    }

    pub(super) fn leave_all_groups(&mut self, hfi: HfiId) {
        self.leave(hfi, |_| true);
    }
}

fn record<A: Attribute>(data: &mut [u8]) -> &mut A {
    A::mut_from_prefix(data)
        .map(|(record, _)| record)
        .unwrap_or_else(|_| unreachable!("a datagram has room for any record"))
}

fn complete_path(
    from: HfiId,
    path: &mut PathRecord,
    find: impl Fn(Guid) -> Option<HfiId>,
) -> Result<(), SaError> {
    let to = find(Guid(path.dgid.guid.get())).ok_or(SaError::NoRecords)?;
    path.dlid.set(lid_of(to).0 as u16);
    path.slid.set(lid_of(from).0 as u16);
    path.hop_limit = 0;
    path.reversible_and_paths = REVERSIBLE;
    path.pkey = pkey_or_default(path.pkey);
    path.qos_class_and_sl.set(0);
    path.mtu = MTU_4096;
    path.rate = RATE_100_GBITS;
    path.packet_life = PACKET_LIFE;
    Ok(())
}

fn pkey_or_default(requested: U16) -> U16 {
    if requested.get() == 0 { DEFAULT_PKEY.into() } else { requested }
}
