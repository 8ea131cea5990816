//! Starting QEMU: the caller's machine, plus an accelerator, a kernel, disks and consoles.

use std::ffi::OsString;
use std::fs::File;
use std::io::PipeWriter;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use command_fds::CommandFdExt;

use super::accelerator::Accelerator;
use super::program::Qemu;
use super::seccomp;
use crate::error::{IoContext, Result};
use crate::kernel::Kernel;
use crate::node_name::NodeName;
use crate::process::Child;

const KERNEL_ARGUMENTS: &str = concat!(
    // Every message, with the priority that tells the kernel's own from those of processes.
    "console=ttyS0 ignore_loglevel console_msg_format=syslog printk.time=1 printk.devkmsg=on ",
    // With -no-reboot, a panic ends QEMU.
    "panic=-1 ",
    // A vCPU that the host has descheduled must not make the kernel distrust its timers.
    "tsc=reliable no_timer_check ",
    // A probe reads 65,536 registers without rescheduling, and on a busy host each may take a millisecond.
    "watchdog_thresh=60 rcupdate.rcu_cpu_stall_timeout=120 ",
    "mitigations=off cryptomgr.notests",
);

/// The virtio ports of every guest beside the control port. [`Ports`] has a field for each.
pub(crate) const STREAM_PORTS: [&str; 5] = ["stdin", "stdout", "stderr", "ftrace", "host"];

/// All that QEMU is started with.
pub(crate) struct Launch<'a> {
    pub(crate) qemu: &'a Qemu,
    pub(crate) machine: &'a [String],
    pub(crate) accelerator: Accelerator,
    pub(crate) iommu: bool,
    pub(crate) kernel: &'a Kernel,
    pub(crate) root_image: &'a Path,
    pub(crate) job_image: File,
    pub(crate) shares: &'a [PathBuf],
    pub(crate) console: PipeWriter,
    /// Serial lines to other guests, each with the name of its far end.
    pub(crate) lines: Vec<(NodeName, UnixStream)>,
}

/// The host's ends of the guest's virtio ports.
pub(crate) struct Ports {
    pub(crate) control: UnixStream,
    pub(crate) stdin: UnixStream,
    pub(crate) stdout: UnixStream,
    pub(crate) stderr: UnixStream,
    pub(crate) ftrace: UnixStream,
    pub(crate) host: UnixStream,
}

/// The name by which the guest mounts a shared folder.
pub(crate) fn share_tag(index: usize) -> String {
    format!("share{index}")
}

impl Launch<'_> {
    pub(crate) fn start(self) -> Result<(Child, Ports)> {
        let mut line = CommandLine { command: self.qemu.command(), inherited: Vec::new() };
        // Without the default devices there is no network card.
        line.command.args(["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"]);
        line.command.args(["-machine", "sata=off,smbus=off,i8042=off", "-smp", "2"]);
        line.command.args(self.accelerator.arguments(self.iommu));
        let mut kernel_arguments = KERNEL_ARGUMENTS.to_owned();
        if self.iommu {
            // The IOMMU translates only for devices that come after it.
            line.command.args(["-device", "intel-iommu,caching-mode=on,intremap=on"]);
            kernel_arguments.push_str(" intel_iommu=on");
        }
        line.command.args(self.machine);
        line.command.arg("-kernel").arg(self.kernel.image()).arg("-initrd").arg(self.kernel.initramfs());
        line.command.args(["-append", &kernel_arguments]);

        line.add_disk("root", self.root_image);
        line.add_disk("modules", &self.kernel.modules());
        let job_image = line.inherit_as_path(self.job_image);
        line.add_disk("job", &job_image);
        for (index, folder) in self.shares.iter().enumerate() {
            line.add_share(&share_tag(index), folder);
        }

        if !self.shares.is_empty() {
            seccomp::forbid_privileged_files(&mut line.command)?;
        }

        line.add_console(self.console);
        // Port 0 is reserved for a console, and one more is the control port.
        let max_ports = 2 + STREAM_PORTS.len() + self.lines.len();
        line.command.args(["-device", &format!("virtio-serial-pci,id=ports,max_ports={max_ports}")]);
        for (far_end, socket) in self.lines {
            line.attach_port(&far_end.to_string(), socket);
        }
        let ports = Ports {
            control: line.add_port("control")?,
            stdin: line.add_port("stdin")?,
            stdout: line.add_port("stdout")?,
            stderr: line.add_port("stderr")?,
            ftrace: line.add_port("ftrace")?,
            host: line.add_port("host")?,
        };
        line.command.preserved_fds(line.inherited).stdout(Stdio::null());
        Ok((Child::spawn(line.command)?, ports))
    }
}

struct CommandLine {
    command: Command,
    inherited: Vec<OwnedFd>,
}

impl CommandLine {
    fn inherit(&mut self, descriptor: impl Into<OwnedFd>) -> i32 {
        let descriptor = descriptor.into();
        let number = descriptor.as_raw_fd();
        self.inherited.push(descriptor);
        number
    }

    /// A path by which QEMU can open `file`, even if it has been deleted.
    fn inherit_as_path(&mut self, file: impl Into<OwnedFd>) -> PathBuf {
        format!("/proc/self/fd/{}", self.inherit(file)).into()
    }

    fn add_disk(&mut self, name: &str, image: &Path) {
        let drive = format!("if=none,id={name},format=raw,readonly=on,file.locking=off,file.filename=");
        self.command.arg("-drive").arg(with_path(&drive, image));
        self.command.args(["-device", &format!("virtio-blk-pci,drive={name},serial={name}")]);
    }

    fn add_share(&mut self, tag: &str, folder: &Path) {
        let export = format!("local,id={tag},security_model=none,multidevs=remap,path=");
        self.command.arg("-fsdev").arg(with_path(&export, folder));
        self.command.args(["-device", &format!("virtio-9p-pci,fsdev={tag},mount_tag={tag}")]);
    }

    /// Adds the console as a UART, which works from the kernel's first message to a panic's last. A pipe holds far more
    /// of QEMU's one-byte writes than a socket does.
    fn add_console(&mut self, pipe: PipeWriter) {
        let pipe = self.inherit_as_path(pipe);
        self.command.arg("-chardev").arg(with_path("file,id=console,path=", &pipe));
        self.command.args(["-serial", "chardev:console"]);
    }

    fn add_port(&mut self, name: &str) -> Result<UnixStream> {
        let (ours, qemus) = UnixStream::pair().trying_to("create a socket pair")?;
        self.attach_port(name, qemus);
        Ok(ours)
    }

    fn attach_port(&mut self, name: &str, socket: UnixStream) {
        let descriptor = self.inherit(socket);
        self.command.args(["-chardev", &format!("socket,id={name},fd={descriptor}")]);
        self.command.args(["-device", &format!("virtserialport,bus=ports.0,chardev={name},name={name}")]);
    }
}

/// Appends `path` to a list of options. In QEMU's lists, a comma that is part of a value is doubled.
fn with_path(options: &str, path: &Path) -> OsString {
    let pieces: Vec<_> = path.as_os_str().as_encoded_bytes().split(|&byte| byte == b',').collect();
    OsString::from_vec([options.as_bytes(), &pieces.join(b",,".as_slice())].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_in_a_path_do_not_start_an_option() {
        assert_eq!(with_path("id=a,path=", Path::new("/é b,c=d,")), "id=a,path=/é b,,c=d,,");
    }
}
