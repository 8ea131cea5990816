//! The options that say what is simulated.

use clap::ValueEnum;
use hfi1_guest::Slots;
use hfi1_model::{Fabric, Identity, Setup};

use crate::args::timing::{ScaleArgs, TimingArgs};
use crate::exit::Failure;

#[derive(Clone, Copy, Default, ValueEnum)]
enum Wiring {
    /// A switch that forwards by LID
    #[default]
    Switch,
    /// Two HFIs back to back
    Cable,
}

#[derive(Clone, Copy, ValueEnum)]
enum Manager {
    /// One inside the switch activates the ports
    Builtin,
    /// The ports wait in Init for one in a guest
    None,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Chip {
    /// A card. The driver needs the firmware files
    #[default]
    Silicon,
    /// Intel's functional simulator. The driver loads no firmware
    Simulator,
}

/// What is simulated.
#[derive(clap::Args)]
pub(crate) struct ModelArgs {
    /// What joins the HFIs
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    fabric: Wiring,

    /// The subnet manager [default: builtin on a switch, none on a cable]
    #[arg(long, value_enum, ignore_case = true)]
    sm: Option<Manager>,

    /// Make the built-in manager give out 24-bit LIDs, so that verbs travel in 16B packets
    #[arg(long)]
    extended_lids: bool,

    /// What the chip tells the driver that it is
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    identity: Chip,

    /// Plug the HFIs into the root bus, not into root ports
    #[arg(long)]
    root_bus: bool,

    #[command(flatten)]
    timing: TimingArgs,

    #[command(flatten)]
    scale: ScaleArgs,
}

impl ModelArgs {
    pub(crate) fn setup(&self, hfis: usize) -> Result<Setup, Failure> {
        let mut setup = Setup::new(hfis);
        setup.fabric = match (self.fabric, self.sm) {
            (Wiring::Switch, None | Some(Manager::Builtin)) => Fabric::ManagedSwitch,
            (Wiring::Switch, Some(Manager::None)) => Fabric::UnmanagedSwitch,
            (Wiring::Cable, None | Some(Manager::None)) => Fabric::Cable,
            (Wiring::Cable, Some(Manager::Builtin)) => {
                return Err(Failure::input(
                    "the built-in manager lives in the switch; use --fabric switch, or run a manager in the guest",
                ));
            }
        };
        setup.extended_lids = self.extended_lids;
        setup.identity = match self.identity {
            Chip::Silicon => Identity::Silicon,
            Chip::Simulator => Identity::Simulator,
        };
        setup.timing = self.scale.apply(self.timing.timing()?);
        setup.check().map_err(Failure::input)?;
        Ok(setup)
    }

    pub(crate) fn slots(&self) -> Slots {
        if self.root_bus { Slots::RootBus } else { Slots::RootPorts }
    }
}
