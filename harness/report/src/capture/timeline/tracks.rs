//! The rows of a timeline. Each is described in the file when it is first used.

use std::collections::BTreeSet;

use derive_more::Display;
use hfi1_csr::{Engine, HfiId, Instance, RcvContext, SendContext, Sender, Sparse, SwitchId};
use hfi1_model::Node;
use hfi1_wire::Vl;

use super::records::{self, TrackId};

/// A row under an HFI or a switch.
#[derive(Clone, Copy, Display)]
pub(super) enum Row {
    #[display("errors")]
    Errors,
    #[display("subnet manager")]
    Manager,
    #[display("interrupts")]
    Interrupts,
    #[display("link")]
    Link,
    #[display("link {_0} credits")]
    LinkCredits(Vl),
    #[display("{_0}")]
    Sender(Sender),
    #[display("send context {_0} credits")]
    SendCredits(SendContext),
    #[display("SDMA engine {_0} queue")]
    Descriptors(Engine),
    #[display("receive context {_0}")]
    Receiver(RcvContext),
    #[display("receive context {_0} queue")]
    HeaderQueue(RcvContext),
}

/// The ranks at which the kinds of row start. A context or engine has two rows, its counter below its packets.
const LANES: usize = 5;
const SENDERS: usize = LANES + Vl::LANES;
const RECEIVERS: usize = SENDERS + 2 * Sender::COUNT;
const RANKS: usize = RECEIVERS + 2 * RcvContext::COUNT;

impl Row {
    /// The row's place from the top. 0 is the heading of the node.
    fn rank(self) -> usize {
        match self {
            Self::Errors => 1,
            Self::Manager => 2,
            Self::Interrupts => 3,
            Self::Link => 4,
            Self::LinkCredits(vl) => LANES + vl.slot(),
            Self::Sender(sender) => SENDERS + 2 * sender.index(),
            Self::SendCredits(context) => Self::Sender(Sender::Pio(context)).rank() + 1,
            Self::Descriptors(engine) => Self::Sender(Sender::Sdma(engine)).rank() + 1,
            Self::Receiver(context) => RECEIVERS + 2 * context.index(),
            Self::HeaderQueue(context) => Self::Receiver(context).rank() + 1,
        }
    }

    /// What the row counts, if it is a counter.
    fn unit(self) -> Option<&'static str> {
        match self {
            Self::LinkCredits(_) | Self::SendCredits(_) => Some("blocks"),
            Self::Descriptors(_) => Some("descriptors"),
            Self::HeaderQueue(_) => Some("headers"),
            _ => None,
        }
    }
}

struct Track {
    id: TrackId,
    /// The last value of a counter.
    value: Option<u64>,
}

/// The tracks that have been described. Those of a node are indexed by their rank, and it has none before its first.
pub(super) struct Tracks {
    of_hfis: Sparse<HfiId, Vec<Option<Track>>>,
    of_switches: Sparse<SwitchId, Vec<Option<Track>>>,
    /// The HFIs that have a track here or in another part, in order.
    hfis: BTreeSet<HfiId>,
    last: TrackId,
}

impl Default for Tracks {
    fn default() -> Self {
        Self {
            of_hfis: Sparse::default(),
            of_switches: Sparse::default(),
            hfis: BTreeSet::new(),
            last: TrackId::TIMELINE,
        }
    }
}

impl Tracks {
    /// Keeps the numbers of this `part`'s tracks apart from those of the others, which have some of the `hfis`.
    pub(super) fn share(&mut self, part: usize, hfis: &[HfiId]) {
        self.last = TrackId::before_those_of(part);
        self.hfis.extend(hfis);
    }

    pub(super) fn exists(&self, node: Node, row: Row) -> bool {
        let tracks = match node {
            Node::Hfi(hfi) => &self.of_hfis[hfi],
            Node::Switch(switch) => &self.of_switches[switch],
        };
        tracks.get(row.rank()).is_some_and(Option::is_some)
    }

    pub(super) fn hfis(&self) -> impl Iterator<Item = HfiId> {
        self.hfis.iter().copied()
    }

    #[inline]
    pub(super) fn id(&mut self, node: Node, row: Row, out: &mut Vec<u8>) -> TrackId {
        self.track(node, row, out).id
    }

    /// The track of a counter, unless it shows this value already.
    #[inline]
    pub(super) fn change(&mut self, node: Node, row: Row, value: u64, out: &mut Vec<u8>) -> Option<TrackId> {
        let track = self.track(node, row, out);
        (track.value.replace(value) != Some(value)).then_some(track.id)
    }

    #[inline]
    fn track(&mut self, node: Node, row: Row, out: &mut Vec<u8>) -> &mut Track {
        let tracks = match node {
            Node::Hfi(hfi) => &mut self.of_hfis[hfi],
            Node::Switch(switch) => &mut self.of_switches[switch],
        };
        if tracks.is_empty() {
            tracks.resize_with(RANKS, || None);
            self.hfis.extend(if let Node::Hfi(hfi) = node { Some(hfi) } else { None });
        }
        let heading = tracks[0].get_or_insert_with(|| {
            let id = self.last.advance();
            records::heading(out, id, node);
            Track { id, value: None }
        });
        let heading = heading.id;
        tracks[row.rank()].get_or_insert_with(|| {
            let id = self.last.advance();
            records::row(out, id, row, heading, row.rank(), row.unit());
            Track { id, value: None }
        })
    }
}
