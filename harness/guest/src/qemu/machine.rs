//! The part of QEMU's command line that any guest of the twin needs.

use std::os::unix::net::SocketAddr;
use std::path::Path;

use super::memory::MemorySize;
use super::user_arguments::{UserArguments, property};
use crate::error::{Error, Result};
use crate::files;

/// The CPUs of a guest, unless its hardware says otherwise.
pub(super) const USUAL_CPUS: u8 = 2;
/// The PCI bus numbers that each NUMA node has for its root ports, below those of the node after it.
const BUSES_PER_NODE: usize = 24;

/// How long QEMU waits for the twin's reply. It drops the connection after one late reply, so a busy host or a debugger
/// must not cause one.
const REPLY_TIMEOUT_MS: u32 = 600_000;

/// The most memory of a guest that is saved. Saving reads all of it, and the kernel's tables for it are in the file.
const MAX_SAVED_MEMORY: MemorySize = MemorySize(16 << 10);

/// Whether the twin can reach a guest's memory.
#[derive(Clone, Copy)]
enum Ram {
    Shared,
    Private,
}

/// Where the HFIs are plugged in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Slots {
    /// Each HFI is behind a root port of its own, as a card is.
    #[default]
    RootPorts,
    /// The HFIs are on the root bus, where QEMU hides their link registers.
    RootBus,
}

/// The machine that HFIs are plugged into.
#[derive(Clone, Debug, Default)]
pub struct Hardware {
    /// The number of CPUs, if it matters.
    pub cpus: Option<u8>,
    /// The size of the memory, unless `-m` among the `extra` arguments gives one.
    pub memory: MemorySize,
    /// The number of NUMA nodes, which share the CPUs, the memory and the HFIs evenly.
    pub numa_nodes: Option<u8>,
    /// Where the HFIs are.
    pub slots: Slots,
    /// Further arguments of QEMU.
    pub extra: UserArguments,
}

impl Hardware {
    /// The most NUMA nodes that the PCI bus numbers suffice for.
    pub const MAX_NUMA_NODES: u8 = 8;

    /// QEMU's arguments for the machine, with one HFI for each vfio-user socket, in that order.
    pub fn arguments(&self, sockets: &[impl AsRef<Path>]) -> Result<Vec<String>> {
        self.arguments_with(Ram::Shared, sockets)
    }

    /// The same machine, for a guest that is only to be saved. It makes no DMA. Reading unused memory would allocate
    /// it, were it shared.
    pub(crate) fn arguments_for_saving(&self, sockets: &[impl AsRef<Path>]) -> Result<Vec<String>> {
        self.arguments_with(Ram::Private, sockets)
    }

    /// Whether a guest that was saved on this machine is as good as a booted one. The user's arguments may add a disk,
    /// or anything else that changes between runs.
    pub(crate) fn can_be_saved(&self) -> bool {
        self.extra.0.is_empty() && self.memory.0 <= MAX_SAVED_MEMORY.0
    }

    fn arguments_with(&self, ram: Ram, sockets: &[impl AsRef<Path>]) -> Result<Vec<String>> {
        let mut extra = self.extra.clone();
        let mut options = vec![("-machine", "q35".to_owned())];
        options.extend(self.cpu_topology()?.map(|topology| ("-smp", topology)));
        options.extend(self.memory_options(ram, &mut extra)?);
        options.extend(self.hfi_options(sockets)?);
        Ok(options
            .into_iter()
            .flat_map(|(option, value)| [option.to_owned(), value])
            .chain(extra.0)
            .collect())
    }

    /// The number of CPUs that a guest of `run` has.
    pub fn cpu_count(&self) -> u8 {
        self.cpus.unwrap_or(USUAL_CPUS.max(self.numa_nodes.unwrap_or_default()))
    }

    fn cpu_topology(&self) -> Result<Option<String>> {
        let cpus = self.cpu_count();
        match self.numa_nodes {
            None => Ok(self.cpus.map(|cpus| cpus.to_string())),
            Some(nodes) if !cpus.is_multiple_of(nodes) => Err(Error::Hardware(format!(
                "{cpus} CPUs cannot be divided evenly among {nodes} NUMA nodes; give --cpus a multiple of {nodes}"
            ))),
            // Linux warns of a socket that spans nodes.
            Some(nodes) => Ok(Some(format!("{cpus},sockets={nodes}"))),
        }
    }

