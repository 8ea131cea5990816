//! The test of what the ring's plugin assumes of a QEMU: two HFIs on a ring must answer as two on their sockets do.

use std::io;

use hfi1_csr::Slot;
use hfi1_csr::reg::{CCE_REVISION, CCE_SCRATCH};
use hfi1_guest::{Error, Guest, Hardware, Plugin, Qtest, Slots};
use hfi1_model::BAR_BYTES;

use crate::scratch::ScratchTwin;

const HFIS_EACH_WAY: usize = 2;
/// The HFI's device and vendor IDs, as the first word of its configuration space.
const HFI_IDS: &str = "0x24f08086";
/// An address above the machine's memory, at which the first BAR is put.
const FIRST_BAR: u64 = 0xc000_0000;
/// The last letter of qtest's commands for each width of access.
const WIDTHS: [(char, u64); 4] = [('q', 8), ('l', 4), ('w', 2), ('b', 1)];

// Configuration space, and the I/O ports that reach it.
const PCI_COMMAND: u32 = 0x04;
const PCI_COMMAND_MEMORY: u64 = 0x2;
const PCI_BASE_ADDRESS_0: u32 = 0x10;
const CONFIG_ADDRESS: u16 = 0xcf8;
const CONFIG_DATA: u16 = 0xcfc;

/// Starts QEMU with no guest, and returns the plugin if it works there.
pub(crate) fn compare_with_socket(guest: &Guest) -> Result<Plugin, Error> {
    let system = |cause| Error::System { action: "check the ring", cause };
    let (twin, ring) = ScratchTwin::start(2 * HFIS_EACH_WAY, |server| server.open_ring(0..HFIS_EACH_WAY))
        .map_err(|error| system(io::Error::other(error)))?;
    let machine = Hardware { slots: Slots::RootBus, ..Hardware::default() }.arguments(&twin.sockets.paths)?;
    let mut qtest = guest.start_qtest(&machine, &ring)?;

    let bars = place_bars(&mut qtest)?;
    if bars.len() != 2 * HFIS_EACH_WAY {
        return Err(Error::NoRing(format!("it shows {} of {} HFIs", bars.len(), 2 * HFIS_EACH_WAY)));
    }
    let mut ask_all =
        |commands: &[String]| commands.iter().map(|line| qtest.ask(line)).collect::<Result<Vec<_>, _>>();
    let [on_ring, on_socket] = [&bars[..HFIS_EACH_WAY], &bars[HFIS_EACH_WAY..]].map(accesses);
    let (ring_answers, socket_answers) = (ask_all(&on_ring)?, ask_all(&on_socket)?);
    for (command, (by_ring, by_socket)) in on_ring.iter().zip(ring_answers.iter().zip(&socket_answers)) {
        if by_ring != by_socket {
            return Err(Error::NoRing(format!("{command:?} gave {by_ring}, and on the socket {by_socket}")));
        }
    }
    // The last access is a read, so all have been taken.
    match ring.carried().map_err(system)? as usize {
        carried if carried == on_ring.len() => Ok(qtest.plugin),
        carried => {
            Err(Error::NoRing(format!("it passed {carried} of {} accesses to the plugin", on_ring.len())))
        }
    }
}

/// Does the firmware's work for each HFI on the root bus, and returns the addresses of their BARs.
fn place_bars(qtest: &mut Qtest) -> Result<Vec<u64>, Error> {
    let mut bars = Vec::new();
    for device in 0..32 {
        let select =
            |register: u32| format!("outl {CONFIG_ADDRESS:#x} {:#x}", 1 << 31 | device << 11 | register);
        qtest.ask(&select(0))?;
        if qtest.ask(&format!("inl {CONFIG_DATA:#x}"))? == HFI_IDS {
            let bar = FIRST_BAR + bars.len() as u64 * BAR_BYTES;
            for (register, value) in [(PCI_BASE_ADDRESS_0, bar), (PCI_COMMAND, PCI_COMMAND_MEMORY)] {
                qtest.ask(&select(register))?;
                qtest.ask(&format!("outl {CONFIG_DATA:#x} {value:#x}"))?;
            }
            bars.push(bar);
        }
    }
    Ok(bars)
}

/// Commands that write another value to each HFI with every width, and read it back with every width.
fn accesses(bars: &[u64]) -> Vec<String> {
    let scratch = CCE_SCRATCH.at(Slot::at(1)).offset();
    let mut commands = Vec::new();
    let mut value = 0x0123_4567_89ab_cdef_u64;
    for (width, bytes) in WIDTHS {
        for bar in bars {
            value = value.rotate_left(12);
            commands.push(format!(
                "write{width} {:#x} {:#x}",
                bar + scratch + 8 - bytes,
                value >> (64 - 8 * bytes)
            ));
        }
        for (bar, (width, bytes)) in bars.iter().flat_map(|bar| WIDTHS.map(|width| (bar, width))) {
            commands.push(format!("read{width} {:#x}", bar + scratch + 8 - bytes));
        }
    }
    commands.extend(bars.iter().map(|bar| format!("readq {:#x}", bar + CCE_REVISION.at(()).offset())));
    commands
}
