//! Multicast groups and their members.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use hfi1_csr::HfiId;
use hfi1_wire::Lid;
use hfi1_wire::attributes::McMemberRecord;
use zerocopy::FromZeros;

use super::paths::LIFETIMES_BY_HOPS;
use super::{
    BEST, Components, Directory, EXACTLY, LESS_THAN, MORE_THAN, MTU_10240, RATE_100_GBITS, SELECTOR, SaError,
};
use crate::manager::policy::{DEFAULT_PKEY, MANAGEMENT_PKEY, SUBNET_PREFIX};

// The bits of the component mask, as in `ib_sa.h`. The bit of a value follows that of its selector.
const MGID: u8 = 0;
const PORT_GID: u8 = 1;
const QKEY: u8 = 2;
const MTU_SELECTOR: u8 = 4;
const TRAFFIC_CLASS: u8 = 6;
const PKEY: u8 = 7;
const RATE_SELECTOR: u8 = 8;
const LIFE_SELECTOR: u8 = 10;
const SL: u8 = 12;
const HOP_LIMIT: u8 = 14;
const SCOPE: u8 = 15;
const JOIN_STATE: u8 = 16;

const FULL_MEMBER: u8 = 1;
/// The join states that get the group's packets.
const RECEIVING: u8 = 3;
/// opa-fm does not know the fourth, the send-only full member.
const JOIN_STATES: u8 = 7;
const LINK_LOCAL: u8 = 2;
const MAX_GROUPS: usize = 4096;

/// The codes of each kind that a group may have, rising.
const MTUS: &[u8] = &[1, 2, 3, 4, 5, 6, MTU_10240];
const RATES: &[u8] = &[2, 5, 3, 11, 6, 15, 4, 7, 12, 8, 9, RATE_100_GBITS];
const LIFETIMES: &[u8] = &[17, 18, 19, 20, 21, 22];

/// IPoIB's groups, which exist from the start, by the IP version in their GIDs and by their last word.
const IPOIB_GROUPS: [(u8, [u32; 4]); 2] = [(0x40, [1, 0x16, 0xfb, 0xffff_ffff]), (0x60, [1, 2, 0x16, 0xfb])];
const IPOIB_MTU_2048: u8 = 4;
const IPOIB_RATE_25_GBITS: u8 = 15;

struct Group {
    /// What a member is told, apart from its own GID and its join state.
    record: McMemberRecord,
    /// The join state of each member.
    members: BTreeMap<HfiId, u8>,
    is_permanent: bool,
}

pub(in crate::manager) struct Groups {
    /// In the order of their LIDs. A group ends when its last full member has left.
    groups: Vec<Option<Group>>,
    has_changed: bool,
}

impl Default for Groups {
    fn default() -> Self {
        let mut groups = Self { groups: Vec::new(), has_changed: false };
        for (version, word) in
            IPOIB_GROUPS.iter().flat_map(|&(version, words)| words.map(|word| (version, word)))
        {
            let mut record = McMemberRecord::new_zeroed();
            let prefix = 0xff12_001b_0000 | u128::from(version) << 24 | u128::from(DEFAULT_PKEY);
            record.mgid = (prefix << 80 | u128::from(word)).to_be_bytes();
            record.mlid.set(mlid(groups.groups.len()));
            record.pkey.set(DEFAULT_PKEY);
            [record.mtu, record.rate, record.packet_life] =
                [IPOIB_MTU_2048, IPOIB_RATE_25_GBITS, LIFETIMES[0]].map(|value| EXACTLY | value);
            record.sl_flow_label_and_hop_limit.set(0xff);
            record.scope_and_join_state = LINK_LOCAL << 4;
            groups.groups.push(Some(Group { record, members: BTreeMap::new(), is_permanent: true }));
        }
        groups
    }
}

fn mlid(index: usize) -> u16 {
    Lid::FIRST_MULTICAST.0 as u16 + index as u16
}

impl Groups {
    /// For each multicast LID in turn, the HFIs that get its packets.
    pub(in crate::manager) fn receivers(&self) -> impl Iterator<Item = Vec<HfiId>> {
        self.groups.iter().map(|group| {
            let members = group.iter().flat_map(|group| &group.members);
            members.filter(|&(_, state)| state & RECEIVING != 0).map(|(&hfi, _)| hfi).collect()
        })
    }

