//! Choosing events by their kind and by where they happen.

use hfi1_csr::{Block, Engine, HfiId, Instance, Location, RcvContext, SendContext, Sender};

use crate::{DropReason, Event, EventSet, Fate, Node};

/// The part of an HFI that an event is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A receive context or a send context, by the driver's number for it.
    Context(usize),
    /// An SDMA engine.
    Engine(Engine),
}

/// The driver's number for a send context. It allocates hardware contexts from the top (`sc_hw_alloc`).
pub(crate) fn software_index(context: SendContext) -> usize {
    SendContext::COUNT - 1 - context.index()
}

impl From<RcvContext> for Place {
    fn from(context: RcvContext) -> Self {
        Self::Context(context.index())
    }
}

impl From<Sender> for Place {
    fn from(sender: Sender) -> Self {
        match sender {
            Sender::Pio(context) => Self::Context(software_index(context)),
            Sender::Sdma(engine) => Self::Engine(engine),
        }
    }
}

/// One list of a selection: kinds of event, optionally narrowed to some HFIs and places.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clause {
    /// The kinds of event that pass.
    pub kinds: EventSet,
    /// The HFIs whose events pass. Empty means all.
    pub hfis: Vec<HfiId>,
    /// The contexts and engines whose events pass. Empty means all.
    pub places: Vec<Place>,
}

impl Clause {
    /// Whether the clause is narrowed to some HFIs or places.
    pub fn is_narrowed(&self) -> bool {
        !self.hfis.is_empty() || !self.places.is_empty()
    }

    #[inline]
    fn passes(&self, node: Node, place: Option<Place>, event: &Event) -> bool {
        let hfi = match (node, event) {
            (Node::Hfi(hfi), _) | (_, &Event::SubnetManager(hfi, ..)) => Some(hfi),
            (Node::Switch(_), _) => None,
        };
        self.kinds.contains(event.kind())
            && (self.hfis.is_empty() || hfi.is_some_and(|hfi| self.hfis.contains(&hfi)))
            && (self.places.is_empty()
                || place.or_else(|| place_of(event)).is_some_and(|place| self.places.contains(&place)))
    }
}

/// The events that a sink is given. An [`EventSet`] or a `Selection` converts into a filter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter(Vec<Clause>);

impl Filter {
    /// The kinds of which some events may pass the filter.
    ///
    /// For the tracer and the harness. Not part of the stable interface.
    #[doc(hidden)]
    pub fn kinds(&self) -> EventSet {
        self.0.iter().fold(EventSet::default(), |all, clause| all.union(clause.kinds))
    }

    /// Whether `event` passes the filter. `place` is given for an event that does not name its own.
    #[doc(hidden)]
    #[inline]
    pub fn passes(&self, node: Node, place: Option<Place>, event: &Event) -> bool {
        self.0.iter().any(|clause| clause.passes(node, place, event))
    }
}

impl From<EventSet> for Filter {
    fn from(kinds: EventSet) -> Self {
        Self(vec![Clause { kinds, ..Clause::default() }])
    }
}

/// A filter that passes an event if any of the clauses does.
///
/// For `--trace`. Not part of the stable interface.
#[doc(hidden)]
impl FromIterator<Clause> for Filter {
    fn from_iter<T: IntoIterator<Item = Clause>>(clauses: T) -> Self {
        Self(clauses.into_iter().collect())
    }
}

fn place_of(event: &Event) -> Option<Place> {
    Some(match *event {
        Event::UserContextData(user) | Event::UserContextInfo(user) => user.context.into(),
        Event::PioFree(context, _)
        | Event::WantPioInterrupt(context, _)
        | Event::CreditReturn(context, ..)
        | Event::PioRing(context, _) => Sender::Pio(context).into(),
        Event::SdmaDescriptor(engine, ..)
        | Event::SdmaRing(engine, _)
        | Event::SdmaProgress(engine, _)
        | Event::SdmaState(engine, ..)
        | Event::SdmaInterrupt(engine, _)
        | Event::SdmaForcedProgress(engine, _) => Place::Engine(engine),
        Event::HeaderQueue(context, _)
        | Event::Held(context, _)
        | Event::HeaderEntry(context, ..)
        | Event::Steered(context, _)
        | Event::ReceiveInterrupt(context, _) => context.into(),
        Event::PacketSent(sent) => sent.sender.into(),
        Event::SenderWaits(sender, ..) => sender.into(),
        Event::PacketReceived(received) => match received.fate {
            Fate::Posted(context, _) | Fate::Suppressed(context, _) => context.into(),
            Fate::Dropped(reason) => place_of_drop(reason)?,
        },
        Event::Dropped(_, reason) => place_of_drop(reason)?,
        Event::DriverMistake(mistake) => place_of_register(mistake.register()?)?,
        Event::Interrupt(source, _) | Event::GeneralInterrupt(source) => crate::sources::place(source)?,
        Event::RsmHistogram(..)
        | Event::PioOutput(..)
        | Event::AckOutput(..)
        | Event::SdmaOutput(..)
        | Event::Input(..)
        | Event::LinkState(..)
        | Event::SubnetManager(..)
        | Event::LinkCredits(..)
        | Event::RcvArrayWrite(..)
        | Event::MadReceived(..)
        | Event::SegmentDecoded(..)
        | Event::SegmentEncoded(..)
        | Event::ChunkPosted(..)
        | Event::RegisterRead(..)
        | Event::RegisterWrite(..)
        | Event::DmaFault(..)
        | Event::Fault(..)
        | Event::FaultEnded(..)
        | Event::NotModelled(..) => return None,
    })
}

fn place_of_drop(reason: DropReason) -> Option<Place> {
    match reason {
        DropReason::SendCheck(sender, _) | DropReason::SenderStopped(sender) => Some(sender.into()),
        DropReason::ContextDisabled(context)
        | DropReason::JobKey(context, _)
        | DropReason::Full(context, _)
        | DropReason::StaleGeneration(context) => Some(context.into()),
        DropReason::UnsupportedVl(..)
        | DropReason::TooLong(..)
        | DropReason::Lifetime(..)
        | DropReason::BrokenRoute
        | DropReason::PortState(..)
        | DropReason::WrongLid(..)
        | DropReason::BadSlid(..)
        | DropReason::AboveMtuCap(..)
        | DropReason::NoRoute(..)
        | DropReason::BufferOverflow
        | DropReason::ReceiveDisabled
        | DropReason::TooShort
        | DropReason::PartitionKey(..)
        | DropReason::NoSuchContext(..)
        | DropReason::Fault => None,
    }
}

fn place_of_register(register: Location) -> Option<Place> {
    match (register.info().block, register.info().count, register.index()) {
        (Block::Rxe, RcvContext::COUNT, index) => Some(RcvContext::wrapping(index).into()),
        (Block::Txe, SendContext::COUNT, index) => Some(Sender::Pio(SendContext::wrapping(index)).into()),
        (Block::Txe, Engine::COUNT, index) if register.info().name.contains("DMA") => {
            Some(Place::Engine(Engine::wrapping(index)))
        }
        _ => None,
    }
}
