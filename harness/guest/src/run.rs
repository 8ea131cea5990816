//! What to boot, and what to do in it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use hfi1_kernel::{AllowedWarning, KernelUse, ModuleParameter};
use hfi1_ring::{AttendedLine, Ring};

use crate::environment::EnvironmentVariable;
use crate::error::{Error, Result};
use crate::ftrace::Ftrace;
use crate::log_file::LogFile;
use crate::node_name::NodeName;
use crate::qemu::{Accelerator, Hardware, Plugin, check_kernel_arguments};
use crate::script::Script;
use crate::shares::resolve_shares;
use crate::timebase::Timebase;

/// A serial line in the guest, over which the job can reach the program that booted it.
pub const HOST_LINE: &str = "/dev/hfi1-sim";

/// A function that serves the host's end of a guest's [`HOST_LINE`], on a thread of its own.
#[derive(Clone)]
pub struct HostLine(pub Arc<dyn Fn(AttendedLine) + Send + Sync>);

impl fmt::Debug for HostLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HOST_LINE)
    }
}

/// Something for the caller to do at a point of the run.
#[derive(Clone)]
pub struct Hook(pub Arc<dyn Fn() + Send + Sync>);

impl fmt::Debug for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Hook")
    }
}

/// One boot of a guest, or of several.
#[derive(Clone, Debug)]
pub struct Run {
    /// QEMU's arguments for the machine, its memory and its HFIs, as from [`crate::Hardware::arguments`].
    pub machine: Vec<String>,
    /// QEMU's arguments for each further guest. These guests need [`crate::KernelUse::Nodes`], and are alike in all
    /// else. A guest that another process starts has no arguments.
    pub other_machines: Vec<Vec<String>>,
    /// What to do on the first guest once all are up.
    pub job: Job,
    /// Whether a command or a script reads this process's standard input, as a shell always does.
    pub reads_stdin: bool,
    /// What the job's environment has beyond the usual variables.
    pub environment: Vec<EnvironmentVariable>,
    /// Additions to the kernel's command line.
    pub kernel_arguments: Vec<String>,
    /// How further commands reach the first guest while the job runs.
    pub exec: Option<ExecService>,
    /// How many HFIs the driver must have found before the job starts.
    pub hfis: usize,
    /// The node descriptions of all the guests' HFIs, in order. One without is named after its guest and its unit.
    pub hfi_names: Vec<Option<String>>,
    /// How the guests start from a saved one. Without this they boot.
    pub saving: Option<Saving>,
    /// The rings that carry the register accesses. Without them the sockets do.
    pub rings: Option<Rings>,
    /// What the guests' time follows. The virtual clock needs `rings`.
    pub time: Timebase,
    /// The state that the HFIs' ports must reach before the job starts.
    pub port_goal: PortGoal,
    /// Whether the first guest runs opa-fm, whose package it must have.
    pub starts_opa_fm: bool,
    /// Whether the job starts even if a port does not reach `port_goal`, or the driver has not taken every HFI.
    pub ports_may_fail: bool,
    /// Serves the line that each guest has at [`HOST_LINE`].
    pub host_line: Option<HostLine>,
    /// Parameters for `hfi1`, also when the job loads it again.
    pub module_parameters: Vec<ModuleParameter>,
    /// Programs of the host to install in the guest.
    pub executables: Vec<Executable>,
    /// Files to create in each guest.
    pub files: Vec<GuestFile>,
    /// Folders of the host that the guest reads and writes at the same absolute paths.
    pub shares: Vec<PathBuf>,
    /// Whether the HFIs sit behind a translating IOMMU.
    pub iommu: bool,
    /// Whether the guest ends without shutting its devices down.
    pub abrupt_end: bool,
    /// A limit on the job. Booting and powering off have bounds of their own.
    pub timeout: Option<Duration>,
    /// What runs the guests' instructions.
    pub accelerator: Accelerator,
    /// Kernel reports that contain one of these texts do not count.
    pub allowed_warnings: Vec<AllowedWarning>,
    /// A function that is called once the first guest has accepted the module parameters, the events and the script's
    /// interpreter, which only it can check.
    pub on_accepted: Option<Hook>,
    /// Where the kernel's messages go: a file for each guest by its number, or none.
    pub console_logs: BTreeMap<usize, LogFile>,
    /// The kernel's events to collect.
    pub ftrace: Option<Ftrace>,
}

