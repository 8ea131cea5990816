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
        Ipv4Addr::from_bits(Ipv4Addr::new(10, 100, 0, 1).to_bits() + self.0 as u32)
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "n{}", self.0)
    }
}
