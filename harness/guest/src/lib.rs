//! Fetches QEMU and Debian, builds modules, boots a guest and runs a job in it, all as an ordinary user.
//!
//! The crate knows nothing of the model. [`Guest::prepare`] fills the cache, [`Hardware::arguments`] attaches
//! vfio-user servers that already listen, and [`Guest::run`] boots that machine.
//!
//! ```no_run
//! use hfi1_guest::{Guest, Hardware, Job, Run, Setup};
//!
//! let guest = Guest::prepare(&Setup::default(), Default::default())?;
//! let job = Job::Command(vec!["ibv_devinfo".into()]);
//! let machine = Hardware::default().arguments(&["hfi0.sock", "hfi1.sock"])?;
//! let run = Run { hfis: 2, ..Run::new(machine, job) };
//! let outcome = guest.run(&run, std::io::stdout(), std::io::stderr()).outcome?;
//! assert_eq!(outcome.exit_code(), 0);
//! # Ok::<(), hfi1_guest::Error>(())
//! ```

mod boot;
mod build;
mod cache;
mod channel;
mod clock;
mod cluster;
mod console;
mod control;
mod coverage;
mod debian;
mod environment;
mod error;
mod exec;
pub mod exit_code;
mod files;
mod ftrace;
mod gdb;
mod guest;
mod inspection;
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
mod saved;
mod script;
mod scripts;
mod sent_error;
mod session;
mod setup;
mod shares;
mod shell;
mod symbols;
mod terminal;
mod timebase;
mod verdict;

pub use cache::{Cache, Holding};
pub use cluster::{Elsewhere, FurtherGuest};
pub use coverage::CoverageResult;
pub use debian::PackageName;
pub use environment::EnvironmentVariable;
pub use error::Error;
pub use exec::{exec, serve_as_agent};
pub use ftrace::{EventGlob, Ftrace};
pub use guest::Guest;
pub use hfi1_kernel::{
    AllowedWarning, DEBUG_CONFIG, KernelChoice, KernelName, KernelReport, KernelUse, ModuleParameter,
    NEEDED_CONFIG, PatchCoverage,
};
pub use log_file::LogFile;
pub use outcome::{Ending, LoadedModule, Observations, Outcome};
pub use qemu::{Accelerator, Hardware, MemorySize, OwnGuest, Plugin, Qtest, Slots, UserArguments};
pub use run::{
    ExecService, Executable, GuestFile, HOST_LINE, Hook, HostLine, Job, PortGoal, Rings, Run, Saving,
    StandIns,
};
pub use script::Script;
pub use setup::Setup;
pub use shares::is_unshared_program;
pub use symbols::Fetching;
pub use timebase::Timebase;
