//! Starting QEMU: the caller's machine, plus an accelerator, a kernel, disks and consoles.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use command_fds::CommandFdExt;

use super::accelerator::Accelerator;
use super::machine::USUAL_CPUS;
use super::monitor::{CONSOLE, Monitor};
use super::program::Qemu;
use super::seccomp;
use crate::clock::Clock;
use crate::coverage::BlockLog;
use crate::error::{Error, IoContext, Result};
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
    // A stuck kernel is asked for its stacks by SysRq, or else by an NMI.
    "sysrq_always_enabled unknown_nmi_panic ",
    "mitigations=off cryptomgr.notests",
);

/// The most that a user may add. The kernel cuts its command line at 2048 bytes, and says nothing.
const MAX_APPENDED_BYTES: usize = 1700;

/// The virtio ports of every guest beside the control port. [`Ports`] has a field for each.
pub(crate) const STREAM_PORTS: [&str; 6] = ["stdin", "stdout", "stderr", "ftrace", "host", "exec"];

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
    /// The user's additions to the kernel's command line.
    pub(crate) kernel_arguments: &'a [String],
    pub(crate) console: PipeWriter,
    pub(crate) name: NodeName,
    pub(crate) links: &'a [PeerLink],
    pub(crate) block_log: Option<BlockLog>,
    /// Where gdb connects. The guest then waits for it, and `clock` runs only while the guest does.
    pub(crate) gdb: Option<&'a UnixListener>,
    pub(crate) clock: &'a Clock,
}

/// One guest's ends of the cables between it and another.
pub(crate) struct PeerLink {
    pub(crate) far_end: NodeName,
    pub(crate) serial: UnixStream,
    /// The cable of the management network.
    pub(crate) ethernet: UnixStream,
}

/// A QEMU that has been started.
pub(crate) struct Running {
    pub(crate) qemu: Child,
    pub(crate) monitor: Monitor,
    /// What is written here arrives at the kernel's console.
    pub(crate) keyboard: PipeWriter,
    pub(crate) control: UnixStream,
}

/// The host's ends of the guest's virtio ports.
pub(crate) struct Ports {
    pub(crate) stdin: UnixStream,
    pub(crate) stdout: UnixStream,
    pub(crate) stderr: UnixStream,
    pub(crate) ftrace: UnixStream,
    pub(crate) host: UnixStream,
    pub(crate) exec: UnixStream,
}

/// Refuses additions that the kernel's command line has no room for.
pub(crate) fn check_kernel_arguments(arguments: &[String]) -> Result<()> {
    if arguments.join(" ").len() > MAX_APPENDED_BYTES {
        Err(Error::LongCommandLine(MAX_APPENDED_BYTES))
    } else {
        Ok(())
    }
}

/// The name by which the guest mounts a shared folder.
pub(crate) fn share_tag(index: usize) -> String {
    format!("share{index}")
}

