//! Answers what IPoIB and the connection manager ask: paths and multicast groups, in InfiniBand's formats.
//!
//! The answers and the refusals are those of opa-fm's `sa_PathRecord` and `sa_McMemberRecord_Set`.

mod groups;
mod paths;

use hfi1_csr::{HfiId, Instance};
use hfi1_wire::attributes::{Attribute, ClassPortInfo, McMemberRecord, PathRecord, SaHeader};
use hfi1_wire::mad::{MadHeader, method};
use hfi1_wire::{Guid, Lid};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

pub(super) use self::groups::Groups;
use super::activation::Activation;
use super::subnet::Subnet;

/// What follows the common header in a datagram of 256 bytes.
const BODY_BYTES: usize = 232;
const IB_VERSION: u8 = 1;

// The selectors, in the top bits of an MTU, a rate or a packet lifetime.
const SELECTOR: u8 = 0xc0;
const MORE_THAN: u8 = 0;
const LESS_THAN: u8 = 0x40;
const EXACTLY: u8 = 0x80;
const BEST: u8 = 0xc0;

const MTU_10240: u8 = 7;
const RATE_100_GBITS: u8 = 16;

/// The MAD status of a request that failed.
#[derive(Clone, Copy)]
enum SaError {
    NoResources = 0x0100,
    Invalid = 0x0200,
    NoRecords = 0x0300,
    InvalidGid = 0x0500,
    TooFewComponents = 0x0600,
}

/// A component mask: the fields of a request's record that count.
#[derive(Clone, Copy)]
struct Components(u64);

impl Components {
    fn has(self, bit: u8) -> bool {
        self.0 >> bit & 1 != 0
    }

    fn given<T>(self, bit: u8, value: T) -> Option<T> {
        self.has(bit).then_some(value)
    }
}

/// The ports that the manager knows.
pub(super) struct Directory<'a> {
    pub(super) hfis: &'a [Activation],
    pub(super) subnet: Option<&'a Subnet>,
}

impl Directory<'_> {
    fn find(&self, is_meant: impl Fn(Guid, Lid) -> bool) -> Option<HfiId> {
        let (hfi, _) = HfiId::all()
            .zip(self.hfis)
            .find(|(_, port)| port.guid().is_some_and(|guid| is_meant(guid, port.lid)))?;
        self.subnet?.has(hfi).then_some(hfi)
    }

    fn by_guid(&self, wanted: u64) -> Option<HfiId> {
        self.find(|guid, _| guid.0 == wanted)
    }

    fn by_lid(&self, wanted: Lid) -> Option<HfiId> {
        self.find(|_, lid| lid == wanted)
    }
}

/// The answer to a request from the port with the LID `from`. `None` if the request is not implemented.
pub(super) fn answer(
    directory: &Directory,
    groups: &mut Groups,
    from: Lid,
    request: MadHeader,
    body: &[u8],
) -> Option<(MadHeader, Vec<u8>)> {
    let mut body = body.to_vec();
    body.resize(BODY_BYTES, 0);
    let (header, data) = SaHeader::mut_from_prefix(&mut body).ok()?;
    let mask = Components(header.component_mask.get());
    let asker = directory.by_lid(from).ok_or(SaError::Invalid);
    let outcome = match (request.method, request.attribute) {
        (method::GET, ClassPortInfo::ID) => {
            // No capabilities, so that the kernel asks for paths in InfiniBand's format.
            let mut info = ClassPortInfo::new_zeroed();
            (info.base_version, info.class_version) = (request.base_version, request.class_version);
            Ok(info.as_bytes().to_vec())
        }
        _ if request.base_version != IB_VERSION => return None,
        (method::GET, PathRecord::ID) => {
            let asked = PathRecord::parse(data).filter(|asked| paths::has_destination(asked, mask))?;
            asker.and_then(|_| paths::find(directory, mask, &asked)).map(|path| path.as_bytes().to_vec())
        }
        (method::SET, McMemberRecord::ID) => {
            let asked = McMemberRecord::parse(data)?;
            asker.and_then(|_| groups.join(directory, mask, asked)).map(|member| member.as_bytes().to_vec())
        }
        (method::DELETE, McMemberRecord::ID) => {
            let asked = McMemberRecord::parse(data)?;
            asker.and_then(|_| groups.leave(directory, &asked)).map(|()| asked.as_bytes().to_vec())
        }
        _ => return None,
    };
    data.fill(0);
    let status = outcome.map_or_else(
        |error| error as u16,
        |record| {
            data[..record.len()].copy_from_slice(&record);
            0
        },
    );
    Some((request.response(status), body))
}
