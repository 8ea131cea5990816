//! Events as a Perfetto trace. Its native format keeps whole nanoseconds however long the run.

mod names;
mod proto;
mod records;
mod schema;
mod tracks;

use hfi1_model::{Event, EventKind, HfiId, Instance, Node, Rate, Time, Timing};
use hfi1_trace::{Fate, Received, Sent};
use hfi1_wire::Headers;
use hfi1_wire::Serial;

use self::names::{Argument, Label};
use self::records::{ArrowId, TrackId};
use self::tracks::{Row, Tracks};
use crate::capture::{Format, Timeline};

/// The format of a [`Timeline`].
pub struct Perfetto {
    tracks: Tracks,
    link_rate: Rate,
}

impl Default for Perfetto {
    fn default() -> Self {
        Self::new(&Timing::default())
    }
}

impl Perfetto {
    pub(crate) fn new(timing: &Timing) -> Self {
        Self { tracks: Tracks::default(), link_rate: timing.link_rate }
    }
}

impl Timeline {
    /// Draws packets as long as they take with this profile, not the default one.
    #[must_use]
    pub fn with_timing(self, timing: &Timing) -> Self {
        self.adjust(|format| format.link_rate = timing.link_rate)
    }
}

impl Format for Perfetto {
    const EVENTS: &[EventKind] = &[
        EventKind::PacketSent,
        EventKind::PacketReceived,
        EventKind::PioRing,
        EventKind::SdmaRing,
        EventKind::HeaderQueue,
        EventKind::LinkCredits,
        EventKind::LinkState,
        EventKind::PacketHeld,
        EventKind::Interrupt,
        EventKind::SubnetManager,
        EventKind::PacketDropped,
        EventKind::DmaFault,
        EventKind::DriverMistake,
        EventKind::NotModelled,
    ];
    const LIMIT: u64 = 128 << 20;

    fn begin(&mut self, out: &mut Vec<u8>) {
        records::preamble(out);
    }

    fn share(&mut self, part: usize, hfis: &[HfiId], _out: &mut Vec<u8>) {
        self.tracks.share(part, hfis);
    }

    fn encode(&mut self, time: Time, node: Node, event: &Event, out: &mut Vec<u8>) {
        let mut writer = TrackWriter { tracks: &mut self.tracks, out, time, node };
        match *event {
            Event::PacketSent(sent) => writer.departure(sent, self.link_rate),
            Event::PacketReceived(received) => writer.arrival(received),
            Event::PioRing(context, level) => writer.count(Row::SendCredits(context), level.free() as u64),
            Event::SdmaRing(engine, level) => writer.count(Row::Descriptors(engine), level.used as u64),
            Event::HeaderQueue(context, level) => writer.count(Row::HeaderQueue(context), level.used as u64),
            // Most lanes stay idle, so a lane gets its row with its first packet.
            Event::LinkCredits(vl, _) if !writer.tracks.exists(node, Row::LinkCredits(vl)) => {}
            Event::LinkCredits(vl, blocks) => writer.count(Row::LinkCredits(vl), blocks.into()),
            Event::LinkState(..) => writer.note(Row::Link, event),
            Event::Held(context, _) => writer.note(Row::Receiver(context), event),
            Event::Interrupt(..) => writer.note(Row::Interrupts, event),
            Event::SubnetManager(..) => writer.note(Row::Manager, event),
            _ => writer.note(Row::Errors, event),
        }
    }

    fn cut(&mut self, time: Time, out: &mut Vec<u8>) {
        records::heading(out, TrackId::TIMELINE, "timeline");
        records::instant(out, time, TrackId::TIMELINE, |mark| mark.name("size limit reached"));
    }
}

/// Draws at one node and moment.
struct TrackWriter<'a> {
    tracks: &'a mut Tracks,
    out: &'a mut Vec<u8>,
    time: Time,
    node: Node,
}

impl TrackWriter<'_> {
    fn track(&mut self, row: Row) -> TrackId {
        self.tracks.id(self.node, row, self.out)
    }

    fn count(&mut self, row: Row, value: u64) {
        if let Some(track) = self.tracks.change(self.node, row, value, self.out) {
            records::counter(self.out, self.time, track, value);
        }
    }

    /// Marks an event with the name and text that it has in a trace.
    fn note(&mut self, row: Row, event: &Event) {
        let track = self.track(row);
        records::instant(self.out, self.time, track, |mark| {
            mark.name(event.kind().name());
            mark.text(Argument::Text, event.text(self.node));
        });
    }

    fn departure(&mut self, Sent { serial, sender, packet }: Sent, link_rate: Rate) {
        let link = self.track(Row::Link);
        let source = self.track(Row::Sender(sender));
        self.track(Row::LinkCredits(packet.vl()));
        let headers = packet.headers();
        let label = Label::of(headers.as_ref());
        let end = self.time + link_rate.time_for(packet.wire_bytes());
        records::slice(self.out, self.time, end, link, |slice| slice.label(label));
        records::slice(self.out, self.time, end, source, |slice| {
            slice.label(label);
            if headers.as_ref().is_some_and(Headers::is_multicast) {
                self.tracks.hfis().for_each(|hfi| slice.start_arrow(arrow(serial, Some(hfi))));
            } else {
                slice.start_arrow(arrow(serial, None));
            }
            slice.decimal(Argument::Packet, serial.0);
            slice.decimal(Argument::Bytes, packet.wire_bytes() as u64);
            slice.decimal(Argument::Vl, packet.vl().into_bits().into());
            let Some(headers) = headers else { return };
            slice.hex(Argument::Dlid, headers.dlid().0.into());
            if let Some(bth) = headers.bth {
                slice.hex(Argument::Qp, bth.qp().into());
                slice.hex(Argument::Psn, bth.psn().into());
            }
        });
    }

    fn arrival(&mut self, Received { serial, fate, packet }: Received) {
        let Node::Hfi(hfi) = self.node else { return };
        let track = self.track(fate.delivery().map_or(Row::Link, |(context, _)| Row::Receiver(context)));
        let headers = packet.headers();
        records::instant(self.out, self.time, track, |mark| {
            match fate {
                Fate::Posted(_, rhf) => {
                    mark.label(Label::of(headers.as_ref()));
                    mark.hex(Argument::Rhf, rhf.into_bits());
                }
                Fate::Suppressed(..) => {
                    mark.label(Label::of(headers.as_ref()));
                    mark.text(Argument::Header, "suppressed");
                }
                Fate::Dropped(reason) => {
                    mark.name("dropped");
                    mark.text(Argument::Text, reason);
                }
            }
            if let Some(serial) = serial {
                mark.end_arrow(arrow(serial, headers.filter(Headers::is_multicast).map(|_| hfi)));
                mark.decimal(Argument::Packet, serial.0);
            }
            if let Some(headers) = headers {
                mark.hex(Argument::Slid, headers.slid().0.into());
            }
        });
    }
}

/// An arrow has one end, so a multicast packet starts one for each HFI that may get a copy.
fn arrow(Serial(serial): Serial, copy_for: Option<HfiId>) -> ArrowId {
    let copy = copy_for.map_or(0, |hfi| 1 + hfi.index() as u64);
    ArrowId(serial.wrapping_mul(HfiId::COUNT as u64 + 1).wrapping_add(copy))
}
