//! The manager's requests, which all go by directed routes.

use hfi1_csr::SwitchId;
use hfi1_wire::Signal;
use hfi1_wire::attributes::{Attribute, DirectedRoute, table};
use hfi1_wire::mad::{Envelope, MadHeader, OPA_VERSION, class, method};
use zerocopy::{FromZeros, IntoBytes};

use crate::port::PortNumber;
use crate::site::{Peer, Site};
use crate::topology::PortId;

/// The count in a modifier for one port or one block.
pub(super) const ONE: u32 = 1 << 24;
/// The modifier bit without which the driver refuses to arm its port.
pub(super) const CONFIGURATION_STARTED: u32 = 1 << 9;
/// The most data in a directed-route SMP.
pub(super) const MAX_DATA_BYTES: usize =
    Envelope::MAX_MAD_BYTES - MadHeader::BYTES - size_of::<DirectedRoute>();
const PERMISSIVE_LID: u32 = u32::MAX;

/// The egress ports from the manager's switch to a node.
pub(super) type Path = Vec<u8>;

pub(super) struct Smp {
    method: u8,
    attribute: u16,
    pub(super) modifier: u32,
    data: Vec<u8>,
}

impl Smp {
    pub(super) fn get<A: Attribute>(modifier: u32) -> Self {
        Self { method: method::GET, attribute: A::ID, modifier, data: Vec::new() }
    }

    pub(super) fn set<A: Attribute>(modifier: u32, attribute: &A) -> Self {
        Self::set_table(A::ID, modifier, attribute.as_bytes())
    }

    pub(super) fn set_table(attribute: u16, modifier: u32, data: &[u8]) -> Self {
        let mut data = data.to_vec();
        data.resize(data.len().next_multiple_of(8), 0);
        Self { method: method::SET, attribute, modifier, data }
    }

    /// Several Sets in one.
    pub(super) fn aggregate(sets: &[Self]) -> Self {
        let segment = |set: &Self| {
            let quadwords = (set.data.len() / 8) as u16;
            [
                &set.attribute.to_be_bytes()[..],
                &quadwords.to_be_bytes(),
                &set.modifier.to_be_bytes(),
                &set.data,
            ]
            .concat()
        };
        Self::set_table(
            table::AGGREGATE,
            sets.len() as u32,
            &sets.iter().flat_map(segment).collect::<Vec<_>>(),
        )
    }

    pub(super) fn send(&self, site: &mut Site, path: &[u8], transaction: u64) {
        let header = MadHeader {
            base_version: OPA_VERSION,
            class: class::DIRECTED_SUBNET,
            class_version: OPA_VERSION,
            method: self.method,
            status: 0,
            hops: [0, path.len() as u8],
            transaction,
            attribute: self.attribute,
            modifier: self.modifier,
        };
        let mut route = DirectedRoute::new_zeroed();
        (route.slid, route.dlid) = (PERMISSIVE_LID.into(), PERMISSIVE_LID.into());
        route.initial_path[1..].iter_mut().zip(path).for_each(|(hop, &port)| *hop = port);
        send_datagram(site, Envelope::DIRECTED, header, &[route.as_bytes(), &self.data].concat());
    }
}

/// The attribute in the answer to an SMP, unless that was refused.
pub(super) fn data_of(header: MadHeader, body: &[u8]) -> Option<&[u8]> {
    body.get(size_of::<DirectedRoute>()..).filter(|_| header.status & !MadHeader::RETURNING == 0)
}

/// Gives a datagram to port 0 of the manager's switch.
pub(super) fn send_datagram(site: &mut Site, envelope: Envelope, header: MadHeader, body: &[u8]) {
    let packet = envelope.seal(&header.with_body(body), &mut site.world.pool);
    site.transmit(
        Peer::Switch(PortId { switch: SwitchId::default(), port: PortNumber::OWN }),
        Signal::Packet(packet),
    );
}
