//! A switch's forwarding tables.

use hfi1_wire::Lid;

use crate::lids::table_index;
use crate::port::PortNumber;

pub(crate) const LINEAR_ENTRIES: usize = 0xc000;
pub(crate) const MULTICAST_ENTRIES: usize = 8192;
/// The entry of a LID that has no port.
pub(crate) const NO_PORT: u8 = 0xff;
/// The number that management packets give the first multicast group.
pub(crate) const FIRST_GROUP: u32 = 0xf000_0000;
/// The bits of a 9B or 16B multicast LID that tell the groups apart.
const GROUP_MASK: u32 = 0x3fff;

#[derive(Default)]
pub(crate) struct Forwarding {
    /// The egress port of each LID. It grows as entries are set.
    pub(crate) linear: Vec<u8>,
    /// A bit for each egress port of each group. It grows likewise.
    pub(crate) multicast: Vec<u64>,
    pub(crate) linear_top: u32,
    pub(crate) multicast_top: u32,
    /// Until a manager takes the switch over, every group has these ports.
    pub(crate) flood: Option<u64>,
}

impl Forwarding {
    /// Tables for a switch that has no manager yet.
    pub(crate) fn preset(linear: Vec<u8>, flood: u64) -> Self {
        Self { linear_top: linear.len() as u32 - 1, linear, flood: Some(flood), ..Self::default() }
    }

    #[inline]
    pub(crate) fn port_of(&self, lid: Lid) -> Option<PortNumber> {
        let index = table_index(lid);
        PortNumber::new(*self.linear.get(index).filter(|_| index <= self.linear_top as usize)?)
    }

    /// The outer ports of a multicast group.
    pub(crate) fn members_of(&self, lid: Lid) -> impl Iterator<Item = PortNumber> + use<> {
        let group = lid.0 & GROUP_MASK;
        let entry = self.multicast.get(group as usize).filter(|_| FIRST_GROUP + group <= self.multicast_top);
        let mask = self.flood.or(entry.copied()).unwrap_or_default();
        PortNumber::all().skip(1).filter(move |port| mask & port.bit() != 0)
    }
}
