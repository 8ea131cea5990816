//! The scripts that every guest has on its job's disk. Each says at its top what it takes.

/// Where the initramfs mounts the job's disk.
pub(crate) const JOB_DISK: &str = "/.hfi1-sim/job";
/// Where `prepare.sh` links the virtio ports by their names.
pub(crate) const PORTS: &str = "/.hfi1-sim/ports";
/// The static busybox that runs the scripts.
pub(crate) const BUSYBOX: &str = "/.hfi1-sim/busybox";

/// A file of the folder `scripts`.
pub(crate) struct GuestScript {
    pub(crate) name: &'static str,
    pub(crate) text: &'static str,
}

macro_rules! script {
    ($name:literal) => {
        GuestScript { name: $name, text: include_str!(concat!("../scripts/", $name)) }
    };
}

impl GuestScript {
    pub(crate) const CONNECT_NODE: Self = script!("connect-node.sh");
    pub(crate) const ENTER_JOB: Self = script!("enter-job.sh");
    pub(crate) const FIND_PROGRAM: Self = script!("find-program.sh");
    pub(crate) const FTRACE: Self = script!("ftrace.sh");
    pub(crate) const ON: Self = script!("on.sh");
    pub(crate) const PORT_STATES: Self = script!("port-states.sh");
    pub(crate) const PREPARE: Self = script!("prepare.sh");
    pub(crate) const PREPARE_SSHD: Self = script!("prepare-sshd.sh");
    pub(crate) const REPLACE_MODULE: Self = script!("replace-module.sh");

    /// The scripts above, and those that only other scripts start.
    pub(crate) const ALL: [Self; 13] = [
        Self::CONNECT_NODE,
        Self::ENTER_JOB,
        Self::FIND_PROGRAM,
        Self::FTRACE,
        Self::ON,
        Self::PORT_STATES,
        Self::PREPARE,
        Self::PREPARE_SSHD,
        Self::REPLACE_MODULE,
        script!("init.sh"),
        script!("relay.sh"),
        script!("run-job.sh"),
        script!("serve-requests.sh"),
    ];

    /// The script's path in the guest.
    pub(crate) fn path(&self) -> String {
        format!("{JOB_DISK}/{}", self.name)
    }
}
