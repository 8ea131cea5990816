//! The configuration of a simulation.

use hfi1_csr::fields::Identity;
use hfi1_csr::{HfiId, Instance};
use hfi1_fabric::Topology;
use hfi1_time::Timing;
use hfi1_wire::SWITCH_PORTS;

/// How the HFIs are joined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fabric {
    /// Switches, whose built-in subnet manager activates the HFIs' ports.
    #[default]
    ManagedSwitch,
    /// Switches without a subnet manager. The ports stay in Init.
    UnmanagedSwitch,
    /// One cable between two HFIs. The ports stay in Init until a manager on one of the hosts activates them.
    Cable,
}

/// The configuration of a simulation. Start from [`Setup::new`] or the default, which has two HFIs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Setup {
    /// The number of HFIs.
    pub hfis: usize,
    /// The fabric that connects the HFIs.
    pub fabric: Fabric,
    /// How the switches are cabled. Without one, up to 48 HFIs share one switch, and more get a fat tree.
    pub topology: Option<Topology>,
    /// Whether the built-in manager gives out LIDs that only 16B packets have room for.
    pub extended_lids: bool,
    /// The identity that the HFIs report to software.
    pub identity: Identity,
    /// The timing profile: every delay and rate.
    pub timing: Timing,
}

impl Default for Setup {
    fn default() -> Self {
        Self::new(2)
    }
}

impl Setup {
    /// A setup of `hfis` HFIs on a managed switch, with the default timing.
    pub fn new(hfis: usize) -> Self {
        Self {
            hfis,
            fabric: Fabric::default(),
            topology: None,
            extended_lids: false,
            identity: Identity::default(),
            timing: Timing::default(),
        }
    }

    /// Checks that a simulation can be built from this setup.
    pub fn check(&self) -> Result<(), SetupError> {
        if self.fabric == Fabric::Cable && self.hfis != 2 {
            return Err(SetupError::CableEnds(self.hfis));
        }
        if self.fabric == Fabric::Cable && self.topology.is_some() {
            return Err(SetupError::NoSwitches);
        }
        match self.topology.as_ref().map(Topology::hfi_ports) {
            Some(ports) if self.hfis > ports => return Err(SetupError::TooFewPorts(self.hfis, ports)),
            Some(_) if self.hfis <= HfiId::COUNT => {}
            None if self.hfis <= Topology::MAX_FAT_TREE => {}
            Some(_) | None => return Err(SetupError::TooManyHfis(self.hfis)),
        }
        if self.extended_lids && self.fabric != Fabric::ManagedSwitch {
            return Err(SetupError::NoManager);
        }
        Ok(())
    }

    /// The topology that a simulation gets, or `None` for a cable.
    pub fn switches(&self) -> Option<Topology> {
        let fitting = || match Topology::fat_tree(self.hfis) {
            Ok(tree) if self.hfis > SWITCH_PORTS.into() => tree,
            Ok(_) | Err(_) => Topology::default(),
        };
        (self.fabric != Fabric::Cable).then(|| self.topology.clone().unwrap_or_else(fitting))
    }
}

/// Why a [`Setup`] cannot be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// A cable was asked for with this number of HFIs, and it needs two.
    #[error("a cable joins exactly 2 HFIs, not {0}; use 2, or a switch")]
    CableEnds(usize),
    /// This number of HFIs exceeds the limit.
    #[error("{0} HFIs are too many; use {tree} at most, or {most} on a topology from a file", tree = Topology::MAX_FAT_TREE, most = HfiId::COUNT)]
    TooManyHfis(usize),
    /// This number of HFIs exceeds that of the topology's ports for them.
    #[error("{0} HFIs do not fit a topology with ports for {1}; use fewer, or a larger one")]
    TooFewPorts(usize, usize),
    /// A cable was asked for together with a topology.
    #[error("a cable has no switches; leave out either the cable or the topology")]
    NoSwitches,
    /// Extended LIDs were asked of a fabric without the built-in manager.
    #[error("only the built-in manager gives out extended LIDs; use it, on a switch")]
    NoManager,
}
