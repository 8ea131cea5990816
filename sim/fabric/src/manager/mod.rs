//! The built-in subnet manager and administrator. Both speak to the driver in real management packets.

mod activation;
mod administrator;

use hfi1_bus::World;
use hfi1_csr::{Each, HfiId, Instance};
use hfi1_wire::Packet;
use hfi1_wire::mad::{Envelope, MadHeader, class, method};

use self::activation::Activation;
use self::administrator::Administrator;
use crate::LidRange;

/// A management packet that the manager has no answer to.
pub(crate) struct Unanswerable;

pub(crate) struct Manager {
    ports: Each<HfiId, Activation>,
    administrator: Administrator,
}

impl Manager {
    pub(crate) fn new(lids: LidRange) -> Self {
        let ports = Each::from_fn(|hfi| Activation::new(hfi, lids.lid_of(hfi)));
        Self { ports, administrator: Administrator::default() }
    }

    pub(crate) fn link_changed(&mut self, world: &mut World, hfi: HfiId, up: bool) {
        self.ports[hfi].link_changed(world, up);
        self.administrator.leave_all_groups(hfi);
    }

    /// The request that is due for `hfi`.
    pub(crate) fn wake(&mut self, world: &mut World, hfi: HfiId) -> Option<Packet> {
        self.ports[hfi].wake(world)
    }

    /// Takes a packet from `hfi`, and gives the packet that goes back.
    pub(crate) fn receive(
        &mut self,
        world: &mut World,
        hfi: HfiId,
        envelope: Envelope,
        header: MadHeader,
        body: &[u8],
    ) -> Result<Option<Packet>, Unanswerable> {
        let reply = match (header.class, header.method) {
            (class::DIRECTED_SUBNET, method::GET_RESPONSE) => {
                return Ok(self.ports[hfi].answered(world, header, body));
            }
            // The driver repeats a trap until it is repressed.
            (class::SUBNET, method::TRAP) => {
                MadHeader { method: method::TRAP_REPRESS, ..header }.with_body(body)
            }
            (class::ADMINISTRATION, _) => {
                // A path record has no room for an extended LID.
                let reachable =
                    |port: &Activation, guid| port.guid() == Some(guid) && !port.lid.is_extended();
                let find = |guid| HfiId::all().find(|&hfi| reachable(&self.ports[hfi], guid));
                self.administrator.answer(hfi, header, body, find)?
            }
            _ => return Err(Unanswerable),
        };
        Ok(Some(envelope.reversed().seal(&reply, &mut world.pool)))
    }
}
