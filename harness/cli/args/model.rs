//! The options that say what is simulated.

use std::num::NonZeroU32;

use clap::ValueEnum;
use hfi1_guest::Slots;
use hfi1_model::{Fabric, Identity, Setup};

use crate::args::timing::{ScaleArgs, TimingArgs};
use crate::args::topology::TopologyArgs;
use crate::exit::Failure;

/// About how much longer an emulated guest may leave its port stalled than a real host would.
const GUEST_SLOWDOWN: NonZeroU32 = NonZeroU32::new(128).unwrap();

#[derive(Clone, Copy, Default, ValueEnum)]
enum Wiring {
    /// One switch, or those of --topology
    #[default]
    Switch,
    /// Two HFIs back to back
    Cable,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Manager {
    /// One inside the switch activates the ports
    Builtin,
    /// Debian's opa-fm runs in the first guest of `run`
    OpaFm,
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

    #[command(flatten)]
    topology: TopologyArgs,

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
            (Wiring::Switch, Some(Manager::None | Manager::OpaFm)) => Fabric::UnmanagedSwitch,
            (Wiring::Cable, None | Some(Manager::None | Manager::OpaFm)) => Fabric::Cable,
            (Wiring::Cable, Some(Manager::Builtin)) => {
                return Err(Failure::input(
                    "the built-in manager lives in the switch; use --fabric switch, or --sm opa-fm",
                ));
            }
        };
        setup.topology = self.topology.read()?;
        setup.extended_lids = self.extended_lids;
        setup.identity = match self.identity {
            Chip::Silicon => Identity::Silicon,
            Chip::Simulator => Identity::Simulator,
        };
        setup.timing = self.scale.apply(self.timing.timing()?);
        setup.timing.host_slowdown = GUEST_SLOWDOWN;
        setup.check().map_err(Failure::input)?;
        Ok(setup)
    }

    /// The same for a guest that is the user's own.
    pub(crate) fn setup_for_own_guest(&self, hfis: usize) -> Result<Setup, Failure> {
        if self.wants_opa_fm() {
            return Err(Failure::input(
                "only `run` starts opa-fm; give --sm none, and start it in your guest",
            ));
        }
        self.setup(hfis)
    }

    pub(crate) fn wants_opa_fm(&self) -> bool {
        self.sm == Some(Manager::OpaFm)
    }

    pub(crate) fn slots(&self) -> Slots {
        if self.root_bus { Slots::RootBus } else { Slots::RootPorts }
    }
}
