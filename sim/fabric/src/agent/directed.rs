//! Directed routes: where an SMP goes from the switch, by its paths and its hop pointer.

use hfi1_wire::Lid;
use hfi1_wire::attributes::DirectedRoute;
use hfi1_wire::mad::MadHeader;
use zerocopy::{FromBytes, IntoBytes};

use crate::port::PortNumber;

const PERMISSIVE_LID: u32 = u32::MAX;
const MAX_HOPS: u8 = 63;

pub(crate) enum Hop {
    /// The switch is the end of the route.
    Here,
    Out(PortNumber),
    /// The directed part of a reply's way ends here, and it goes on to this LID.
    ToLid(Lid),
}

#[derive(Clone, Copy)]
pub(crate) struct DirectedPacket<'a> {
    pub(crate) header: MadHeader,
    route: DirectedRoute,
    pub(crate) data: &'a [u8],
}

impl<'a> DirectedPacket<'a> {
    pub(crate) const PREFIX_BYTES: usize = size_of::<DirectedRoute>();

    pub(crate) fn parse(header: MadHeader, body: &'a [u8]) -> Option<Self> {
        let (route, data) = DirectedRoute::read_from_prefix(body).ok()?;
        Some(Self { header, route, data })
    }

    pub(crate) fn body(&self) -> Vec<u8> {
        [self.route.as_bytes(), self.data].concat()
    }

    /// Takes a packet that came in by `ingress` one step further. `None` if its route is broken.
    pub(crate) fn next_hop(&mut self, ingress: PortNumber) -> Option<Hop> {
        let [pointer, count] = &mut self.header.hops;
        if *count > MAX_HOPS || *pointer > *count {
            return None;
        }
        if self.header.status & MadHeader::RETURNING != 0 {
            *pointer = pointer.checked_sub(1)?;
            return match (*pointer, self.route.slid.get()) {
                (0, PERMISSIVE_LID) => Some(Hop::Here),
                (0, lid) => Some(Hop::ToLid(Lid(lid))),
                (pointer, _) => outer_port(self.route.return_path[usize::from(pointer)]).map(Hop::Out),
            };
        }
        // With a pointer of 0, the packet has come by its LID, and the directed part starts here.
        if *pointer != 0 {
            self.route.return_path[usize::from(*pointer)] = ingress.0;
        }
        if pointer == count {
            return Some(Hop::Here);
        }
        *pointer += 1;
        outer_port(self.route.initial_path[usize::from(*pointer)]).map(Hop::Out)
    }

    /// The reply with this header and data, to a request that has ended here.
    pub(crate) fn reply<'r>(self, header: MadHeader, data: &'r [u8]) -> DirectedPacket<'r> {
        let header = MadHeader { status: header.status | MadHeader::RETURNING, ..header };
        DirectedPacket { header, route: self.route, data }
    }

    /// The port by which a reply leaves, unless its request came by LID alone.
    pub(crate) fn way_back(&self) -> Option<PortNumber> {
        let [_, count] = self.header.hops;
        outer_port(self.route.return_path[usize::from(count)]).filter(|_| count != 0)
    }
}

fn outer_port(number: u8) -> Option<PortNumber> {
    PortNumber::new(number).filter(|&port| port != PortNumber::OWN)
}
