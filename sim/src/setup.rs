//! What a simulation is made of.

use hfi1_csr::fields::Identity;
use hfi1_csr::{HfiId, Instance};
use hfi1_time::Timing;

/// How the HFIs are joined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fabric {
    /// By a switch whose built-in subnet manager activates their ports.
    #[default]
    ManagedSwitch,
    /// By a switch without a manager. The ports wait in Init.
    UnmanagedSwitch,
    /// Two HFIs by one cable. The ports wait in Init for a manager on one of the hosts.
    Cable,
}

/// The parts of a simulation. Start from [`Setup::new`] or the default, which has two HFIs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Setup {
    /// The number of HFIs.
    pub hfis: usize,
    /// What joins them.
    pub fabric: Fabric,
    /// Whether the built-in manager gives out LIDs that only 16B packets have room for.
    pub extended_lids: bool,
    /// What they say that they are.
    pub identity: Identity,
    /// Every delay and rate.
    pub timing: Timing,
}

impl Default for Setup {
    fn default() -> Self {
        Self::new(2)
    }
}

impl Setup {
    /// So many HFIs on a managed switch, with the default timing.
    pub fn new(hfis: usize) -> Self {
        Self {
            hfis,
            fabric: Fabric::default(),
            extended_lids: false,
            identity: Identity::default(),
            timing: Timing::default(),
        }
    }

    /// Whether a simulation can be built from it.
    pub fn check(&self) -> Result<(), SetupError> {
        match (self.fabric, self.hfis) {
            (Fabric::Cable, hfis) if hfis != 2 => Err(SetupError::CableEnds(hfis)),
            (_, hfis) if hfis > HfiId::COUNT => Err(SetupError::TooManyHfis(hfis)),
            (fabric, _) if self.extended_lids && fabric != Fabric::ManagedSwitch => {
                Err(SetupError::NoManager)
            }
            _ => Ok(()),
        }
    }
}

/// Why a [`Setup`] cannot be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// A cable has two ends.
    #[error("a cable joins exactly 2 HFIs, not {0}; use 2, or a switch")]
    CableEnds(usize),
    /// The switch has 48 ports.
    #[error("the switch has {ports} ports, too few for {0} HFIs; use {ports} at most", ports = HfiId::COUNT)]
    TooManyHfis(usize),
    /// Extended LIDs were asked of a fabric without the built-in manager.
    #[error("only the built-in manager gives out extended LIDs; use it, on a switch")]
    NoManager,
}
