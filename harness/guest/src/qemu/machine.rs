//! The part of QEMU's command line that any guest of the twin needs.

use std::os::unix::net::SocketAddr;
use std::path::Path;

use crate::error::{Error, Result};
use crate::files;

const MEMORY: &str = "2G";

/// How long QEMU waits for the twin's reply. It drops the connection after one late reply, so a busy host or a debugger
/// must not cause one.
const REPLY_TIMEOUT_MS: u32 = 600_000;

/// Where the HFIs are plugged in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slots {
    /// Each HFI is behind a root port of its own, as a card is.
    RootPorts,
    /// The HFIs are on the root bus, where QEMU hides their link registers.
    RootBus,
}

/// QEMU's arguments for a machine with one HFI for each vfio-user socket, in that order.
///
/// The memory is shared so that the servers can reach it.
pub fn machine_arguments(sockets: &[impl AsRef<Path>], slots: Slots) -> Result<Vec<String>> {
    let memory = format!("memory-backend-memfd,id=ram,size={MEMORY},share=on");
    let mut arguments =
        Vec::from(["-machine", "q35,memory-backend=ram", "-m", MEMORY, "-object", &memory].map(String::from));
    if slots == Slots::RootPorts {
        // Under ACPI's hot-plug a root port never shows its link as active, so a bus reset would seem to fail.
        arguments.extend(["-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off"].map(String::from));
    }
    for (index, socket) in sockets.iter().enumerate() {
        let socket = files::absolute(socket)?;
        let path = socket.to_str().filter(|path| SocketAddr::from_pathname(path).is_ok());
        let path = path.ok_or_else(|| Error::SocketPath(socket.clone()))?;
        let mut bus = "pcie.0".to_owned();
        if slots == Slots::RootPorts {
            bus = format!("hfi-port{index}");
            let port = format!(
                "pcie-root-port,id={bus},chassis={number},slot={number},hotplug=off",
                number = index + 1
            );
            arguments.extend(["-device".to_owned(), port]);
        }
        let device = serde_json::json!({
            "driver": "vfio-user-pci",
            "bus": bus,
            "rombar": 0,
            "x-msg-timeout": REPLY_TIMEOUT_MS,
            "socket": { "type": "unix", "path": path },
        });
        arguments.extend(["-device".to_owned(), device.to_string()]);
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn each_socket_gets_its_own_port_and_keeps_its_path() {
        let sockets = ["/run/a, b/é\".sock", "/run/plain.sock"];
        let arguments = machine_arguments(&sockets, Slots::RootPorts).unwrap();
        let devices: Vec<serde_json::Value> =
            arguments.iter().filter_map(|argument| serde_json::from_str(argument).ok()).collect();
        assert_eq!(devices.iter().map(|device| &device["socket"]["path"]).collect::<Vec<_>>(), sockets);
        assert_ne!(devices[0]["bus"], devices[1]["bus"]);
    }

    #[test]
    fn a_path_may_have_107_bytes() {
        let fits = |bytes| machine_arguments(&[format!("{:a<bytes$}", "/")], Slots::RootBus).is_ok();
        assert!(fits(107) && !fits(108));
    }

    #[test]
    fn a_path_that_json_cannot_hold_is_refused() {
        assert!(matches!(
            machine_arguments(&[OsStr::from_bytes(b"/\xff")], Slots::RootBus),
            Err(Error::SocketPath(_))
        ));
    }
}
