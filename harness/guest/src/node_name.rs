//! The names of the guests of a run.

use std::fmt;
use std::net::Ipv4Addr;

/// A guest's host name: `n0`, `n1` and so on.
#[derive(Clone, Copy)]
pub(crate) struct NodeName(pub(crate) usize);

impl NodeName {
    pub(crate) fn is_first(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn index(self) -> usize {
        self.0
    }

    /// The guest's IPoIB address, in a run of several guests.
    pub(crate) fn address(self) -> Ipv4Addr {
        self.address_from(Ipv4Addr::new(10, 100, 0, 1))
    }

    /// The guest's address on the management network.
    pub(crate) fn management_address(self) -> Ipv4Addr {
        self.address_from(Ipv4Addr::new(10, 200, 0, 1))
    }

    /// The address of the guest's card on the management network. It has QEMU's prefix.
    pub(crate) fn mac_address(self) -> String {
        let [.., high, low] = self.0.to_be_bytes();
        format!("52:54:00:00:{high:02x}:{low:02x}")
    }

    fn address_from(self, first: Ipv4Addr) -> Ipv4Addr {
        Ipv4Addr::from_bits(first.to_bits() + self.0 as u32)
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "n{}", self.0)
    }
}
