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

/// One table of the configuration.
struct Table {
    kind: u32,
    /// The field numbers that the driver may look up.
    fields: usize,
    /// The fields that have a value. They lie in this order.
    values: &'static [(usize, u8)],
    field_bits: usize,
    record_bytes: usize,
    /// The driver reads a port record for each HFI that an ASIC can have.
    records: usize,
}

/// Assumed: format 4, cables of up to power class 4, and 15 dB for a cable that states no loss.
const SYSTEM: Table = Table {
    kind: 1,
    fields: 13,
    values: &[(6, 4), (9, 4), (11, 15)],
    field_bits: 8,
    record_bytes: 16,
    records: 1,
};
/// Assumed: a QSFP port, with 5 dB lost on the card and as much at the far end. Active cables get the first presets.
const PORT: Table = Table { kind: 2, fields: 18, values: &[(1, 4), (3, 5), (13, 5)], records: 2, ..SYSTEM };
/// Assumed: an active cable's clock recovery is turned on, and its emphasis and amplitude are set.
const RX_PRESETS: Table = Table {
    kind: 3,
    fields: 7,
    values: &[(1, 1), (2, 1), (3, 1), (4, 1), (5, 2), (6, 1)],
    field_bits: 4,
    record_bytes: 4,
    records: 1,
};
/// Assumed: the same for the cable's transmitters, after three settings of the card's own.
const TX_PRESETS: Table = Table {
    kind: 4,
    fields: 8,
    values: &[(1, 2), (2, 6), (3, 4), (4, 1), (5, 1), (6, 1), (7, 3)],
    ..RX_PRESETS
};

static CONFIGURATION: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let tables = [SYSTEM, PORT, RX_PRESETS, TX_PRESETS]
        .map(|table| [table.section(0, &table.layout()), table.section(1, &table.data())]);
    let body = tables.as_flattened().concat();
    let dwords = 2 + body.len() as u32 / 4;
    [b"APO=", &dwords.to_le_bytes()[..], &body, b"egamiAPO"].concat()
});

impl Table {
    /// For each field, its first bit and its width.
    fn layout(&self) -> Vec<u8> {
        let mut places = vec![0_u32; self.fields];
        for (place, &(field, _)) in self.values.iter().enumerate() {
            places[field] = (self.field_bits << 16 | (place * self.field_bits)) as u32;
        }
        places.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    fn data(&self) -> Vec<u8> {
        let record =
            self.values.iter().rev().fold(0, |bits, &(_, value)| bits << self.field_bits | u128::from(value));
        record.to_le_bytes()[..self.record_bytes].repeat(self.records)
    }

    fn section(&self, index: u32, payload: &[u8]) -> Vec<u8> {
        let header = self.kind << 28 | (payload.len() as u32 / 4) << 16 | index;
        let checksum = crc32fast::hash(payload);
        [&header.to_le_bytes()[..], &(!header).to_le_bytes(), payload, &checksum.to_le_bytes()].concat()
    }
}
