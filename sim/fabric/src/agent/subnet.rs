//! The subnet management agent, and the attributes of the switch as a whole.

use hfi1_wire::attributes::{
    Attribute, BufferControl, NodeInfo, PortInfo, PortStateInfo, SwitchCongestion, SwitchInfo, table,
};
use hfi1_wire::mad::OPA_VERSION;
use hfi1_wire::{IdleMessage, array_at};
use zerocopy::{FromZeros, IntoBytes};

use super::{Answer, Failure, Refusal, Request};
use crate::forwarding::{Forwarding, LINEAR_ENTRIES, MULTICAST_ENTRIES};
use crate::port::{ChannelMap, DEVICE, IDENTITY_MAP, PortNumber, Ports};
use crate::topology::SwitchPlan;

const PKEYS_OF_A_PORT: u16 = 32;

// The header of an aggregate's segment: the attribute, the error flag with the length in quadwords, and the modifier.
const SEGMENT_HEADER_BYTES: usize = 8;
const SEGMENT_ERROR: u8 = 0x80;

/// What the agent keeps beyond the ports and the forwarding tables.
pub(crate) struct Agent {
    pub(crate) plan: SwitchPlan,
    /// Whether a manager has set SwitchInfo.
    pub(crate) is_taken_over: bool,
    pub(crate) has_port_changed: bool,
    lifetime: u8,
    sl_to_sc: ChannelMap,
    sc_to_sl: ChannelMap,
    pub(super) congestion: SwitchCongestion,
}

impl Agent {
    pub(crate) fn new(plan: SwitchPlan) -> Self {
        Self {
            plan,
            is_taken_over: false,
            has_port_changed: false,
            lifetime: 0,
            sl_to_sc: IDENTITY_MAP,
            sc_to_sl: IDENTITY_MAP,
            congestion: SwitchCongestion::new_zeroed(),
        }
    }
}

/// What a port is to do once the reply has left.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Tell(IdleMessage),
    /// Look at its queues again, whose limits have changed.
    Resume,
    /// Bounce its link, or end its being disabled.
    Poll,
    Disable,
}

/// The switch, while one SMP is at its agent.
pub(crate) struct Visit<'a> {
    pub(crate) agent: &'a mut Agent,
    pub(crate) ports: &'a mut Ports,
    pub(crate) forwarding: &'a mut Forwarding,
    pub(crate) ingress: PortNumber,
    pub(crate) actions: Vec<(PortNumber, Action)>,
}

