//! Starting QEMU: the caller's machine, plus an accelerator, a kernel, disks and consoles.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::command_line::{CommandLine, path_of, with_path};
use super::machine::USUAL_CPUS;
use super::monitor::{CONSOLE, Monitor};
use super::program::Qemu;
use super::seccomp;
use crate::control::ControlPort;
use crate::coverage::BlockLog;
use crate::error::{Error, IoContext, Result};
use crate::kernel::Kernel;
use crate::node::Node;
use crate::node_name::NodeName;
use crate::process::Child;

/// QEMU sends the guest two messages for each serial port at once, and drops those beyond its control queue's 32.
const PORTS_OF_A_CONTROLLER: usize = 15;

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

/// All that QEMU is started with, beyond its [`Node`].
pub(crate) struct Launch<'a> {
    pub(crate) qemu: &'a Qemu,
    pub(crate) kernel: &'a Kernel,
    pub(crate) root_image: &'a Path,
    pub(crate) scripts_image: &'a File,
    pub(crate) console: PipeWriter,
    pub(crate) purpose: Purpose<'a>,
    /// Under the virtual clock, the time that the guest already has behind it.
    pub(crate) uptime: Duration,
}

/// What QEMU is started for.
pub(crate) enum Purpose<'a> {
    /// To boot a guest that [`Running::save`] then writes to this file.
    Save(&'a File),
    Job(JobLaunch<'a>),
}

/// What differs from job to job. A saved guest has none of these devices, and finds them once it is restored.
pub(crate) struct JobLaunch<'a> {
    /// The state that [`Running::restore`] is to load, in place of a boot.
    pub(crate) saved_state: Option<&'a File>,
    pub(crate) image: File,
    pub(crate) shares: &'a [PathBuf],
    pub(crate) links: &'a [PeerLink],
    pub(crate) block_log: Option<BlockLog>,
    /// Where gdb connects. The guest then waits for it, and the node's clock runs only while the guest does.
    pub(crate) gdb: Option<&'a UnixListener>,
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
    pub(crate) control: ControlPort,
    /// The path by which QEMU reaches the file of a saved guest. It is empty if there is none.
    state: PathBuf,
}

impl Running {
    /// Stops the guest of a [`Purpose::Save`], and writes its state.
    pub(crate) fn save(&mut self) -> Result<()> {
        self.monitor.save(&self.state)
    }

    /// Loads [`JobLaunch::saved_state`], and lets the guest run on.
    pub(crate) fn restore(&mut self) -> Result<()> {
        self.monitor.restore(&self.state).map_err(|error| match (error, self.qemu.messages()) {
            (Error::Qemu(_), Ok(said)) if !said.is_empty() => Error::Qemu(said),
            (error, _) => error,
        })
    }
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
    pub(crate) fn start(self, node: &Node) -> Result<(Running, Ports)> {
        let run = &node.run;
        let waits_for_gdb = matches!(self.purpose, Purpose::Job(JobLaunch { gdb: Some(_), .. }));
        let mut line = CommandLine::new(self.qemu);
        line.command.args(["-machine", "sata=off,smbus=off,i8042=off", "-smp", &USUAL_CPUS.to_string()]);
        line.command.args(run.accelerator.arguments(run.iommu));
        line.command.args(node.start_conditions().qemu_arguments());
        if let Some((rings, ring)) = run.rings.as_ref().zip(node.ring()) {
            rings.plugin.add_to(&mut line, ring, run.time.is_virtual().then_some(self.uptime))?;
        }
        line.command.arg("-kernel").arg(self.kernel.image()).arg("-initrd").arg(self.kernel.initramfs());
        line.command.args(["-append", &kernel_command_line(node, waits_for_gdb)]);
        let (keys, keyboard) = io::pipe().trying_to("create a pipe")?;
        add_console(&mut line, self.console, keys);
        if run.iommu {
            // The IOMMU translates only for devices that come after it.
            line.command.args(["-device", "intel-iommu,caching-mode=on,intremap=on"]);
        }
        line.command.args(&run.machine);

        add_disk(&mut line, "root", self.root_image);
        add_disk(&mut line, "modules", &self.kernel.modules());
        let scripts_image = path_of(line.inherit_copy(self.scripts_image.as_fd())?);
        add_disk(&mut line, "scripts", &scripts_image);
        add_serial_controller(&mut line, "ports", 1 + STREAM_PORTS.len());
        let mut add_port = |name| line.add_socket(name).inspect(|_| attach_port(&mut line, "ports", name));
        let control = ControlPort::new(add_port("control")?, &node.attendant());
        let ports = Ports {
            stdin: add_port("stdin")?,
            stdout: add_port("stdout")?,
            stderr: add_port("stderr")?,
            ftrace: add_port("ftrace")?,
            host: add_port("host")?,
            exec: add_port("exec")?,
        };
        let monitor = line.add_socket("monitor")?;
        line.command.args(["-qmp", "chardev:monitor"]);

        // The job's devices come last, so that the others have the addresses that they had when they were saved.
        let state = match self.purpose {
            Purpose::Save(state) => Some(state),
            Purpose::Job(job) => {
                let state = job.saved_state;
                job.add_to(&mut line, node)?;
                state
            }
        };
        let state =
            state.map(|file| line.inherit_copy(file.as_fd())).transpose()?.map(path_of).unwrap_or_default();
        let qemu = line.spawn()?;
        let monitor =
            Monitor::start(monitor, waits_for_gdb.then(|| node.clock.clone()), node.interrupt.clone())?;
        Ok((Running { qemu, monitor, keyboard, control, state }, ports))
    }
}

