//! The records of a Perfetto trace. A file is any number of them, so it needs no ending.

use std::fmt::Display;

use hfi1_model::Time;

use super::names::{self, Argument, Label};
use super::proto::Message;
use super::schema::track_event::Type;
use super::schema::{
    counter_descriptor, debug_annotation, trace, trace_packet, track_descriptor, track_event,
};

/// The one sequence of all records, which therefore share their interned names.
const SEQUENCE: u64 = 1;

/// A track's number. Tracks are numbered as they appear, since small numbers encode shorter.
#[derive(Clone, Copy)]
pub(super) struct TrackId(u64);

impl TrackId {
    /// The track for notes about the file itself.
    pub(super) const TIMELINE: Self = Self(1);

    /// Each part of a fabric has a range of its own.
    pub(super) fn before_those_of(part: usize) -> Self {
        Self(Self::TIMELINE.0 + ((part as u64) << 32))
    }

    pub(super) fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

/// Joins the two ends of an arrow.
#[derive(Clone, Copy)]
pub(super) struct ArrowId(pub(super) u64);

#[inline]
fn record(out: &mut Vec<u8>, fill: impl FnOnce(&mut Message)) {
    Message(out).nested(trace::PACKET, |packet| {
        packet.number(trace_packet::TRUSTED_PACKET_SEQUENCE_ID, SEQUENCE);
        fill(packet);
    });
}

pub(super) fn preamble(out: &mut Vec<u8>) {
    record(out, |packet| {
        packet.number(trace_packet::SEQUENCE_FLAGS, trace_packet::SEQ_INCREMENTAL_STATE_CLEARED);
        packet.nested(trace_packet::INTERNED_DATA, names::intern);
    });
}

#[cold]
fn descriptor(out: &mut Vec<u8>, track: TrackId, name: impl Display, fill: impl FnOnce(&mut Message)) {
    record(out, |packet| {
        packet.nested(trace_packet::TRACK_DESCRIPTOR, |descriptor| {
            descriptor.number(track_descriptor::UUID, track.0);
            descriptor.text(track_descriptor::NAME, name);
            fill(descriptor);
        });
    });
}

/// Describes a track at the top level.
pub(super) fn heading(out: &mut Vec<u8>, track: TrackId, name: impl Display) {
    descriptor(out, track, name, |descriptor| {
        descriptor.number(track_descriptor::CHILD_ORDERING, track_descriptor::EXPLICIT);
    });
}

/// Describes a track under a heading. With a unit, it is a counter.
pub(super) fn row(
    out: &mut Vec<u8>,
    track: TrackId,
    name: impl Display,
    heading: TrackId,
    rank: usize,
    unit: Option<&str>,
) {
    descriptor(out, track, name, |descriptor| {
        descriptor.number(track_descriptor::PARENT_UUID, heading.0);
        descriptor.number(track_descriptor::SIBLING_ORDER_RANK, rank as u64);
        if let Some(unit) = unit {
            descriptor.nested(track_descriptor::COUNTER, |counter| {
                counter.text(counter_descriptor::UNIT_NAME, unit)
            });
        }
    });
}

#[inline]
fn event(out: &mut Vec<u8>, time: Time, track: TrackId, kind: Type, fill: impl FnOnce(&mut Message)) {
    record(out, |packet| {
        packet.number(trace_packet::TIMESTAMP, time.elapsed().as_picos() / 1000);
        if matches!(kind, Type::SliceBegin | Type::Instant) {
            packet.number(trace_packet::SEQUENCE_FLAGS, trace_packet::SEQ_NEEDS_INCREMENTAL_STATE);
        }
        packet.nested(trace_packet::TRACK_EVENT, |event| {
            event.number(track_event::TYPE, kind as u64);
            event.number(track_event::TRACK_UUID, track.0);
            fill(event);
        });
    });
}

#[inline]
pub(super) fn counter(out: &mut Vec<u8>, time: Time, track: TrackId, value: u64) {
    event(out, time, track, Type::Counter, |event| event.number(track_event::COUNTER_VALUE, value));
}

#[inline]
pub(super) fn instant(out: &mut Vec<u8>, time: Time, track: TrackId, fill: impl FnOnce(&mut Details)) {
    event(out, time, track, Type::Instant, |event| fill(&mut Details(Message(event.0))));
}

/// Writes a slice with its end, so that none is left open. Perfetto sorts by time.
#[inline]
pub(super) fn slice(
    out: &mut Vec<u8>,
    start: Time,
    end: Time,
    track: TrackId,
    fill: impl FnOnce(&mut Details),
) {
    event(out, start, track, Type::SliceBegin, |event| fill(&mut Details(Message(event.0))));
    event(out, end, track, Type::SliceEnd, |_| {});
}

/// What a slice or an instant shows.
pub(super) struct Details<'a>(Message<'a>);

impl Details<'_> {
    #[inline]
    pub(super) fn label(&mut self, label: Label) {
        self.0.number(track_event::NAME_IID, label.number());
    }

    pub(super) fn name(&mut self, name: impl Display) {
        self.0.text(track_event::NAME, name);
    }

    #[inline]
    pub(super) fn start_arrow(&mut self, arrow: ArrowId) {
        self.0.fixed64(track_event::FLOW_IDS, arrow.0);
    }

    #[inline]
    pub(super) fn end_arrow(&mut self, arrow: ArrowId) {
        self.0.fixed64(track_event::TERMINATING_FLOW_IDS, arrow.0);
    }

    #[inline]
    pub(super) fn decimal(&mut self, argument: Argument, value: u64) {
        self.argument(argument, |annotation| annotation.number(debug_annotation::UINT_VALUE, value));
    }

    #[inline]
    pub(super) fn hex(&mut self, argument: Argument, value: u64) {
        self.argument(argument, |annotation| annotation.number(debug_annotation::POINTER_VALUE, value));
    }

    pub(super) fn text(&mut self, argument: Argument, text: impl Display) {
        self.argument(argument, |annotation| annotation.text(debug_annotation::STRING_VALUE, text));
    }

    #[inline]
    fn argument(&mut self, argument: Argument, value: impl FnOnce(&mut Message)) {
        self.0.nested(track_event::DEBUG_ANNOTATIONS, |annotation| {
            annotation.number(debug_annotation::NAME_IID, argument as u64);
            value(annotation);
        });
    }
}
