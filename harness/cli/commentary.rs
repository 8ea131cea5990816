//! What a serving twin tells its user unasked.

use std::collections::{BTreeMap, BTreeSet};

use hfi1_model::{HfiId, PortStatus, Simulation, Span, Time};
use hfi1_status::{LastHeaders, Status};
use hfi1_vfio_user::{Clients, Notice};

use crate::failure::tell;

/// The HFIs of one guest lose their client within this time of each other.
const SAME_DEPARTURE: Span = Span::millis(500);

#[derive(Default)]
pub(crate) struct Commentary {
    /// Whether to tell every change, or only that a port will not become Active unless a guest sees to it.
    full: bool,
    obstacle_told: bool,
    connected: BTreeSet<HfiId>,
    /// Each port as it was last seen while it had a client.
    ports: BTreeMap<HfiId, PortStatus>,
    /// The twin as the guest with the first HFI left it, before the resets that followed.
    last_status: Option<(Time, Status)>,
}

impl Commentary {
    pub(crate) fn full() -> Self {
        Self { full: true, ..Self::default() }
    }

    pub(crate) fn notice(&mut self, notice: Notice, simulation: &Simulation<Clients>, headers: &LastHeaders) {
        match notice {
            Notice::Connected(hfi) => {
                self.connected.insert(hfi);
                self.tell_if_full(hfi, "a client has connected");
            }
            Notice::Leaving(_) => self.keep_status(simulation, headers),
            Notice::Disconnected(hfi) => {
                self.connected.remove(&hfi);
                self.tell_if_full(hfi, "the client has gone, and the HFI is reset");
            }
            Notice::Trouble(hfi, trouble) => tell(format_args!("{hfi}: {trouble}")),
            Notice::Quiet => self.follow_ports(simulation),
        }
    }

    pub(crate) fn keep_status(&mut self, simulation: &Simulation<Clients>, headers: &LastHeaders) {
        let outdated =
            self.last_status.as_ref().is_none_or(|(taken, _)| simulation.now() - *taken > SAME_DEPARTURE);
        if outdated && self.connected.contains(&HfiId::default()) {
            self.last_status = Some((simulation.now(), Status::of(simulation, headers)));
        }
    }

    fn tell_if_full(&self, hfi: HfiId, news: &str) {
        if self.full {
            tell(format_args!("{hfi}: {news}"));
        }
    }

    fn follow_ports(&mut self, simulation: &Simulation<Clients>) {
        for &hfi in &self.connected {
            let status = simulation.port_status(hfi);
            let obstacle =
                matches!(status, PortStatus::NoManager | PortStatus::Looped) && !self.obstacle_told;
            if self.ports.insert(hfi, status) != Some(status) && (self.full || obstacle) {
                self.obstacle_told |= obstacle;
                tell(format_args!("{hfi}: the port is {status}"));
            }
        }
    }

    /// Says of each port that was not Active in the end why it was not.
    pub(crate) fn explain_ports(&self) {
        for (hfi, status) in self.ports.iter().filter(|(_, status)| **status != PortStatus::Active) {
            tell(format_args!("{hfi}: the port was {status}"));
        }
    }

    pub(crate) fn show_last_status(&self) {
        if let Some((_, status)) = &self.last_status {
            tell(format_args!("this is how the job left the twin.\n{status}\n"));
        }
    }
}