    /// Whether the receivers may have changed since the last call.
    pub(in crate::manager) fn take_change(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    fn position(&self, gid: [u8; 16]) -> Option<usize> {
        self.groups.iter().position(|group| group.as_ref().is_some_and(|group| group.record.mgid == gid))
    }

    pub(super) fn join(
        &mut self,
        directory: &Directory,
        mask: Components,
        asked: McMemberRecord,
    ) -> Result<McMemberRecord, SaError> {
        let hfi = member_of(directory, &asked)?;
        let wishes = [
            Wish::of(mask, MTU_SELECTOR, asked.mtu, MTUS)?,
            Wish::of(mask, RATE_SELECTOR, asked.rate, RATES)?,
            Wish::of(mask, LIFE_SELECTOR, asked.packet_life, LIFETIMES)?,
        ];
        let state = asked.scope_and_join_state & JOIN_STATES;
        if state == 0 || mask.has(PKEY) && asked.pkey.get() & 0x8000 == 0 {
            return Err(SaError::Invalid);
        }
        let index = match self.position(asked.mgid).filter(|_| mask.has(MGID)) {
            Some(index) => index,
            None => self.create(mask, asked, wishes)?,
        };
        let Some(Group { record, members, .. }) = &mut self.groups[index] else {
            return Err(SaError::Invalid);
        };
        let sl = |record: &McMemberRecord| record.sl_flow_label_and_hop_limit.get() >> 28;
        let mismatches = [
            (QKEY, asked.qkey != record.qkey),
            (PKEY, asked.pkey != record.pkey),
            (SL, sl(&asked) != sl(record)),
        ];
        if mismatches.iter().any(|&(bit, differs)| mask.has(bit) && differs)
            || !wishes[0].admits(record.mtu)
            || !wishes[1].admits(record.rate)
        {
            return Err(SaError::Invalid);
        }
        let states = members.entry(hfi).or_default();
        self.has_changed |= *states & state != state;
        *states |= state;
        let scope_and_join_state = record.scope_and_join_state & 0xf0 | *states;
        Ok(McMemberRecord { port_gid: asked.port_gid, scope_and_join_state, ..*record })
    }

    /// Gives the place of the new group.
    fn create(
        &mut self,
        mask: Components,
        mut record: McMemberRecord,
        wishes: [Wish; 3],
    ) -> Result<usize, SaError> {
        let is_named = mask.has(MGID) && record.mgid != [0; 16];
        if is_named && !is_valid(record.mgid) {
            return Err(SaError::InvalidGid);
        }
        let has_all = |bits: &[u8]| bits.iter().all(|&bit| mask.has(bit));
        if !has_all(&[PORT_GID, JOIN_STATE, QKEY, PKEY, SL, TRAFFIC_CLASS]) {
            let is_plain_join = is_named && has_all(&[PORT_GID, JOIN_STATE]);
            return Err(if is_plain_join { SaError::Invalid } else { SaError::TooFewComponents });
        }
        let route = record.sl_flow_label_and_hop_limit.get();
        let is_in_a_partition =
            [DEFAULT_PKEY, MANAGEMENT_PKEY].contains(&record.pkey.get()) && route >> 28 == 0;
        if record.scope_and_join_state & FULL_MEMBER == 0 || !is_in_a_partition {
            return Err(SaError::Invalid);
        }
        let index = self.groups.iter().position(Option::is_none).unwrap_or(self.groups.len());
        if index == MAX_GROUPS {
            return Err(SaError::NoResources);
        }
        record.mlid.set(mlid(index));
        [record.mtu, record.rate, record.packet_life] = wishes.map(|wish| EXACTLY | wish.choice);
        let hop_limit = mask.given(HOP_LIMIT, route & 0xff).unwrap_or(0xff);
        record.sl_flow_label_and_hop_limit.set(hop_limit);
        if hop_limit < 8 && !mask.has(LIFE_SELECTOR) {
            record.packet_life = EXACTLY | LIFETIMES_BY_HOPS[hop_limit as usize];
        }
        record.scope_and_join_state =
            mask.given(SCOPE, record.scope_and_join_state & 0xf0).unwrap_or(LINK_LOCAL << 4);
        self.groups.resize_with(self.groups.len().max(index + 1), || None);
        self.groups[index] = Some(Group { record, members: BTreeMap::new(), is_permanent: false });
        Ok(index)
    }

    pub(super) fn leave(&mut self, directory: &Directory, asked: &McMemberRecord) -> Result<(), SaError> {
        let hfi = member_of(directory, asked)?;
        let index = self.position(asked.mgid).ok_or(SaError::InvalidGid)?;
        let held = self.groups[index]
            .as_ref()
            .and_then(|group| group.members.get(&hfi))
            .ok_or(SaError::InvalidGid)?;
        let states = asked.scope_and_join_state & JOIN_STATES;
        if states == 0 || states & !held != 0 {
            return Err(SaError::Invalid);
        }
        self.give_up(index, hfi, states);
        Ok(())
    }

    pub(in crate::manager) fn leave_all(&mut self, hfi: HfiId) {
        (0..self.groups.len()).for_each(|index| self.give_up(index, hfi, JOIN_STATES));
    }

    fn give_up(&mut self, index: usize, hfi: HfiId, states: u8) {
        let Some(group) = &mut self.groups[index] else { return };
        let Some(held) = group.members.remove(&hfi) else { return };
        group.members.extend(Some((hfi, held & !states)).filter(|&(_, left)| left != 0));
        if !group.is_permanent && group.members.values().all(|state| state & FULL_MEMBER == 0) {
            self.groups[index] = None;
        }
        self.has_changed = true;
    }
}

fn member_of(directory: &Directory, asked: &McMemberRecord) -> Result<HfiId, SaError> {
    if asked.port_gid.guid == 0 || asked.port_gid.subnet_prefix != SUBNET_PREFIX {
        return Err(SaError::InvalidGid);
    }
    directory.by_guid(asked.port_gid.guid.get()).ok_or(SaError::Invalid)
}

/// Whether a group may have this GID: one for multicast, with known flags and a known scope.
fn is_valid([prefix, flags_and_scope, signature @ ..]: [u8; 16]) -> bool {
    let (flags, scope) = (flags_and_scope >> 4, flags_and_scope & 0xf);
    let is_administrators = signature.starts_with(&[0xa0, 0x1b]) && scope == LINK_LOCAL;
    prefix == 0xff && flags < 2 && [LINK_LOCAL, 5, 8, 0xe].contains(&scope) && !is_administrators
}

/// What a join asks of a group's MTU, rate or packet lifetime.
#[derive(Clone, Copy)]
struct Wish {
    codes: &'static [u8],
    selector: u8,
    /// What a new group gets.
    choice: u8,
}

impl Wish {
    fn of(mask: Components, selector_bit: u8, field: u8, codes: &'static [u8]) -> Result<Self, SaError> {
        let best = if codes == LIFETIMES { codes.first() } else { codes.last() };
        let place = codes.iter().position(|&code| code == field & !SELECTOR);
        let (selector, choice) =
            match (mask.given(selector_bit, field & SELECTOR), mask.has(selector_bit + 1)) {
                (None, false) | (Some(BEST), _) => (BEST, best),
                (None, true) | (Some(_), false) => return Err(SaError::TooFewComponents),
                (Some(MORE_THAN), true) => {
                    (MORE_THAN, codes.last().filter(|_| place != Some(codes.len() - 1)))
                }
                (Some(LESS_THAN), true) => (LESS_THAN, place.map_or(best, |place| codes[..place].last())),
                (Some(_), true) => (EXACTLY, place.map(|place| &codes[place])),
            };
        Ok(Self { codes, selector, choice: *choice.ok_or(SaError::Invalid)? })
    }

    /// Whether a member with this wish may join a group that has `field`.
    fn admits(self, field: u8) -> bool {
        let place = |code| self.codes.iter().position(|&known| known == code);
        match place(field & !SELECTOR).cmp(&place(self.choice)) {
            Ordering::Equal => true,
            Ordering::Less => matches!(self.selector, LESS_THAN | BEST),
            Ordering::Greater => matches!(self.selector, MORE_THAN | BEST),
        }
    }
}
