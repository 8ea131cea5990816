//! The scripts that every guest has on a disk of their own. Each says at its top what it takes.

use std::fs::File;

use crate::debian::Tools;
use crate::error::Result;
use crate::files;

/// Where the initramfs mounts the scripts' disk.
const SCRIPTS: &str = "/.hfi1-sim/scripts";
/// Where `prepare-job.sh` mounts the job's disk.
pub(crate) const JOB_DISK: &str = "/.hfi1-sim/job";
/// Where `link-ports.sh` links the virtio ports by their names.
pub(crate) const PORTS: &str = "/.hfi1-sim/ports";
/// The static busybox that runs the scripts.
pub(crate) const BUSYBOX: &str = "/.hfi1-sim/busybox";

/// A file of the folder `scripts`.
pub(crate) struct GuestScript {
    name: &'static str,
    text: &'static str,
}

macro_rules! script {
    ($name:literal) => {
        GuestScript { name: $name, text: include_str!(concat!("../scripts/", $name)) }
    };
}

impl GuestScript {
    pub(crate) const AWAIT_COUNTERS: Self = script!("await-counters.sh");
    pub(crate) const BEFORE_SAVE: Self = script!("before-save.sh");
    pub(crate) const CONNECT_NODE: Self = script!("connect-node.sh");
    pub(crate) const DESCRIBE_HFIS: Self = script!("describe-hfis.sh");
    pub(crate) const ENTER_JOB: Self = script!("enter-job.sh");
    pub(crate) const FIND_PROGRAM: Self = script!("find-program.sh");
    pub(crate) const FTRACE: Self = script!("ftrace.sh");
    pub(crate) const ON: Self = script!("on.sh");
    pub(crate) const PORT_STATES: Self = script!("port-states.sh");
    pub(crate) const PREPARE: Self = script!("prepare.sh");
    pub(crate) const PREPARE_JOB: Self = script!("prepare-job.sh");
    pub(crate) const PREPARE_SSHD: Self = script!("prepare-sshd.sh");
    pub(crate) const REPLACE_MODULE: Self = script!("replace-module.sh");
    pub(crate) const RESUME: Self = script!("resume.sh");
    pub(crate) const START_OPA_FM: Self = script!("start-opa-fm.sh");

    /// The scripts above, and those that only other scripts start.
    const ALL: [Self; 21] = [
        Self::AWAIT_COUNTERS,
        Self::BEFORE_SAVE,
        Self::CONNECT_NODE,
        Self::DESCRIBE_HFIS,
        Self::ENTER_JOB,
        Self::FIND_PROGRAM,
        Self::FTRACE,
        Self::ON,
        Self::PORT_STATES,
        Self::PREPARE,
        Self::PREPARE_JOB,
        Self::PREPARE_SSHD,
        Self::REPLACE_MODULE,
        Self::RESUME,
        Self::START_OPA_FM,
        script!("init.sh"),
        script!("link-ports.sh"),
        script!("refresh.pl"),
        script!("relay.sh"),
        script!("run-job.sh"),
        script!("serve-requests.sh"),
    ];

    /// The script's path in the guest.
    pub(crate) fn path(&self) -> String {
        format!("{SCRIPTS}/{}", self.name)
    }
}

/// Builds the image of the scripts' disk.
pub(crate) fn disk_image(tools: &Tools) -> Result<File> {
    tools.make_passing_image(|tree| {
        GuestScript::ALL.iter().try_for_each(|GuestScript { name, text }| {
            files::write(tree.join(name), text)?;
            files::set_mode(tree.join(name), 0o755)
        })
    })
}