impl JobLaunch<'_> {
    fn add_to(self, line: &mut CommandLine, node: &Node) -> Result<()> {
        let image = line.inherit_as_path(self.image);
        add_disk(line, "job", &image);
        for (index, folder) in self.shares.iter().enumerate() {
            add_share(line, &share_tag(index), folder);
        }
        if !self.shares.is_empty() {
            seccomp::forbid_privileged_files(&mut line.command)?;
        }
        add_links(line, node.name, self.links)?;

        if let Some(BlockLog { pipe, addresses }) = self.block_log {
            let pipe = line.inherit_as_path(pipe);
            line.command.args(["-d", "in_asm", "-dfilter", addresses, "-D"]).arg(pipe);
        }
        if let Some(listener) = self.gdb {
            let socket =
                format!("socket,id=gdb,fd={},server=on,wait=off", line.inherit_copy(listener.as_fd())?);
            line.command.args(["-chardev", &socket, "-gdb", "chardev:gdb", "-S"]);
        }
        if self.saved_state.is_some() {
            line.command.args(["-incoming", "defer"]);
        }
        Ok(())
    }
}

fn kernel_command_line(node: &Node, waits_for_gdb: bool) -> String {
    let mut arguments = vec![KERNEL_ARGUMENTS];
    arguments.extend(node.run.iommu.then_some("intel_iommu=on"));
    // gdb expects the kernel at the addresses that it was linked for.
    arguments.extend(waits_for_gdb.then_some("nokaslr"));
    arguments.extend(node.run.kernel_arguments.iter().map(String::as_str));
    arguments.join(" ")
}

fn add_disk(line: &mut CommandLine, name: &str, image: &Path) {
    let drive = format!("if=none,id={name},format=raw,readonly=on,file.locking=off,file.filename=");
    line.command.arg("-drive").arg(with_path(&drive, image));
    line.command.args(["-device", &format!("virtio-blk-pci,bus=pcie.0,drive={name},serial={name}")]);
}

fn add_share(line: &mut CommandLine, tag: &str, folder: &Path) {
    let export = format!("local,id={tag},security_model=none,multidevs=remap,path=");
    line.command.arg("-fsdev").arg(with_path(&export, folder));
    line.command.args(["-device", &format!("virtio-9p-pci,bus=pcie.0,fsdev={tag},mount_tag={tag}")]);
}

/// Adds the console as a UART, which works from the kernel's first message to a panic's last. A pipe holds far more of
/// QEMU's one-byte writes than a socket does.
fn add_console(line: &mut CommandLine, output: PipeWriter, input: PipeReader) {
    let [output, input] = [line.inherit_as_path(output), line.inherit_as_path(input)];
    let device = format!("file,id={CONSOLE},path={},input-path={}", output.display(), input.display());
    line.command.args(["-chardev", &device, "-serial", &format!("chardev:{CONSOLE}")]);
}

/// Adds a serial port for each link, and a network card on a hub that joins them all. The cables are sockets between
/// the QEMUs, so nothing of the host is on that network.
fn add_links(line: &mut CommandLine, name: NodeName, links: &[PeerLink]) -> Result<()> {
    if links.is_empty() {
        return Ok(());
    }
    for (index, PeerLink { far_end, serial, ethernet }) in links.iter().enumerate() {
        let controller = format!("links{}", index / PORTS_OF_A_CONTROLLER);
        if index.is_multiple_of(PORTS_OF_A_CONTROLLER) {
            add_serial_controller(line, &controller, PORTS_OF_A_CONTROLLER.min(links.len() - index));
        }
        let serial = line.inherit_copy(serial.as_fd())?;
        line.command.args(["-chardev", &format!("socket,id={far_end},fd={serial}")]);
        attach_port(line, &controller, &far_end.to_string());
        let ethernet = line.inherit_copy(ethernet.as_fd())?;
        line.command.args(["-netdev", &format!("socket,id=cable-{far_end},fd={ethernet}")]);
        line.command.args(["-netdev", &format!("hubport,id=hub-{far_end},hubid=0,netdev=cable-{far_end}")]);
    }
    let card = format!("virtio-net-pci,bus=pcie.0,netdev=management,romfile=,mac={}", name.mac_address());
    line.command.args(["-netdev", "hubport,id=management,hubid=0", "-device", &card]);
    Ok(())
}

fn add_serial_controller(line: &mut CommandLine, name: &str, ports: usize) {
    // Port 0 is reserved for a console.
    line.command
        .args(["-device", &format!("virtio-serial-pci,bus=pcie.0,id={name},max_ports={}", 1 + ports)]);
}

/// Makes the character device `name` a virtio port of that name.
fn attach_port(line: &mut CommandLine, controller: &str, name: &str) {
    line.command.args(["-device", &format!("virtserialport,bus={controller}.0,chardev={name},name={name}")]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_command_line_fits_in_the_kernels_buffer() {
        assert!(KERNEL_ARGUMENTS.len() + " intel_iommu=on nokaslr ".len() + MAX_APPENDED_BYTES < 2048);
        assert!(check_kernel_arguments(&["x".repeat(MAX_APPENDED_BYTES), "y".into()]).is_err());
    }
}
