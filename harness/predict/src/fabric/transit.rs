//! How long packets are under way.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use hfi1_model::{Event, EventKind, EventSet, Host, Node, Simulation, Span, Time};

/// The spread of the packets' times.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Latency {
    pub least: Span,
    pub median: Span,
    pub percentile_99: Span,
    pub most: Span,
}

#[derive(Default)]
struct Log {
    /// When each packet left, from the oldest that has yet to arrive on. The serial numbers have no gaps.
    departures: VecDeque<Option<Time>>,
    next_serial: u64,
    first_departure: Option<Time>,
    last_arrival: Time,
    times: Vec<Span>,
}

impl Log {
    fn note(&mut self, time: Time, event: &Event) -> Option<()> {
        match event {
            Event::PacketSent(sent) => {
                self.first_departure.get_or_insert(time);
                self.departures.push_back(Some(time));
                self.next_serial = sent.serial.0 + 1;
            }
            Event::PacketReceived(received) => {
                let place =
                    self.departures.len().checked_sub((self.next_serial - received.serial?.0) as usize)?;
                self.times.push(time - self.departures[place].take()?);
                self.last_arrival = time;
                while self.departures.pop_front_if(|departure| departure.is_none()).is_some() {}
            }
            _ => {}
        }
        Some(())
    }
}

pub(super) struct Transit(Arc<Mutex<Log>>);

impl Transit {
    pub(super) fn watch(simulation: &mut Simulation<impl Host>) -> Self {
        let log = Arc::new(Mutex::new(Log::default()));
        let shared = Arc::clone(&log);
        let events = EventSet::of(&[EventKind::PacketSent, EventKind::PacketReceived]);
        simulation.add_sink(events, move |time: Time, _: Node, event: &Event| {
            shared.lock().unwrap_or_else(PoisonError::into_inner).note(time, event);
        });
        Self(log)
    }

    /// The time from the first departure to the last arrival, and the latencies. `None` if nothing has arrived.
    pub(super) fn summary(self) -> Option<(Span, Latency)> {
        let mut log = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        log.times.sort_unstable();
        let last = log.times.len().checked_sub(1)?;
        let [least, median, percentile_99, most] =
            [0, 50, 99, 100].map(|percent| log.times[last * percent / 100]);
        Some((log.last_arrival - log.first_departure?, Latency { least, median, percentile_99, most }))
    }
}