impl Run {
    /// A run that expects no HFI, has no time limit and keeps no log.
    pub fn new(machine: Vec<String>, job: Job) -> Self {
        Self {
            machine,
            other_machines: Vec::new(),
            job,
            reads_stdin: false,
            environment: Vec::new(),
            kernel_arguments: Vec::new(),
            exec: None,
            hfis: 0,
            hfi_names: Vec::new(),
            saving: None,
            rings: None,
            time: Timebase::Wall,
            port_goal: PortGoal::Active,
            starts_opa_fm: false,
            ports_may_fail: false,
            host_line: None,
            module_parameters: Vec::new(),
            executables: Vec::new(),
            files: Vec::new(),
            shares: Vec::new(),
            iommu: false,
            abrupt_end: false,
            timeout: None,
            accelerator: Accelerator::default(),
            allowed_warnings: AllowedWarning::built_in(),
            on_accepted: None,
            console_logs: BTreeMap::new(),
            ftrace: None,
        }
    }

    /// Refuses what can be seen to be wrong before anything is fetched for these `uses`.
    pub fn check(&self, uses: &[KernelUse]) -> Result<()> {
        if uses.contains(&KernelUse::Coverage) && self.accelerator != Accelerator::Tcg {
            return Err(Error::CoverageNeedsTcg);
        }
        check_kernel_arguments(&self.kernel_arguments)?;
        resolve_shares(&self.shares)?;
        self.accelerator.check()
    }

    pub(crate) fn nodes(&self) -> u32 {
        1 + self.other_machines.len() as u32
    }

    pub(crate) fn node_names(&self) -> impl Iterator<Item = NodeName> {
        (0..=self.other_machines.len()).map(NodeName)
    }
}

/// What it takes to make the saved guest of a run.
#[derive(Clone, Debug)]
pub struct Saving {
    /// The hardware that [`Run::machine`] describes.
    pub hardware: Hardware,
    /// Serves so many HFIs that belong to no run, under this clock.
    pub stand_ins: fn(usize, Timebase) -> io::Result<StandIns>,
}

/// Some HFIs, which are served until this is dropped.
pub struct StandIns {
    /// Their sockets.
    pub sockets: Box<dyn AsRef<[PathBuf]>>,
    /// Their ring, under the virtual clock.
    pub ring: Option<Ring>,
}

/// The rings of a run, which the server of its HFIs has opened.
#[derive(Clone, Debug)]
pub struct Rings {
    /// The plugin that has passed [`crate::Guest::check_plugin`].
    pub plugin: Plugin,
    /// A ring for each guest that this process starts, by its number.
    pub of_each_guest: BTreeMap<usize, Ring>,
}

/// The two ends of [`crate::exec()`].
#[derive(Clone, Debug)]
pub struct ExecService {
    /// Where clients connect.
    pub listener: Arc<UnixListener>,
    /// A program in the guest that calls [`crate::serve_as_agent`] when its argument is `exec-agent`.
    pub agent: PathBuf,
}

/// What runs in the guest, as root.
#[derive(Clone, Debug)]
pub enum Job {
    /// A script, under the interpreter that it names.
    Script(Script),
    /// A program and its arguments, each passed verbatim.
    Command(Vec<OsString>),
    /// A shell that reads this process's standard input; interactive if that is a terminal.
    Shell,
}

/// The state that every port must reach before the job starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortGoal {
    /// The link is up and waits for a subnet manager.
    Init,
    /// A subnet manager has activated the port.
    Active,
}

impl fmt::Display for PortGoal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Init => "Init",
            Self::Active => "Active",
        })
    }
}

/// A program to install in the guest.
#[derive(Clone, Debug)]
pub struct Executable {
    /// The file on the host.
    pub host: PathBuf,
    /// The program's absolute path in the guest. Missing folders are created, and none may be a symbolic link.
    pub guest: PathBuf,
}

/// A file to create in the guest.
#[derive(Clone, Debug)]
pub struct GuestFile {
    /// The file's absolute path in the guest. Missing folders are created, and none may be a symbolic link.
    pub path: PathBuf,
    /// What the file holds.
    pub contents: Vec<u8>,
}

impl GuestFile {
    /// A file at `path` that holds `contents`.
    pub fn new(path: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), contents: contents.into() }
    }
}
