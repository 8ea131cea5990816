//! What can be wrong with a topology.

use std::fmt;

use hfi1_csr::{Instance, SwitchId};
use hfi1_wire::{Guid, SWITCH_PORTS};

use super::{MAX_DEPTH, MAX_NAME_BYTES, Topology};

/// Why a topology cannot be built. The message has the place and the remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadTopology {
    pub(super) line: Option<usize>,
    pub(super) flaw: Flaw,
    /// The line that this one is at odds with.
    pub(super) other_line: Option<usize>,
}

impl fmt::Display for BadTopology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.line, self.other_line) {
            (Some(line), Some(other)) => {
                write!(f, "line {} and line {}: ", line.min(other), line.max(other))?
            }
            (Some(line), None) => write!(f, "line {line}: ")?,
            (None, _) => {}
        }
        self.flaw.fmt(f)
    }
}

impl std::error::Error for BadTopology {}

impl From<Flaw> for BadTopology {
    fn from(flaw: Flaw) -> Self {
        Self { line: None, flaw, other_line: None }
    }
}

/// A place in the parts of a topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Whole,
    Switch(usize),
    Hfi(usize),
    Trunk(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Flaw {
    #[error("a fat tree cannot have {0} HFIs; give 2 to {max}, or a file", max = Topology::MAX_FAT_TREE)]
    FatTreeSize(String),
    #[error("{0:?} is no fat tree; write one like fat-tree:96")]
    NoFatTree(String),
    #[error("it exceeds {} MiB; keep the part of the fabric that matters", Topology::MAX_XML_BYTES >> 20)]
    TooLarge,
    #[error("it is not in UTF-8; save it so")]
    Encoding,
    #[error("the XML is malformed: {0}; mend it, or save `opareport -o topology` again")]
    Malformed(String),
    #[error("it is no <Report>; give the XML of `opareport -o topology`")]
    NoReport,
    #[error(
        "no link joins an HFI to a switch; give the XML of `opareport -o topology`, with its <LinkSummary>"
    )]
    NoHfi,
    #[error("there are more than {} switches; keep the part of the fabric that matters", SwitchId::COUNT)]
    TooManySwitches,
    #[error(
        "there are more nodes and links than {} switches have room for; keep the part of the fabric that matters",
        SwitchId::COUNT
    )]
    TooManyElements,
    #[error("{0:?} is no NodeGUID; write one like 0x0011750101000001")]
    BadGuid(String),
    #[error("two nodes have the GUID {0}; give each its own")]
    GuidTwice(Guid),
    #[error("a NodeDesc has more than {MAX_NAME_BYTES} bytes, or more than one line; shorten it")]
    BadName,
    #[error("a node has neither a NodeGUID nor a NodeDesc; give it one")]
    Nameless,
    #[error("several nodes are called {0:?}; give the NodeGUID too")]
    Ambiguous(String),
    #[error(
        "the NodeType of {0} is missing or unclear; write FI or SW, and the same wherever the node appears"
    )]
    BadType(String),
    #[error("a <Link> has {0} <Port>s; give it 2")]
    Ends(usize),
    #[error("a link joins two HFIs; put a switch between them, or use --fabric cable")]
    BackToBack,
    #[error("there is no PortNum {0:?}; an HFI has port 1, and a switch 1 to {SWITCH_PORTS}")]
    NoSuchPort(String),
    #[error("port {port} of {node} is used twice; move one of the cables")]
    PortTwice { node: String, port: u8, other: Part },
    #[error("{0} is cut off from {1}; add a link, or remove it")]
    CutOff(String, String),
    #[error(
        "a switch is more than {MAX_DEPTH} hops from the first, too far for a directed route; add a link"
    )]
    TooDeep,
}
