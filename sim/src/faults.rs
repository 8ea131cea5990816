//! Making a simulation fail on demand.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use hfi1_bus::{Host, Progress};
use hfi1_csr::{HfiId, Instance, SwitchId};
use hfi1_fabric::Topology;
use hfi1_fault::{BadFault, FaultId};
use hfi1_time::Time;

use crate::journal::Entry;
use crate::{Setup, Simulation};

const MAX_LIVE: usize = 64;
const MAX_EVER: usize = 10_000;

/// Something that is to go wrong, parsed from the text that `--fault` takes.
///
/// ```
/// use hfi1_model::lab::{self, Header, PioOptions, ReceiveOptions};
/// use hfi1_model::{Setup, Span, Time};
///
/// let mut lab = lab::start(Setup::new(2))?;
/// let (here, there) = (lab.hfi(0)?, lab.hfi(1)?);
/// let mut sender = lab.open_pio(here, PioOptions::default())?;
/// let mut receiver = lab.open_receiver(there, ReceiveOptions::default())?;
///
/// lab.backend_mut().inject(Time::ZERO, &"drop,count=1".parse()?)?;
/// for psn in [1, 2] {
///     sender.send(&mut lab, &Header::rc(here, &receiver).psn(psn), b"hello")?;
/// }
/// lab.wait(Span::micros(10));
/// assert_eq!(receiver.poll(&lab).map(|packet| packet.psn()), Some(2));
/// assert_eq!(lab.backend().faults()[0].fired, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Fault(Arc<hfi1_fault::Fault>);

impl Fault {
    /// The name of the fault's kind, such as `drop`.
    pub fn name(&self) -> &'static str {
        self.0.kind().name()
    }

    /// Refuses the fault if it names an HFI that a simulation of `hfis` HFIs lacks.
    pub fn check(&self, hfis: usize) -> Result<(), FaultError> {
        match self.0.hfi {
            Some(hfi) if hfi.index() >= hfis => Err(FaultError::NoSuchHfi(hfi, hfis)),
            _ => Ok(()),
        }
    }

    /// Refuses the fault if it names an HFI, a switch or a link that a simulation of `setup` lacks.
    pub fn check_for(&self, setup: &Setup) -> Result<(), FaultError> {
        self.check(setup.hfis)?;
        self.switch(setup.switches().as_ref(), setup.hfis).map(drop)
    }

    /// The switch that the fault is for, if it is not for HFIs.
    fn switch(&self, topology: Option<&Topology>, hfis: usize) -> Result<Option<SwitchId>, FaultError> {
        let Some(name) = &self.0.switch else { return Ok(None) };
        let topology = topology.ok_or(FaultError::NoSuchSwitch(0))?;
        let switch = topology.find_switch(name).ok_or(FaultError::NoSuchSwitch(topology.switches().len()))?;
        match self.0.port {
            Some(port) if !topology.is_cabled(switch, port, hfis) => Err(FaultError::NoCable(switch, port)),
            _ => Ok(Some(switch)),
        }
    }

    /// Whether the fault can keep a port from coming up. For `hfi1-sim run`, and not part of the stable interface.
    #[doc(hidden)]
    pub fn may_keep_port_down(&self) -> bool {
        self.0.may_keep_port_down()
    }
}

impl FromStr for Fault {
    type Err = BadFault;

    fn from_str(text: &str) -> Result<Self, BadFault> {
        text.parse().map(Arc::new).map(Self)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Why a fault cannot be set or cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FaultError {
    /// The fault names this HFI, and the simulation has only so many.
    #[error("the fault names {0}, and the number of HFIs is {1}; they count from hfi=0")]
    NoSuchHfi(HfiId, usize),
    /// The fault names no single switch. Holds their number.
    #[error(
        "the fault names no single switch, and the number of switches is {0}; give a number from switch=0, or a name or a GUID that only one has"
    )]
    NoSuchSwitch(usize),
    /// The fault names a port of a switch that has no cable.
    #[error("port {1} of switch {0} has no cable; give one that has, or no port for all")]
    NoCable(SwitchId, u8),
    /// A switch has all the faults that it can take.
    #[error("switch {0} has {MAX_LIVE} faults that are not over; clear some")]
    TooManyInSwitch(SwitchId),
    /// An HFI has all the faults that it can take.
    #[error("{0} has {MAX_LIVE} faults that are not over; clear some")]
    TooManyAtOnce(HfiId),
    /// The simulation has been given all the faults that it can keep count of.
    #[error("a twin takes {MAX_EVER} faults in its life; start another")]
    TooMany,
    /// No fault has this number.
    #[error("there is no fault {0}; give the number that it got when it was set")]
    NoSuchFault(FaultId),
}

/// What has become of a fault, on all its HFIs together.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FaultReport {
    /// The fault's number.
    pub id: FaultId,
    /// The fault as it was set.
    pub fault: Fault,
    /// Whether the fault is pending, in force or over.
    pub progress: Progress,
    /// How often the fault has fired.
    pub fired: u64,
}

