//! Everything that one end of a cable can tell the other.

use bitfield_struct::bitfield;
use serde::{Deserialize, Serialize};

use crate::{Guid, Packet, Vl, Width, WidthFrame};

/// The number of a switch's outer ports, which count from 1.
pub const SWITCH_PORTS: u8 = 48;

/// One thing sent down a cable. Signals arrive in the order in which they were sent.
// Each variant holds one word, so that a signal passes from queue to queue in two registers.
#[derive(Debug)]
pub enum Signal {
    /// The sender's part in link training has changed.
    Line(Box<Line>),
    /// A message in the idle flits.
    Idle(IdleMessage),
    /// The first flit of a packet. The rest follows at the link's rate.
    Packet(Packet),
    /// The sender has freed this much of its receive buffer.
    Credits(Refund),
}

/// Link credits on their way back.
#[bitfield(u64)]
pub struct Refund {
    pub blocks: u32,
    #[bits(4)]
    pub vl: Vl,
    #[bits(28)]
    __: u32,
}

impl Signal {
    /// The signal that gives `blocks` back to `vl`.
    #[inline]
    pub fn credits(vl: Vl, blocks: u32) -> Self {
        Self::Credits(Refund::new().with_vl(vl).with_blocks(blocks))
    }
}

impl From<Line> for Signal {
    fn from(line: Line) -> Self {
        Self::Line(Box::new(line))
    }
}

/// How far one end has come in bringing the link up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Line {
    /// No signal. An end that left on purpose gave its reason first.
    Quiet(Option<u8>),
    /// Ready to train, with these capabilities.
    Offering(Capabilities),
    /// This end has accepted the other end's capabilities.
    Accepted,
    /// The link carries packets.
    Up,
}

/// What is at one end of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeType {
    /// A host adapter.
    Hfi = 0,
    /// A switch.
    Switch = 1,
}

/// What two ends exchange while they train. The frames have the layout of the 8051's fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capabilities {
    /// The node's GUID.
    pub guid: Guid,
    /// The kind of node.
    pub node_type: NodeType,
    /// The port's number on the node.
    pub port: u8,
    /// Whether the other end may manage the fabric.
    pub management_allowed: bool,
    /// The bits of a [`PhyFrame`](crate::PhyFrame).
    pub phy_frame: u32,
    /// The bits of a [`FabricFrame`](crate::FabricFrame).
    pub fabric_frame: u32,
    /// The bits of a [`WidthFrame`](crate::WidthFrame).
    pub width_frame: u32,
    /// The bits of a [`DeviceFrame`](crate::DeviceFrame).
    pub device_frame: u32,
}

impl Capabilities {
    /// The widest width that this end offers and that is among `own`.
    pub fn common_width(&self, own: u16) -> Option<Width> {
        Width::widest(WidthFrame::from_bits(self.width_frame).widths() & own)
    }
}

/// A message between the management agents at the two ends: its type in the low byte, its payload above.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdleMessage(pub u64);

impl IdleMessage {
    /// The sender's port is Armed. A port may not go Active before it has heard this.
    pub const ARMED: Self = Self(0x103);
    /// The sender's port is Active.
    pub const ACTIVE: Self = Self(0x203);
    /// The type of the messages that manage the physical link.
    const PHYSICAL: u8 = 1;

    /// The sender has lost lanes, and goes on with `width`. The payload is assumed.
    pub fn downgrade(width: Width) -> Self {
        Self(u16::from_le_bytes([Self::PHYSICAL, width.lanes()]).into())
    }

    /// The width that a [downgrade](Self::downgrade) leaves.
    pub fn downgraded_width(self) -> Option<Width> {
        let [kind, lanes, ..] = self.0.to_le_bytes();
        Width::new(lanes).filter(|_| kind == Self::PHYSICAL)
    }
}
