//! Addresses and lanes of the fabric.

use derive_more::Display;
use serde::{Deserialize, Serialize};

/// A virtual lane, 0 to 15. Only 0 to 7 and 15 exist on this link.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq)]
#[display("VL{_0}")]
pub struct Vl(u8);

impl Vl {
    /// The lane of subnet management.
    pub const MANAGEMENT: Self = Self(15);
    /// Number of data lanes.
    pub const DATA_LANES: usize = 8;
    /// Number of lanes that exist.
    pub const LANES: usize = Self::DATA_LANES + 1;

    /// The lane in the low four bits.
    pub const fn from_bits(bits: u8) -> Self {
        Self(bits & 15)
    }

    /// The VL's number.
    pub const fn into_bits(self) -> u8 {
        self.0
    }

    /// Whether the link has this lane.
    pub fn exists(self) -> bool {
        usize::from(self.0) < Self::DATA_LANES || self == Self::MANAGEMENT
    }

    /// The VL's index in an array of [`Self::LANES`], where VL15 comes last.
    pub fn slot(self) -> usize {
        usize::from(self.0).min(Self::DATA_LANES)
    }

    /// The data lanes in order.
    pub fn data() -> impl Iterator<Item = Self> {
        (0..Self::DATA_LANES as u8).map(Self)
    }

    /// Every lane that exists, in the order of [`Self::slot`].
    pub fn all() -> impl Iterator<Item = Self> {
        Self::data().chain([Self::MANAGEMENT])
    }
}

/// A service channel, 0 to 31.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub struct Sc(pub u8);

/// A port's address within the subnet.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
#[display("{_0:#06x}")]
pub struct Lid(pub u32);

impl Lid {
    /// The 9B address that any port accepts.
    pub const PERMISSIVE: Self = Self(0xffff);
    /// The first 9B multicast address.
    pub const FIRST_MULTICAST: Self = Self(0xc000);
    /// The first 16B multicast address.
    pub const FIRST_MULTICAST_16B: Self = Self(0xf0_0000);
    /// The 16B address that any port accepts.
    pub const PERMISSIVE_16B: Self = Self(0xff_ffff);

    /// Whether a port with this address can be reached only by 16B packets.
    pub fn is_extended(self) -> bool {
        self.0 >= Self::FIRST_MULTICAST.0 && self != Self::PERMISSIVE
    }
}

/// A node's or port's unique identifier.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
#[display("{_0:#018x}")]
pub struct Guid(pub u64);
