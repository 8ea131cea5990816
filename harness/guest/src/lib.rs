//! Fetches QEMU and Debian, boots a guest and runs a job in it, all as an ordinary user.
//!
//! The crate knows nothing of the model. [`Guest::prepare`] fills the cache, [`machine_arguments`] attaches
//! vfio-user servers that already listen, and [`Guest::run`] boots that machine.
//!
//! ```no_run
//! use hfi1_guest::{Guest, Job, Run, Setup, Slots, machine_arguments};
//!
//! let guest = Guest::prepare(&Setup::default(), Default::default())?;
//! let job = Job::Command(vec!["ibv_devinfo".into()]);
//! let machine = machine_arguments(&["hfi0.sock", "hfi1.sock"], Slots::RootPorts)?;
//! let run = Run { hfis: 2, ..Run::new(machine, job) };
//! let outcome = guest.run(&run, std::io::stdout(), std::io::stderr()).outcome?;
//! assert_eq!(outcome.exit_code(), 0);
//! # Ok::<(), hfi1_guest::Error>(())
//! ```

mod affinity;
mod boot;
mod cache;
mod channel;
mod cluster;
mod console;
mod control;
mod debian;
mod error;
mod files;
mod ftrace;
mod guest;
mod job_disk;
mod kernel;
mod log_file;
mod node;
mod node_name;
mod outcome;
mod process;
mod progress;
mod qemu;
mod relay;
mod root_files;
mod run;
mod script;
mod scripts;
mod session;
mod shell;
mod terminal;

pub use cache::{Cache, Holding};
pub use debian::PackageName;
pub use error::Error;
pub use ftrace::{EventGlob, Ftrace};
pub use guest::{Guest, Setup};
pub use hfi1_kernel::{
    AllowedWarning, DEBUG_CONFIG, KernelChoice, KernelName, KernelReport, KernelUse, ModuleParameter,
    NEEDED_CONFIG,
};
pub use log_file::LogFile;
pub use outcome::{Ending, LoadedModule, Observations, Outcome};
pub use qemu::{Accelerator, Slots, machine_arguments};
pub use run::{Executable, GuestFile, HOST_LINE, Hook, HostLine, Job, PortGoal, Run};
pub use script::Script;
