//! One port of a switch.

mod congestion;
mod counters;
mod egress;
mod link;
mod settings;

use std::ops::{Index, IndexMut};

use hfi1_time::{DelayLine, SwitchTimer};
use hfi1_wire::{SWITCH_PORTS, Signal};
use serde::{Deserialize, Serialize};

pub(crate) use self::congestion::Marking;
pub use self::counters::Load;
pub(crate) use self::counters::{LaneCounters, PortCounters};
pub(crate) use self::egress::{Egress, Origin, USUAL_VL15_BLOCKS};
pub(crate) use self::link::{Break, DEVICE, Link, SWITCH_VL15_BLOCKS, Training};
pub(crate) use self::settings::{ChannelMap, IDENTITY_MAP, Settings};
use crate::site::Peer;

/// A port of a switch. Port 0 is the switch's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct PortNumber(pub(crate) u8);

impl PortNumber {
    pub(crate) const OWN: Self = Self(0);
    pub(crate) const LAST: Self = Self(SWITCH_PORTS);
    pub(crate) const COUNT: usize = Self::LAST.0 as usize + 1;

    #[inline]
    pub(crate) fn new(number: u8) -> Option<Self> {
        (number <= Self::LAST.0).then_some(Self(number))
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..=Self::LAST.0).map(Self)
    }

    /// The port in a mask of ports.
    pub(crate) fn bit(self) -> u64 {
        1 << self.0
    }
}

pub(crate) struct Port {
    pub(crate) peer: Peer,
    /// Signals from the peer that are still in the cable or the crossbar.
    pub(crate) incoming: DelayLine<Signal, SwitchTimer>,
    /// Blocks that came in here and have yet to leave the switch.
    pub(crate) buffered_blocks: u32,
    pub(crate) link: Link,
    pub(crate) egress: Egress,
    pub(crate) counters: PortCounters,
    /// Whether a manager has set anything of it. Until then it checks nothing, and each packet keeps its VL.
    pub(crate) is_configured: bool,
    pub(crate) settings: Box<Settings>,
}

/// All ports, cabled or not.
pub(crate) struct Ports(Box<[Port; PortNumber::COUNT]>);

impl Ports {
    pub(crate) fn new(peers: [Peer; PortNumber::COUNT]) -> Self {
        Self(Box::new(std::array::from_fn(|index| {
            let number = PortNumber(index as u8);
            Port {
                peer: peers[index],
                incoming: DelayLine::new(SwitchTimer::Input(number.0)),
                buffered_blocks: 0,
                link: Link::new(number, peers[index] != Peer::Nothing),
                egress: Egress::new(number),
                counters: PortCounters::default(),
                is_configured: false,
                settings: Box::new(Settings::new(number)),
            }
        })))
    }
}

impl Index<PortNumber> for Ports {
    type Output = Port;

    #[inline]
    fn index(&self, number: PortNumber) -> &Port {
        &self.0[usize::from(number.0)]
    }
}

impl IndexMut<PortNumber> for Ports {
    #[inline]
    fn index_mut(&mut self, number: PortNumber) -> &mut Port {
        &mut self.0[usize::from(number.0)]
    }
}
