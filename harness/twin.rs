//! A simulation behind vfio-user sockets, as every command that has a guest needs it.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;

use clap::ValueEnum;
use hfi1_guest::Slots;
use hfi1_model::{Event, EventSet, Fabric, HfiId, Identity, Node, PortStatus, Setup, Simulation, Sink, Time};
use hfi1_report::Results;
use hfi1_vfio_user::{Clients, Notice, Server, Stopper};

use crate::failure::{Failure, tell};
use crate::result_args::ResultArgs;
use crate::timing_args::{ScaleArgs, TimingArgs};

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

/// How much the twin says of its clients and their ports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Commentary {
    /// Every change.
    Full,
    /// Only that a port will not become Active unless the job sees to it.
    Obstacles,
}

pub(crate) struct Twin {
    pub(crate) simulation: Simulation<Clients>,
    pub(crate) results: Results,
    traced: EventSet,
    server: Server,
    /// Each port as it was last seen while it had a client.
    ports: BTreeMap<HfiId, PortStatus>,
}

impl Twin {
    /// Listens on a socket for each HFI of `setup`. The sockets come first, lest a second server that cannot
    /// have them replace the first one's results.
    pub(crate) fn new(setup: Setup, sockets: &[PathBuf], args: &ResultArgs) -> Result<Self, Failure> {
        let mut simulation = Simulation::new(setup, Clients::default()).map_err(Failure::input)?;
        let server = Server::bind(sockets).map_err(Failure::twin)?;
        let results = Results::create(args.out.as_deref()).map_err(Failure::input)?;
        results.save(&simulation).map_err(Failure::input)?;
        let traced = args.traced();
        simulation.trace(traced, results.sink());
        Ok(Self { simulation, results, traced, server, ports: BTreeMap::new() })
    }

    /// Shows `watcher` the `watched` events and those that are traced.
    pub(crate) fn watch(&mut self, watched: EventSet, mut watcher: impl Sink + 'static) {
        let (traced, mut trace) = (self.traced, self.results.sink());
        self.simulation.trace(traced.union(watched), move |time: Time, node: Node, event: &Event| {
            watcher.record(time, node, event);
            if traced.contains(event.kind()) {
                trace.record(time, node, event);
            }
        });
    }

    pub(crate) fn stopper(&self) -> Stopper {
        self.server.stopper()
    }

    /// Serves until it is stopped, and saves the results however that ends.
    pub(crate) fn serve(&mut self, commentary: Commentary) -> Result<(), Failure> {
        let Self { simulation, results, server, ports, .. } = self;
        let (full, mut connected, mut obstacle_told) =
            (commentary == Commentary::Full, BTreeSet::new(), false);
        let on_notice = |notice: Notice, simulation: &Simulation<Clients>| match notice {
            Notice::Connected(hfi) => {
                connected.insert(hfi);
                full.then(|| tell(format_args!("{hfi}: a client has connected")));
            }
            Notice::Disconnected(hfi) => {
                connected.remove(&hfi);
                full.then(|| tell(format_args!("{hfi}: the client has gone; waiting for the next")));
            }
            Notice::Trouble(hfi, trouble) => tell(format_args!("{hfi}: {trouble}")),
            Notice::Quiet => {
                // A failure that lasts is reported by the last save.
                let _ = results.save(simulation);
                for (&hfi, status) in connected.iter().map(|hfi| (hfi, simulation.port_status(*hfi))) {
                    let obstacle =
                        matches!(status, PortStatus::NoManager | PortStatus::Looped) && !obstacle_told;
                    if ports.insert(hfi, status) != Some(status) && (full || obstacle) {
                        obstacle_told |= obstacle;
                        tell(format_args!("{hfi}: the port is {status}"));
                    }
                }
            }
        };
        let served = panic::catch_unwind(AssertUnwindSafe(|| server.serve(simulation, on_notice)));
        let saved = self.results.save(&self.simulation);
        self.point_out_trouble();
        served
            .map_err(|_| Failure::twin("the twin crashed; please report the message above"))?
            .map_err(Failure::twin)?;
        saved.map_err(Failure::twin)
    }

    /// Says of each port that was not Active in the end why it was not.
    pub(crate) fn explain_ports(&self) {
        for (hfi, status) in self.ports.iter().filter(|(_, status)| **status != PortStatus::Active) {
            tell(format_args!("{hfi}: the port was {status}"));
        }
    }

    fn point_out_trouble(&self) {
        for hfi in self.simulation.hfis() {
            let counters = self.simulation.counters(hfi);
            for (count, what, event) in [
                (counters.dma_faults, "failed DMAs", "dma_fault"),
                (counters.driver_mistakes, "wrong uses of the chip", "driver_mistake"),
                (counters.not_modelled, "uses of something that is not modelled", "not_modelled"),
            ] {
                if count != 0 {
                    tell(format_args!("{hfi}: {what}: {count}; --trace {event} shows each"));
                }
            }
        }
    }
}
