//! The names of the guests of a run.

use std::fmt;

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
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "n{}", self.0)
    }
}
