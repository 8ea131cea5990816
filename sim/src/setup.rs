//! The configuration of a simulation.

use hfi1_csr::fields::Identity;
use hfi1_csr::{HfiId, Instance};
use hfi1_time::Timing;

/// How the HFIs are joined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fabric {
    /// A switch whose built-in subnet manager activates the HFIs' ports.
    #[default]
    ManagedSwitch,
    /// A switch without a subnet manager. The ports stay in Init.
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
        if self.hfis > HfiId::COUNT {
            return Err(SetupError::TooManyHfis(self.hfis));
        }
        if self.extended_lids && self.fabric != Fabric::ManagedSwitch {
            return Err(SetupError::NoManager);
        }
        Ok(())
    }
}

/// Why a [`Setup`] cannot be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// A cable was asked for with this number of HFIs, and it needs two.
    #[error("a cable joins exactly 2 HFIs, not {0}; use 2, or a switch")]
    CableEnds(usize),
    /// This number of HFIs exceeds the switch's 48 ports.
    #[error("the switch has {ports} ports, too few for {0} HFIs; use {ports} at most", ports = HfiId::COUNT)]
    TooManyHfis(usize),
    /// Extended LIDs were asked of a fabric without the built-in manager.
    #[error("only the built-in manager gives out extended LIDs; use it, on a switch")]
    NoManager,
}