impl fmt::Display for FaultReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fault {} ({}) is {}; times fired: {}", self.id, self.fault, self.progress, self.fired)
    }
}

impl<H: Host> Simulation<H> {
    /// Refuses a fault that names an HFI, a switch or a link that is not there.
    pub fn check_fault(&self, fault: &Fault) -> Result<(), FaultError> {
        self.switch_of(fault).map(drop)
    }

    /// Refuses a fault that [`Self::inject`] would refuse now. Not part of the stable interface.
    #[doc(hidden)]
    pub fn check_room_for(&self, fault: &Fault) -> Result<(), FaultError> {
        self.targets_of(fault, self.switch_of(fault)?).map(drop)
    }

    /// The switch that `fault` strikes, or `None` if it is for HFIs.
    fn switch_of(&self, fault: &Fault) -> Result<Option<SwitchId>, FaultError> {
        fault.check(self.chips.len())?;
        fault.switch(self.topology(), self.chips.len())
    }

    /// The HFIs or the switch that get `fault` here, if they have room for it.
    fn targets_of(
        &self,
        fault: &Fault,
        switch: Option<SwitchId>,
    ) -> Result<(Vec<HfiId>, Option<SwitchId>), FaultError> {
        if self.faults.len() == MAX_EVER {
            return Err(FaultError::TooMany);
        }
        let is_for = |hfi: &HfiId| switch.is_none() && fault.0.hfi.is_none_or(|only| only == *hfi);
        let hfis: Vec<_> = self.held_hfis().filter(is_for).collect();
        let is_held = |&switch: &SwitchId| {
            self.border.as_ref().is_none_or(|border| border.partition.of_switch(switch) == border.part)
        };
        let switch = switch.filter(is_held);
        if let (Some(switch), Some(network)) = (switch, &self.network)
            && network.faults(switch).live() == MAX_LIVE
        {
            return Err(FaultError::TooManyInSwitch(switch));
        }
        if let Some(&full) = hfis.iter().find(|&&hfi| self.inspect(hfi).faults.live() == MAX_LIVE) {
            return Err(FaultError::TooManyAtOnce(full));
        }
        Ok((hfis, switch))
    }

    /// Runs until `at`, or not at all if that is past, and then sets a fault. Its random choices follow from the seed.
    pub fn inject(&mut self, at: Time, fault: &Fault) -> Result<FaultId, FaultError> {
        let switch = self.switch_of(fault)?;
        self.run_until(at.max(self.now()));
        let (hfis, switch) = self.targets_of(fault, switch)?;
        self.faults.push(fault.clone());
        let id = FaultId(self.faults.len() as u32);
        for hfi in hfis {
            self.chips[hfi.index()].inject(&mut self.world, &mut self.host, id, fault.0.clone());
            self.carry_from(hfi);
        }
        if let Some(switch) = switch {
            self.with_network(|network, world| network.inject(world, switch, id, fault.0.clone()));
        }
        self.host.record(Entry::Injected(self.world.scheduler.now(), fault));
        Ok(id)
    }

    /// Runs until `at`, and then ends the fault `id`, or all faults. The packets that they hold back arrive at once.
    pub fn lift(&mut self, at: Time, id: Option<FaultId>) -> Result<(), FaultError> {
        if let Some(id) = id.filter(|id| !(1..=self.faults.len()).contains(&(id.0 as usize))) {
            return Err(FaultError::NoSuchFault(id));
        }
        self.run_until(at.max(self.now()));
        for hfi in self.held_hfis().collect::<Vec<_>>() {
            self.chips[hfi.index()].lift(&mut self.world, &mut self.host, id);
            self.carry_from(hfi);
        }
        self.with_network(|network, world| network.lift(world, id));
        self.host.record(Entry::Lifted(self.world.scheduler.now(), id));
        Ok(())
    }

    /// Every fault that has been set, in that order.
    pub fn faults(&self) -> Vec<FaultReport> {
        let blank = |(id, fault)| FaultReport { id: FaultId(id), fault, progress: Progress::Over, fired: 0 };
        let mut reports: Vec<_> = (1..).zip(self.faults.iter().cloned()).map(blank).collect();
        let of_hfis = self.hfis().flat_map(|hfi| self.inspect(hfi).faults.progress());
        let of_switches = self.network.iter().flat_map(|network| {
            network.topology().switches().flat_map(|switch| network.faults(switch).progress())
        });
        let of_other_parts = self.tallies().flat_map(|tally| {
            (1..).zip(&tally.faults).map(|(id, fault)| (FaultId(id), fault.progress, fault.fired))
        });
        for (id, progress, fired) in of_hfis.chain(of_switches).chain(of_other_parts) {
            // Another part may have been given a fault first.
            let Some(report) = reports.get_mut(id.0 as usize - 1) else { continue };
            report.progress = report.progress.max(progress);
            report.fired += fired;
        }
        reports
    }
}