    /// The memory must be shared, so that the twin can reach it. The NUMA nodes of `extra` are given such memory.
    fn memory_options(&self, ram: Ram, extra: &mut UserArguments) -> Result<Vec<(&'static str, String)>> {
        let named_size = |list: &&mut String| {
            let first = list.split(',').next().filter(|first| !first.contains('='));
            first.or_else(|| property(list, "size")).map(MemorySize::of_any_range)
        };
        let memory = extra.values_mut(&["m"]).iter().rev().find_map(named_size).unwrap_or(Ok(self.memory))?;
        let mut options = vec![("-m", memory.to_string())];
        let has_own_backend = extra
            .0
            .iter()
            .any(|list| property(list, "memory-backend").or(property(list, "memdev")).is_some());
        let mut users_nodes = extra.values_mut(&["numa"]);
        users_nodes
            .retain(|list| list.split(',').next() == Some("node") || property(list, "type") == Some("node"));
        if self.numa_nodes.is_some() && !users_nodes.is_empty() {
            return Err(Error::Hardware(
                "--numa and QEMU's -numa both describe the nodes; leave one out".to_owned(),
            ));
        }
        if has_own_backend && self.numa_nodes.is_none() {
            return Ok(options);
        }

        let backend = |id: &str, size: MemorySize| match ram {
            Ram::Shared => ("-object", format!("memory-backend-memfd,id={id},size={size},share=on")),
            Ram::Private => ("-object", format!("memory-backend-ram,id={id},size={size}")),
        };
        let nodes = self.numa_nodes.map_or(users_nodes.len() as u64, u64::from);
        let share = |node: u64| MemorySize(memory.0 / nodes + u64::from(node < memory.0 % nodes));
        if nodes == 0 {
            options.extend([backend("ram", memory), ("-machine", "memory-backend=ram".to_owned())]);
        }
        for (node, list) in (0..).zip(users_nodes) {
            let size = property(list, "mem").map_or(Ok(share(node)), MemorySize::of_any_range)?;
            options.push(backend(&format!("ram{node}"), size));
            let others: Vec<_> = list.split(',').filter(|item| !item.starts_with("mem=")).collect();
            *list = format!("{},memdev=ram{node}", others.join(","));
        }
        for node in 0..self.numa_nodes.map_or(0, u64::from) {
            let cpus = u64::from(self.cpu_count()) / nodes;
            let range = format!("{}-{}", node * cpus, (node + 1) * cpus - 1);
            options.push(backend(&format!("ram{node}"), share(node)));
            options.push(("-numa", format!("node,nodeid={node},cpus={range},memdev=ram{node}")));
        }
        Ok(options)
    }

