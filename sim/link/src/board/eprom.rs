//! The EPROM, which holds a platform configuration in the layout that `parse_platform_config` reads.

use std::sync::LazyLock;

use hfi1_bus::Bus;
use hfi1_csr::fields::EpromCommand;
use hfi1_trace::Gap;
use hfi1_wire::array_at;

const NO_COMMAND: u8 = 0;
const READ: u8 = 0x03;
const WAKE: u8 = 0xab;
const ERASED: u32 = u32::MAX;
const CONFIGURATION_ADDRESS: usize = 0x2_0000;

#[derive(Default)]
pub(crate) struct Eprom {
    /// The next address of the read in progress.
    cursor: Option<usize>,
}

impl Eprom {
    pub(super) fn command(&mut self, bus: &mut Bus, command: EpromCommand) {
        self.cursor = (command.opcode() == READ).then(|| command.address());
        if ![NO_COMMAND, READ, WAKE].contains(&command.opcode()) {
            bus.not_modelled(Gap::EpromCommand(command.opcode()));
        }
    }

    pub(crate) fn next_dword(&mut self) -> u32 {
        let Some(address) = self.cursor else { return ERASED };
        self.cursor = Some(address.saturating_add(4));
        let offset = address.checked_sub(CONFIGURATION_ADDRESS);
        offset.and_then(|offset| array_at(&CONFIGURATION, offset)).map_or(ERASED, u32::from_le_bytes)
    }
}

/// One table of the configuration. Each field that has a value takes a byte of a record.
struct Table {
    kind: u32,
    /// The field numbers that the driver may look up.
    fields: usize,
    values: &'static [(usize, u8)],
    /// The driver reads a port record for each HFI that an ASIC can have.
    records: usize,
}

const RECORD_BYTES: usize = 16;

/// Assumed: format 4, cables of up to power class 4, and 15 dB for a cable that states no loss.
const SYSTEM: Table = Table { kind: 1, fields: 13, values: &[(6, 4), (9, 4), (11, 15)], records: 1 };
/// Assumed: a QSFP port, with 5 dB lost on the card and as much at the far end.
const PORT: Table = Table { kind: 2, fields: 18, values: &[(1, 4), (3, 5), (13, 5)], records: 2 };

static CONFIGURATION: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let tables =
        [SYSTEM, PORT].map(|table| [table.section(0, &table.layout()), table.section(1, &table.data())]);
    let body = tables.as_flattened().concat();
    let dwords = 2 + body.len() as u32 / 4;
    [b"APO=", &dwords.to_le_bytes()[..], &body, b"egamiAPO"].concat()
});

impl Table {
    /// For each field, its first bit and its width.
    fn layout(&self) -> Vec<u8> {
        let mut places = vec![0_u32; self.fields];
        for (byte, &(field, _)) in (0..).zip(self.values) {
            places[field] = 8 << 16 | (byte * 8);
        }
        places.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    fn data(&self) -> Vec<u8> {
        let mut record: Vec<u8> = self.values.iter().map(|&(_, value)| value).collect();
        record.resize(RECORD_BYTES, 0);
        record.repeat(self.records)
    }

    fn section(&self, index: u32, payload: &[u8]) -> Vec<u8> {
        let header = self.kind << 28 | (payload.len() as u32 / 4) << 16 | index;
        let checksum = crc32fast::hash(payload);
        [&header.to_le_bytes()[..], &(!header).to_le_bytes(), payload, &checksum.to_le_bytes()].concat()
    }
}
