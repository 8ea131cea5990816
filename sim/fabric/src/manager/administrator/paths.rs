//! The path from one port to another.

use hfi1_csr::{HfiId, Instance};
use hfi1_wire::Lid;
use hfi1_wire::attributes::{Gid, PathRecord};
use zerocopy::FromZeros;

use super::{BEST, Components, Directory, EXACTLY, MORE_THAN, MTU_10240, RATE_100_GBITS, SELECTOR, SaError};
use crate::manager::policy::{DEFAULT_PKEY, MANAGEMENT_PKEY, SUBNET_PREFIX};

// The bits of the component mask, as in `ib_sa.h`.
const SERVICE_ID: u8 = 0;
const DGID: u8 = 2;
const SGID: u8 = 3;
const DLID: u8 = 4;
const SLID: u8 = 5;
const FLOW_LABEL: u8 = 8;
const HOP_LIMIT: u8 = 9;
const TRAFFIC_CLASS: u8 = 10;
const PKEY: u8 = 13;
const QOS_CLASS: u8 = 14;
const SL: u8 = 15;
const MTU_SELECTOR: u8 = 16;
const MTU: u8 = 17;

const REVERSIBLE: u8 = 0x80;
const FULL_MEMBER: u16 = 0x8000;
/// The packet lifetime by the number of switches on the way. It sets the ACK timeout of rdma_cm's connections.
pub(super) const LIFETIMES_BY_HOPS: [u8; 9] = [0, 14, 15, 15, 16, 16, 16, 16, 17];

/// Whether the request is for one port, and not for all or for a group.
pub(super) fn has_destination(asked: &PathRecord, mask: Components) -> bool {
    if mask.has(DGID) { asked.dgid.subnet_prefix.as_ref()[0] != 0xff } else { mask.has(DLID) }
}

pub(super) fn find(
    directory: &Directory,
    mask: Components,
    asked: &PathRecord,
) -> Result<PathRecord, SaError> {
    let (selector, mtu) = (asked.mtu & SELECTOR, asked.mtu & !SELECTOR);
    let is_possible = (1..=MTU_10240).contains(&mtu) && (selector, mtu) != (MORE_THAN, MTU_10240);
    if mask.has(MTU_SELECTOR) && mask.has(MTU) && selector != BEST && !is_possible {
        return Err(SaError::Invalid);
    }
    let from = source(directory, mask, asked)?;
    let pkey = match mask.given(PKEY, asked.pkey.get()).unwrap_or_default() {
        0 => DEFAULT_PKEY,
        pkey if [DEFAULT_PKEY, MANAGEMENT_PKEY].contains(&(pkey | FULL_MEMBER)) => pkey | FULL_MEMBER,
        _ => return Err(SaError::Invalid),
    };
    let to = destination(directory, mask, asked)?;
    let ends = [from, to].map(|hfi| &directory.hfis[hfi.index()]);

    let class_and_sl = asked.qos_class_and_sl.get();
    let mismatches = [
        (FLOW_LABEL, asked.flow_label != [0; 3]),
        (HOP_LIMIT, asked.hop_limit != 0),
        (TRAFFIC_CLASS, asked.traffic_class != 0),
        (QOS_CLASS, class_and_sl >> 4 != 0),
        (SL, class_and_sl & 0xf != 0),
        (SLID, u32::from(asked.slid.get()) != ends[0].lid.0),
        (DLID, u32::from(asked.dlid.get()) != ends[1].lid.0),
    ];
    // A path record has no room for an extended LID.
    if mismatches.iter().any(|&(bit, differs)| mask.has(bit) && differs) || ends[1].lid.is_extended() {
        return Err(SaError::NoRecords);
    }

    let mut path = PathRecord::new_zeroed();
    path.service_id = mask.given(SERVICE_ID, asked.service_id).unwrap_or_default();
    [path.sgid, path.dgid] = ends.map(|end| Gid {
        subnet_prefix: SUBNET_PREFIX.into(),
        guid: end.guid().map_or(0, |guid| guid.0).into(),
    });
    [path.slid, path.dlid] = ends.map(|end| (end.lid.0 as u16).into());
    (path.reversible_and_paths, path.pkey) = (REVERSIBLE, pkey.into());
    let hops = directory.subnet.map_or(0, |subnet| subnet.hops(from, to));
    [path.mtu, path.rate, path.packet_life] =
        [MTU_10240, RATE_100_GBITS, LIFETIMES_BY_HOPS[hops.min(LIFETIMES_BY_HOPS.len() - 1)]]
            .map(|value| EXACTLY | value);
    Ok(path)
}

fn source(directory: &Directory, mask: Components, asked: &PathRecord) -> Result<HfiId, SaError> {
    match (mask.given(SGID, asked.sgid), mask.given(SLID, asked.slid)) {
        (Some(gid), _) if gid.subnet_prefix != SUBNET_PREFIX => Err(SaError::NoRecords),
        (Some(gid), _) => directory.by_guid(gid.guid.get()).ok_or(SaError::InvalidGid),
        (None, Some(lid)) => directory.by_lid(Lid(lid.get().into())).ok_or(SaError::Invalid),
        (None, None) => Err(SaError::TooFewComponents),
    }
}

fn destination(directory: &Directory, mask: Components, asked: &PathRecord) -> Result<HfiId, SaError> {
    match mask.given(DGID, asked.dgid.guid.get()) {
        Some(0) => Err(SaError::InvalidGid),
        Some(guid) => directory.by_guid(guid).ok_or(SaError::NoRecords),
        None => directory.by_lid(Lid(asked.dlid.get().into())).ok_or(SaError::NoRecords),
    }
}
