//! The guests' run, as it follows from the user's options and the twin.

use std::collections::BTreeMap;
use std::sync::Arc;

use hfi1_guest::{
    AllowedWarning, Executable, Ftrace, Hook, HostLine, LogFile, PortGoal, Run, Saving, Timebase,
};
use hfi1_model::{Fabric, Fault, Identity};

use crate::control::guest_line;
use crate::error::Error;
use crate::guest_options::GuestOptions;
use crate::scratch::ScratchTwin;
use crate::serve::Twin;
use crate::twin_options::TwinOptions;

/// Where every guest has this program.
pub(super) const THIS_PROGRAM: &str = "/usr/local/bin/hfi1-sim";

/// `machines` has QEMU's arguments for each guest.
pub(super) fn build_run(
    twin: &mut Twin,
    options: &TwinOptions,
    guests: GuestOptions,
    mut machines: Vec<Vec<String>>,
) -> Result<Run, Error> {
    let hfis = options.setup.hfis / guests.nodes;
    let mut create_logs = |stem, extension| create_logs(twin, guests.nodes, stem, extension);
    let ftrace = match &guests.kernel_events[..] {
        [] => None,
        events => Some(Ftrace { events: events.to_vec(), files: create_logs("guest", "trace")? }),
    };
    let console_logs = create_logs("console", "log")?;
    let ask = twin.asker();
    // The line fails only when the guest or the twin has gone.
    let answer = move |line| drop(guest_line::answer_guest(line, &ask));
    let outputs = twin.outputs().clone();
    let this_program = Executable { host: guests.program, guest: THIS_PROGRAM.into() };
    Ok(Run {
        machine: machines.remove(0),
        other_machines: machines,
        hfis,
        hfi_names: twin
            .simulation
            .hfis()
            .map(|hfi| Some(twin.simulation.topology()?.hfi_name(hfi)?.to_owned()))
            .collect(),
        saving: (!guests.is_cold)
            .then_some(Saving { hardware: guests.hardware, stand_ins: ScratchTwin::stand_ins }),
        rings: None,
        time: if guests.has_virtual_clock {
            Timebase::Virtual { seed: options.setup.timing.seed }
        } else {
            Timebase::Wall
        },
        port_goal: if options.setup.fabric == Fabric::ManagedSwitch || guests.runs_opa_fm {
            PortGoal::Active
        } else {
            PortGoal::Init
        },
        starts_opa_fm: guests.runs_opa_fm,
        ports_may_fail: options.faults.iter().any(Fault::may_keep_port_down),
        // On the simulator the driver deadlocks when it takes a link down.
        abrupt_end: options.setup.identity == Identity::Simulator,
        host_line: Some(HostLine(Arc::new(answer))),
        // Twin::finish tries again, and reports a failure.
        on_accepted: Some(Hook(Arc::new(move || drop(outputs.start())))),
        executables: vec![this_program],
        console_logs,
        ftrace,
        exec: None,
        job: guests.job,
        reads_stdin: guests.reads_stdin,
        environment: guests.environment,
        kernel_arguments: guests.kernel_arguments,
        accelerator: guests.accelerator,
        iommu: guests.iommu,
        module_parameters: guests.module_parameters,
        files: guests.files,
        shares: guests.shares,
        allowed_warnings: [AllowedWarning::built_in(), guests.allowed_warnings].concat(),
        timeout: guests.timeout,
    })
}

/// Creates a result for each guest: `STEM.EXTENSION`, `STEM.n1.EXTENSION` and so on. Without `--out` there are none.
fn create_logs(
    twin: &mut Twin,
    nodes: usize,
    stem: &str,
    extension: &str,
) -> Result<BTreeMap<usize, LogFile>, Error> {
    let mut logs = BTreeMap::new();
    for node in 0..nodes {
        let name =
            if node == 0 { format!("{stem}.{extension}") } else { format!("{stem}.n{node}.{extension}") };
        logs.extend(twin.create_log(node, &name).map_err(Error::OutputRefused)?.map(|log| (node, log)));
    }
    Ok(logs)
}