impl Visit<'_> {
    pub(crate) fn answer(&mut self, request: &Request) -> Answer {
        if request.attribute == table::AGGREGATE {
            self.aggregate(request)
        } else {
            Ok(self.attribute(request)?)
        }
    }

    /// Answers the segments in place, up to the first that fails.
    fn aggregate(&mut self, request: &Request) -> Answer {
        let mut reply = Vec::new();
        for _ in 0..request.bits(0, 8) {
            let start = reply.len();
            let header: [u8; SEGMENT_HEADER_BYTES] =
                array_at(&request.data, start).ok_or(Refusal::BadValue)?;
            let [high, low, _, quadwords, modifier @ ..] = header;
            let end = start + SEGMENT_HEADER_BYTES + 8 * usize::from(quadwords & 0x7f);
            reply.extend(request.data.get(start..end).ok_or(Refusal::BadValue)?);
            let room = &mut reply[start + SEGMENT_HEADER_BYTES..];
            let (attribute, modifier) = (u16::from_be_bytes([high, low]), u32::from_be_bytes(modifier));
            let answer =
                self.attribute(&Request { is_set: request.is_set, attribute, modifier, data: room.to_vec() });
            match answer.and_then(|data| Ok((room.get_mut(..data.len()).ok_or(Refusal::BadValue)?, data))) {
                Ok((place, data)) => place.copy_from_slice(&data),
                Err(refusal) => {
                    reply[start + 2] |= SEGMENT_ERROR;
                    reply.extend(&request.data[end..]);
                    return Err(Failure { refusal, data: Some(reply) });
                }
            }
        }
        Ok(reply)
    }

    fn attribute(&mut self, request: &Request) -> Result<Vec<u8>, Refusal> {
        match (request.attribute, request.is_set) {
            (NodeInfo::ID, false) => Ok(self.node_info().as_bytes().to_vec()),
            (table::NODE_DESCRIPTION, false) => {
                Ok(self.agent.plan.name.bytes().chain([0; 64]).take(64).collect())
            }
            (SwitchInfo::ID, _) => self.switch_info(request),
            (table::SL_TO_SC, _) => exchange(request, &mut self.agent.sl_to_sc),
            (table::SC_TO_SL, _) => exchange(request, &mut self.agent.sc_to_sl),
            (table::CONGESTION_INFO, false) => Ok(vec![0; 4]),
            (SwitchCongestion::ID, _) => self.congestion(request),
            (table::SWITCH_PORT_CONGESTION, false) => self.port_congestion(request),
            (table::LINEAR_FORWARDING, _) => self.linear_forwarding(request),
            (table::MULTICAST_FORWARDING, _) => self.multicast_forwarding(request),
            (table::SC_TO_SC, _) => self.sc_to_sc(request),
            (table::PARTITIONS, _) => self.partitions(request),
            (table::SC_TO_VL | table::SC_TO_NEIGHBOR_VL, _) => self.sc_to_vl(request),
            (table::VL_ARBITRATION, _) => self.arbitration(request),
            (BufferControl::ID, _) => self.buffer_control(request),
            (PortInfo::ID, _) => self.port_info(request),
            (PortStateInfo::ID, _) => self.port_state_info(request),
            (table::LED, _) => self.led(request),
            (table::CABLE, false) => self.cable(request),
            _ => Err(Refusal::NotModelled),
        }
    }

    fn node_info(&self) -> NodeInfo {
        let mut info = NodeInfo::new_zeroed();
        (info.versions, info.node_type, info.ports) = ([OPA_VERSION; 2], 2, PortNumber::LAST.0);
        let plan = &self.agent.plan;
        (info.system_image_guid, info.node_guid, info.port_guid) =
            (plan.system_guid().into(), plan.guid.into(), plan.guid.into());
        info.partition_cap = PKEYS_OF_A_PORT.into();
        (info.device_id, info.revision) = (DEVICE.id().into(), u32::from(DEVICE.revision()).into());
        (info.local_port, info.vendor_id) = (self.ingress.0, [0x00, 0x11, 0x75]);
        info
    }

    fn switch_info(&mut self, request: &Request) -> Result<Vec<u8>, Refusal> {
        let Self { agent, ports, forwarding, .. } = self;
        if request.is_set {
            let asked = SwitchInfo::parse(&request.data).ok_or(Refusal::BadValue)?;
            (forwarding.linear_top, forwarding.multicast_top) =
                (asked.linear_top.get(), asked.multicast_top.get());
            agent.lifetime = asked.lifetime & !7;
            agent.has_port_changed &= asked.lifetime & SwitchInfo::PORT_STATE_CHANGE == 0;
            (agent.is_taken_over, forwarding.flood) = (true, None);
            PortNumber::all().for_each(|port| ports[port].is_configured = true);
        }
        let mut info = SwitchInfo::new_zeroed();
        (info.linear_cap, info.multicast_cap) =
            ((LINEAR_ENTRIES as u32).into(), (MULTICAST_ENTRIES as u32).into());
        (info.linear_top, info.multicast_top) =
            (forwarding.linear_top.into(), forwarding.multicast_top.into());
        info.lifetime =
            agent.lifetime | if agent.has_port_changed { SwitchInfo::PORT_STATE_CHANGE } else { 0 };
        info.partition_cap = PKEYS_OF_A_PORT.into();
        // Linear routing, with one bit of a LID for collectives and four for multicast.
        (info.routing_modes, info.group_masks) = ([1; 2], 0x0c);
        Ok(info.as_bytes().to_vec())
    }
}

/// Sets `kept` if the request is a Set, and gives it.
fn exchange<const N: usize>(request: &Request, kept: &mut [u8; N]) -> Result<Vec<u8>, Refusal> {
    if request.is_set {
        *kept = array_at(&request.data, 0).ok_or(Refusal::BadValue)?;
    }
    Ok(kept.to_vec())
}
