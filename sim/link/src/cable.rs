//! The port's end of the cable: what is on its way here, and where the port's own traffic goes.

use hfi1_bus::Bus;
use hfi1_time::{Clock, DelayLine, LinkTimer, PacketTiming, Timer, Timing};
use hfi1_wire::{IdleMessage, Line, Packet, Refund, Signal, Width};

/// A [`Signal`] that is not a packet.
pub(crate) enum Control {
    Line(Box<Line>),
    Idle(IdleMessage),
    Credits(Refund),
}

pub(crate) struct Cable {
    /// Whether the port is in loopback, and so receives what it transmits.
    pub(crate) looped: bool,
    pub(crate) width: Width,
    controls: DelayLine<Control>,
    packets: DelayLine<Packet>,
    /// Management packets, when they pass the data that a time scale has slowed.
    overtaking: DelayLine<Packet>,
}

impl Default for Cable {
    fn default() -> Self {
        Self {
            looped: false,
            width: Width::FULL,
            controls: DelayLine::new(Timer::Link(LinkTimer::CableSignal)),
            packets: DelayLine::new(Timer::Link(LinkTimer::CablePacket)),
            overtaking: DelayLine::new(Timer::Link(LinkTimer::CablePacket)),
        }
    }
}

impl Cable {
    /// Sends a packet, credits or an idle message to the neighbour, or in loopback to the port itself.
    #[inline]
    pub(crate) fn transmit(&mut self, bus: &mut Bus, signal: Signal) {
        if self.looped { self.loop_back(bus, signal) } else { bus.transmit(signal) }
    }

    #[cold]
    fn loop_back(&mut self, bus: &mut Bus, signal: Signal) {
        self.receive(&mut bus.clock, bus.timing, signal);
    }

    /// Takes a signal that has just entered the far end of the cable.
    #[inline(always)]
    pub(crate) fn receive(&mut self, clock: &mut Clock, timing: &Timing, signal: Signal) {
        let arrival = clock.now() + timing.cable_latency;
        let control = match signal {
            Signal::Packet(packet) => {
                let line =
                    if timing.overtakes(packet.vl()) { &mut self.overtaking } else { &mut self.packets };
                return line.push(
                    clock,
                    arrival + PacketTiming::of(&packet, timing).until_dma(self.width),
                    packet,
                );
            }
            Signal::Line(line) => Control::Line(line),
            Signal::Idle(message) => Control::Idle(message),
            Signal::Credits(refund) => Control::Credits(refund),
        };
        self.controls.push(clock, arrival, control);
    }

    /// The next control signal that has arrived by now.
    #[inline]
    pub(crate) fn next_control(&mut self, clock: &mut Clock) -> Option<Control> {
        self.controls.pop(clock)
    }

    /// The next packet that has arrived by now.
    #[inline]
    pub(crate) fn next_packet(&mut self, clock: &mut Clock, timing: &Timing) -> Option<Packet> {
        let overtaking = if timing.is_scaled() { self.overtaking.pop(clock) } else { None };
        overtaking.or_else(|| self.packets.pop(clock))
    }
}
