//! What a serving twin tells its user unasked.

use std::collections::{BTreeMap, BTreeSet};

use hfi1_model::{HfiId, PortStatus, Simulation, Span, Time};
use hfi1_report::tell;
use hfi1_vfio_user::{Clients, Notice};

use crate::status::{LastHeaders, Status};

/// The HFIs of one guest lose their client within this time of each other.
const SAME_DEPARTURE: Span = Span::millis(500);

/// Tells the user of clients and ports, and keeps what will explain a bad end.
///
/// The default one tells only of errors, and of a port that will not become Active unless a guest sees to it.
#[derive(Default)]
pub struct StatusLog {
    tells_every_change: bool,
    has_told_of_stuck_port: bool,
    expects_manager: bool,
    connected: BTreeSet<HfiId>,
    /// Each port as it was last seen while it had a client.
    ports: BTreeMap<HfiId, PortStatus>,
    /// The twin as the guest with the first HFI left it, before the resets that followed.
    last_status: Option<(Time, Status)>,
}

impl StatusLog {
    /// A log that also tells of each client and of each change of a port.
    pub fn verbose() -> Self {
        Self { tells_every_change: true, ..Self::default() }
    }

    /// A log for a run that starts a manager in a guest, where it is no news that the ports wait for one.
    pub(crate) fn expecting_manager() -> Self {
        Self { expects_manager: true, ..Self::default() }
    }

    pub(crate) fn notice(&mut self, notice: Notice, simulation: &Simulation<Clients>, headers: &LastHeaders) {
        match notice {
            Notice::Connected(hfi) => {
                self.connected.insert(hfi);
                self.tell_change(hfi, "a client has connected");
            }
            Notice::Leaving(_) => self.keep_status(simulation, headers),
            Notice::Disconnected(hfi) => {
                self.connected.remove(&hfi);
                self.tell_change(hfi, "the client has gone, and the HFI is reset");
            }
            Notice::ClientError(hfi, error) => tell(format_args!("{hfi}: {error}")),
            Notice::Quiet => self.follow_ports(simulation),
        }
    }

    pub(crate) fn keep_status(&mut self, simulation: &Simulation<Clients>, headers: &LastHeaders) {
        let outdated =
            self.last_status.as_ref().is_none_or(|(taken, _)| simulation.now() - *taken > SAME_DEPARTURE);
        if outdated && simulation.held_hfis().next().is_some_and(|first| self.connected.contains(&first)) {
            self.last_status = Some((simulation.now(), Status::of(simulation, headers)));
        }
    }

    fn tell_change(&self, hfi: HfiId, news: &str) {
        if self.tells_every_change {
            tell(format_args!("{hfi}: {news}"));
        }
    }

    fn follow_ports(&mut self, simulation: &Simulation<Clients>) {
        for &hfi in &self.connected {
            let status = simulation.port_status(hfi);
            let lacks_manager = status == PortStatus::NoManager && !self.expects_manager;
            let is_stuck = (lacks_manager || status == PortStatus::Looped) && !self.has_told_of_stuck_port;
            if self.ports.insert(hfi, status) != Some(status) && (self.tells_every_change || is_stuck) {
                self.has_told_of_stuck_port |= is_stuck;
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