impl Launch<'_> {
    pub(crate) fn start(self) -> Result<(Running, Ports)> {
        let mut line = CommandLine { command: self.qemu.command(), inherited: Vec::new() };
        // Without the default devices there is no network card.
        line.command.args(["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"]);
        line.command.args(["-machine", "sata=off,smbus=off,i8042=off", "-smp", &USUAL_CPUS.to_string()]);
        line.command.args(self.accelerator.arguments(self.iommu));
        line.command.arg("-kernel").arg(self.kernel.image()).arg("-initrd").arg(self.kernel.initramfs());
        line.command.args(["-append", &self.kernel_command_line()]);
        let (keys, keyboard) = io::pipe().trying_to("create a pipe")?;
        line.add_console(self.console, keys);
        if self.iommu {
            // The IOMMU translates only for devices that come after it.
            line.command.args(["-device", "intel-iommu,caching-mode=on,intremap=on"]);
        }
        line.command.args(self.machine);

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

        // Port 0 is reserved for a console, and one more is the control port.
        let max_ports = 2 + STREAM_PORTS.len() + self.links.len();
        line.command
            .args(["-device", &format!("virtio-serial-pci,bus=pcie.0,id=ports,max_ports={max_ports}")]);
        line.add_links(self.name, self.links)?;
        let control = line.add_port("control")?;
        let ports = Ports {
            stdin: line.add_port("stdin")?,
            stdout: line.add_port("stdout")?,
            stderr: line.add_port("stderr")?,
            ftrace: line.add_port("ftrace")?,
            host: line.add_port("host")?,
            exec: line.add_port("exec")?,
        };

        if let Some(BlockLog { pipe, addresses }) = self.block_log {
            let pipe = line.inherit_as_path(pipe);
            line.command.args(["-d", "in_asm", "-dfilter", addresses, "-D"]).arg(pipe);
        }
        if let Some(listener) = self.gdb {
            let descriptor = line.inherit(listener.try_clone().trying_to("duplicate a socket")?);
            let socket = format!("socket,id=gdb,fd={descriptor},server=on,wait=off");
            line.command.args(["-chardev", &socket, "-gdb", "chardev:gdb", "-S"]);
        }
        let monitor = line.add_socket("monitor")?;
        line.command.args(["-qmp", "chardev:monitor"]);

        line.command.preserved_fds(line.inherited).stdout(Stdio::null());
        let qemu = Child::spawn(line.command)?;
        let monitor = Monitor::start(monitor, self.gdb.map(|_| self.clock.clone()))?;
        Ok((Running { qemu, monitor, keyboard, control }, ports))
    }

    fn kernel_command_line(&self) -> String {
        let mut arguments = vec![KERNEL_ARGUMENTS];
        arguments.extend(self.iommu.then_some("intel_iommu=on"));
        // gdb expects the kernel at the addresses that it was linked for.
        arguments.extend(self.gdb.map(|_| "nokaslr"));
        arguments.extend(self.kernel_arguments.iter().map(String::as_str));
        arguments.join(" ")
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
        self.command.args(["-device", &format!("virtio-blk-pci,bus=pcie.0,drive={name},serial={name}")]);
    }

    fn add_share(&mut self, tag: &str, folder: &Path) {
        let export = format!("local,id={tag},security_model=none,multidevs=remap,path=");
        self.command.arg("-fsdev").arg(with_path(&export, folder));
        self.command.args(["-device", &format!("virtio-9p-pci,bus=pcie.0,fsdev={tag},mount_tag={tag}")]);
    }

    /// Adds the console as a UART, which works from the kernel's first message to a panic's last. A pipe holds far more
    /// of QEMU's one-byte writes than a socket does.
    fn add_console(&mut self, output: PipeWriter, input: PipeReader) {
        let [output, input] = [self.inherit_as_path(output), self.inherit_as_path(input)];
        let device = format!("file,id={CONSOLE},path={},input-path={}", output.display(), input.display());
        self.command.args(["-chardev", &device, "-serial", &format!("chardev:{CONSOLE}")]);
    }

    /// Adds a serial port for each link, and a network card on a hub that joins them all. The cables are sockets
    /// between the QEMUs, so nothing of the host is on that network.
    fn add_links(&mut self, name: NodeName, links: &[PeerLink]) -> Result<()> {
        for PeerLink { far_end, serial, ethernet } in links {
            let serial = self.inherit(serial.try_clone().trying_to("duplicate a socket")?);
            self.command.args(["-chardev", &format!("socket,id={far_end},fd={serial}")]);
            self.attach_port(&far_end.to_string());
            let ethernet = self.inherit(ethernet.try_clone().trying_to("duplicate a socket")?);
            self.command.args(["-netdev", &format!("socket,id=cable-{far_end},fd={ethernet}")]);
            self.command
                .args(["-netdev", &format!("hubport,id=hub-{far_end},hubid=0,netdev=cable-{far_end}")]);
        }
        if !links.is_empty() {
            let card =
                format!("virtio-net-pci,bus=pcie.0,netdev=management,romfile=,mac={}", name.mac_address());
            self.command.args(["-netdev", "hubport,id=management,hubid=0", "-device", &card]);
        }
        Ok(())
    }

    /// Adds a character device with this `name`, and returns the host's end.
    fn add_socket(&mut self, name: &str) -> Result<UnixStream> {
        let (ours, qemus) = UnixStream::pair().trying_to("create a socket pair")?;
        let descriptor = self.inherit(qemus);
        self.command.args(["-chardev", &format!("socket,id={name},fd={descriptor}")]);
        Ok(ours)
    }

    fn add_port(&mut self, name: &str) -> Result<UnixStream> {
        let socket = self.add_socket(name)?;
        self.attach_port(name);
        Ok(socket)
    }

    /// Makes the character device `name` a virtio port of that name.
    fn attach_port(&mut self, name: &str) {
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
    fn the_longest_command_line_fits_in_the_kernels_buffer() {
        assert!(KERNEL_ARGUMENTS.len() + " intel_iommu=on nokaslr ".len() + MAX_APPENDED_BYTES < 2048);
        assert!(check_kernel_arguments(&["x".repeat(MAX_APPENDED_BYTES), "y".into()]).is_err());
    }

    #[test]
    fn commas_in_a_path_do_not_start_an_option() {
        assert_eq!(with_path("id=a,path=", Path::new("/é b,c=d,")), "id=a,path=/é b,,c=d,,");
    }
}
