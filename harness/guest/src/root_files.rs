//! The files and links that are generated for one guest, and that `prepare-job.sh` copies over its root.

use std::path::PathBuf;

use crate::kernel::Replacement;
use crate::node::Node;
use crate::run::{GuestFile, HOST_LINE};
use crate::scripts::{GuestScript, JOB_DISK, PORTS};
use crate::terminal::Terminal;

/// Holds the arguments of `stty` that set the size of the user's terminal.
pub(crate) const WINDOW_FILE: &str = "/.hfi1-sim/window";

/// The links that udev would make.
const DESCRIPTOR_LINKS: [(&str, &str); 4] =
    [("/dev/fd", "/proc/self/fd"), ("/dev/stdin", "fd/0"), ("/dev/stdout", "fd/1"), ("/dev/stderr", "fd/2")];

/// Every ssh to another guest shares the connection that `connect-node.sh` has made.
const SSH_OPTIONS: &str = "\
ControlPath /run/on/%n
ProxyCommand false
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel ERROR
KexAlgorithms curve25519-sha256
";

/// On rare occasions a message on a serial line is not passed on until a later one follows, which these supply. They
/// must never end the connection, and under the virtual clock they would keep idle guests busy.
const SSH_KEEP_ALIVE: &str = "ServerAliveInterval 5\nServerAliveCountMax 100000000\n";

/// Open MPI's TCP transport would otherwise also use the management network, and so bypass the HFIs.
const MPI_PARAMETERS: &str = "btl_tcp_if_include = ib0\n";

/// A symbolic link in the guest.
pub(crate) struct GuestLink {
    pub(crate) path: PathBuf,
    pub(crate) target: PathBuf,
}

impl GuestLink {
    pub(crate) fn new(path: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), target: target.into() }
    }
}

pub(crate) fn files(node: &Node, modules: &[Replacement], terminal: Option<&Terminal>) -> Vec<GuestFile> {
    let mut files = vec![GuestFile::new("/etc/hosts", hosts(node))];
    if node.name.is_first() && node.run.nodes() > 1 {
        let peers: Vec<_> = node.peers().map(|peer| peer.to_string()).collect();
        let keep_alive = if node.run.time.is_virtual() { "" } else { SSH_KEEP_ALIVE };
        let config = format!("Host {}\n{SSH_OPTIONS}{keep_alive}", peers.join(" "));
        files.push(GuestFile::new("/etc/ssh/ssh_config", config));
    }
    if node.run.nodes() > 1 {
        files.push(GuestFile::new("/root/.openmpi/mca-params.conf", MPI_PARAMETERS));
    }
    if !node.run.module_parameters.is_empty() {
        let parameters: Vec<_> = node.run.module_parameters.iter().map(ToString::to_string).collect();
        let options = format!("options hfi1 {}\n", parameters.join(" "));
        files.push(GuestFile::new("/etc/modprobe.d/hfi1-sim.conf", options));
    }
    if node.run.ftrace.is_some() {
        let install = format!("install hfi1 {} reload $CMDLINE_OPTS\n", GuestScript::FTRACE.path());
        files.push(GuestFile::new("/etc/modprobe.d/ftrace.conf", install));
    }
    if modules.iter().any(|module| module.is_new) {
        let rules: String = modules.iter().filter(|module| module.is_new).map(install_rule).collect();
        files.push(GuestFile::new("/etc/modprobe.d/new-modules.conf", rules));
    }
    if let Some(terminal) = terminal {
        files.push(GuestFile::new(WINDOW_FILE, terminal.window().to_string()));
    }
    files.extend_from_slice(&node.run.files);
    files
}

pub(crate) fn links(node: &Node) -> Vec<GuestLink> {
    let mut links = Vec::from(DESCRIPTOR_LINKS.map(|(path, target)| GuestLink::new(path, target)));
    links.push(GuestLink::new("/usr/local/bin/on", GuestScript::ON.path()));
    if node.run.host_line.is_some() {
        links.push(GuestLink::new(HOST_LINE, format!("{PORTS}/host")));
    }
    links.extend(node.run.exec.iter().map(|service| GuestLink::new("/.hfi1-sim/exec-agent", &service.agent)));
    links
}

/// Tells modprobe how to load a module that the kernel's index lacks. A new index would take many seconds.
fn install_rule(module: &Replacement) -> String {
    let Replacement { name, unlisted_dependencies, .. } = module;
    let dependencies: String =
        unlisted_dependencies.iter().map(|name| format!("/usr/sbin/modprobe {name} && ")).collect();
    let insert = format!("/usr/sbin/insmod {JOB_DISK}/modules/{name} $CMDLINE_OPTS");
    format!("install {name} test -e /sys/module/{name}/initstate || {{ {dependencies}{insert}; }}\n")
}

/// The text of `/etc/hosts`. A lone guest has no IPoIB address, so its name leads to the loopback device.
fn hosts(node: &Node) -> String {
    let guests: String = match node.run.nodes() {
        1 => format!("127.0.1.1 {}\n", node.name),
        _ => {
            let on_fabric = node.run.node_names().map(|name| format!("{} {name}\n", name.address()));
            let managed =
                node.run.node_names().map(|name| format!("{} {name}-mgmt\n", name.management_address()));
            on_fabric.chain(managed).collect()
        }
    };
    format!("127.0.0.1 localhost\n::1 localhost\n{guests}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node_name::NodeName;
    use crate::run::{Job, Run};

    fn file_of(index: usize, nodes: usize, path: &str) -> Option<String> {
        let run = Run { other_machines: vec![Vec::new(); nodes - 1], ..Run::new(Vec::new(), Job::Shell) };
        let node = Node { name: NodeName(index), ..Node::first(run, Default::default()) };
        let file = files(&node, &[], None).into_iter().find(|file| file.path.as_os_str() == path)?;
        String::from_utf8(file.contents).ok()
    }

    #[test]
    fn every_guest_knows_the_address_of_each() {
        let hosts = |index, nodes| file_of(index, nodes, "/etc/hosts").unwrap();
        assert!(hosts(0, 1).ends_with("localhost\n127.0.1.1 n0\n"));
        assert!(
            hosts(2, 3)
                .contains("localhost\n10.100.0.1 n0\n10.100.0.2 n1\n10.100.0.3 n2\n10.200.0.1 n0-mgmt\n")
        );
    }

    #[test]
    fn only_the_first_of_several_guests_has_ssh_set_up() {
        let config = |index, nodes| file_of(index, nodes, "/etc/ssh/ssh_config");
        assert!(config(0, 3).unwrap().starts_with("Host n1 n2\n"));
        assert_eq!([config(1, 3), config(0, 1)], [None, None]);
    }
}