    fn hfi_options(&self, sockets: &[impl AsRef<Path>]) -> Result<Vec<(&'static str, String)>> {
        let nodes = self.numa_nodes.map(usize::from);
        let mut options = Vec::new();
        match (self.slots, nodes) {
            // Under ACPI's hot-plug a root port never shows its link as active, so a bus reset would seem to fail.
            (Slots::RootPorts, _) => {
                options.push(("-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off".to_owned()))
            }
            (Slots::RootBus, None) => {}
            (Slots::RootBus, Some(_)) => {
                return Err(Error::Hardware(
                    "the root bus belongs to no NUMA node; leave out --root-bus or --numa".to_owned(),
                ));
            }
        }
        // Each node's HFIs are behind a host bridge of its own. The guest finds the last bridge first, and the
        // driver numbers its units in that order.
        for node in (0..nodes.unwrap_or_default()).rev() {
            let bus_number = (node + 2) * BUSES_PER_NODE;
            options.push((
                "-device",
                format!("pxb-pcie,id=hfi-node{node},bus=pcie.0,bus_nr={bus_number},numa_node={node}"),
            ));
        }
        for (index, socket) in sockets.iter().enumerate() {
            let socket = files::absolute(socket)?;
            let path = socket.to_str().filter(|path| SocketAddr::from_pathname(path).is_ok());
            let path = path.ok_or_else(|| Error::SocketPath(socket.clone()))?;
            let mut bus = "pcie.0".to_owned();
            if self.slots == Slots::RootPorts {
                let above = nodes.map_or(bus, |nodes| format!("hfi-node{}", index * nodes / sockets.len()));
                bus = format!("hfi-port{index}");
                let number = index + 1;
                options.push((
                    "-device",
                    format!("pcie-root-port,id={bus},bus={above},chassis={number},slot={number},hotplug=off"),
                ));
            }
            let device = serde_json::json!({
                "driver": "vfio-user-pci",
                "bus": bus,
                "rombar": 0,
                "x-msg-timeout": REPLY_TIMEOUT_MS,
                "socket": { "type": "unix", "path": path },
            });
            options.push(("-device", device.to_string()));
        }
        Ok(options)
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn each_socket_gets_its_own_port_and_keeps_its_path() {
        let sockets = ["/run/a, b/é\".sock", "/run/plain.sock"];
        let arguments = Hardware::default().arguments(&sockets).unwrap();
        let devices: Vec<serde_json::Value> =
            arguments.iter().filter_map(|argument| serde_json::from_str(argument).ok()).collect();
        assert_eq!(devices.iter().map(|device| &device["socket"]["path"]).collect::<Vec<_>>(), sockets);
        assert_ne!(devices[0]["bus"], devices[1]["bus"]);
    }

    fn arguments(numa_nodes: Option<u8>, extra: &str) -> Result<String> {
        let extra = UserArguments(extra.split_whitespace().map(String::from).collect());
        Ok(Hardware { numa_nodes, extra, ..Hardware::default() }.arguments(&["/a", "/b"])?.join(" "))
    }

    #[test]
    fn the_shared_memory_fits_in_with_the_users_size_and_nodes() {
        for (extra, texts) in [
            ("-m 4G", &["id=ram,size=4G,share=on", "memory-backend=ram"][..]),
            ("--m slots=2,size=3072,maxmem=8G", &["id=ram,size=3G"]),
            (
                "-m 4G -numa node,cpus=0 -numa node -numa dist,src=0",
                &["id=ram1,size=2G", "node,cpus=0,memdev=ram0", "dist,src=0"],
            ),
            (
                "-numa node,mem=1536M -numa node,mem=512",
                &["id=ram0,size=1536M", "id=ram1,size=512M", "-numa node,memdev=ram1"],
            ),
        ] {
            let line = arguments(None, extra).unwrap();
            assert!(texts.iter().all(|text| line.contains(text)), "{line}");
            assert_eq!(line.contains("memory-backend=ram"), !extra.contains("-numa"), "{line}");
        }
        assert!(!arguments(None, "-numa node,memdev=mine").unwrap().contains("memfd"));
    }

    #[test]
    fn numa_nodes_share_the_cpus_the_memory_and_the_hfis() {
        let line = arguments(Some(2), "").unwrap();
        for text in ["-smp 2,sockets=2", "id=ram1,size=1G", "nodeid=1,cpus=1-1", "id=hfi-port1,bus=hfi-node1"]
        {
            assert!(line.contains(text), "{line}");
        }
        assert!(matches!(arguments(Some(2), "-numa node"), Err(Error::Hardware(_))));
        let uneven = Hardware { cpus: Some(3), numa_nodes: Some(2), ..Hardware::default() };
        assert!(matches!(uneven.arguments(&["/a"]), Err(Error::Hardware(_))));
    }

    #[test]
    fn a_path_may_have_107_bytes() {
        let fits = |bytes| Hardware::default().arguments(&[format!("{:a<bytes$}", "/")]).is_ok();
        assert!(fits(107) && !fits(108));
    }

    #[test]
    fn a_path_that_json_cannot_hold_is_refused() {
        assert!(matches!(
            Hardware::default().arguments(&[OsStr::from_bytes(b"/\xff")]),
            Err(Error::SocketPath(_))
        ));
    }
}
