//! The function's PCI configuration space. The layout and the link's width are as seen on a card.

/// Size of the configuration space.
pub const CONFIG_BYTES: u64 = 4096;

const COMMAND_STATUS: usize = 0x04;
const BUS_MASTER: u32 = 1 << 2;
const RECEIVED_MASTER_ABORT: u32 = 1 << 29;
const DEVICE_CONTROL: usize = 0x78;
const START_FLR: u32 = 1 << 15;
const LINK_CONTROL_STATUS: usize = 0x80;
const LINK_CONTROL_2: usize = 0xa0;

/// The generation at which the PCIe link runs. It changes only what software reads, not the timing profile.
#[derive(Clone, Copy)]
pub(crate) struct LinkSpeed(u32);

impl LinkSpeed {
    pub(crate) const FASTEST: Self = Self(3);
}

/// One dword that is not a read-only zero.
struct Dword {
    offset: usize,
    reset: u32,
    writable: u32,
    write_one_to_clear: u32,
}

const fn fixed(offset: usize, reset: u32) -> Dword {
    Dword { offset, reset, writable: 0, write_one_to_clear: 0 }
}

impl Dword {
    const fn writable(self, writable: u32) -> Self {
        Self { writable, ..self }
    }

    const fn clearable(self, write_one_to_clear: u32) -> Self {
        Self { write_one_to_clear, ..self }
    }
}

const LAYOUT: &[Dword] = &[
    fixed(0x00, 0x24f0_8086),
    fixed(COMMAND_STATUS, 0x0010_0000).writable(0x0546).clearable(0xf900_0000),
    // A fabric controller, revision 0x11.
    fixed(0x08, 0x0208_0011),
    fixed(0x0c, 0).writable(0xff),
    // BAR 0: 64 bits, not prefetchable.
    fixed(0x10, 0x4).writable(!(hfi1_csr::BAR_BYTES as u32 - 1)),
    fixed(0x14, 0).writable(!0),
    fixed(0x2c, 0x2628_8086),
    fixed(0x34, 0x40),
    // Pin A, which is never asserted.
    fixed(0x3c, 0x0100).writable(0xff),
    // Power management 3, with no reset on leaving D3.
    fixed(0x40, 0x0003_7001),
    fixed(0x44, 0x8).writable(0x3),
    // A PCI Express endpoint: payloads of 256 bytes, extended tags, role-based errors and FLR.
    fixed(0x70, 0x0002_b010),
    fixed(0x74, 0x1000_8fe1),
    fixed(DEVICE_CONTROL, 0x2810).writable(0x79ff).clearable(0xf_0000),
    // 8 GT/s x16 with ASPM L1. A card starts at 5 GT/s; starting at 8 spares the driver its retraining.
    fixed(0x7c, 0x0043_0903),
    fixed(LINK_CONTROL_STATUS, 0x1100_0000).writable(0x02cb),
    fixed(0x94, 0x1f),
    fixed(0x98, 0).writable(0x1f),
    fixed(0x9c, 0xe),
    fixed(LINK_CONTROL_2, 0x001e_0003).writable(0xffbf),
    // MSI-X, where `save_pci_variables` expects it. Its table and pending bits are in BAR 0.
    fixed(0xb0, (hfi1_csr::MSIX_VECTORS as u32 - 1) << 16 | 0x11).writable(0xc000_0000),
    fixed(0xb4, 0x10_0000),
    fixed(0xb8, 0x11_0000),
    // Advanced error reporting: the masks and the severities.
    fixed(0x100, 0x1482_0001),
    fixed(0x108, 0).writable(0x001f_f030),
    fixed(0x10c, 0x0006_2030).writable(0x001f_f030),
    fixed(0x114, 0x2000).writable(0x31c1),
    // Secondary PCI Express, then processing hints without a steering table.
    fixed(0x148, 0x1781_0019),
    fixed(0x178, 0x0001_0017),
    fixed(0x17c, 0x1),
    fixed(0x180, 0).writable(0x307),
    // The L1 entry latency that `aspm_hw_set_l1_ent_latency` sets.
    fixed(0x70c, 0).writable(!0),
];

pub(crate) struct ConfigSpace([u32; LAYOUT.len()]);

/// The row that holds the byte at `offset`, and the byte's first bit in it.
fn locate(offset: usize) -> Option<(usize, usize)> {
    let row = LAYOUT.binary_search_by_key(&(offset & !3), |dword| dword.offset).ok()?;
    Some((row, offset % 4 * 8))
}

impl ConfigSpace {
    pub(crate) fn new(speed: LinkSpeed) -> Self {
        Self(std::array::from_fn(|row| match LAYOUT[row] {
            Dword { offset: LINK_CONTROL_STATUS, reset, .. } => reset | speed.0 << 16,
            Dword { reset, .. } => reset,
        }))
    }

    pub(crate) fn link_speed(&self) -> LinkSpeed {
        self.speed_at(LINK_CONTROL_STATUS + 2)
    }

    /// The speed that software wants the link to train to.
    pub(crate) fn target_speed(&self) -> LinkSpeed {
        self.speed_at(LINK_CONTROL_2)
    }

    fn speed_at(&self, offset: usize) -> LinkSpeed {
        let mut byte = [0];
        self.read(offset, &mut byte);
        LinkSpeed(u32::from(byte[0] & 0xf).clamp(1, LinkSpeed::FASTEST.0))
    }

    pub(crate) fn read(&self, offset: usize, into: &mut [u8]) {
        for (offset, byte) in (offset..).zip(into) {
            *byte = locate(offset).map_or(0, |(row, shift)| (self.0[row] >> shift) as u8);
        }
    }

    /// Applies a write. Gives whether it starts a function-level reset.
    #[must_use]
    pub(crate) fn write(&mut self, offset: usize, data: &[u8]) -> bool {
        let mut starts_flr = false;
        for (offset, &byte) in (offset..).zip(data) {
            let Some((row, shift)) = locate(offset) else { continue };
            let dword = &LAYOUT[row];
            let ones = u32::from(byte) << shift;
            let replaced = dword.writable & 0xff << shift;
            self.0[row] = self.0[row] & !replaced & !(ones & dword.write_one_to_clear) | ones & replaced;
            starts_flr |= dword.offset == DEVICE_CONTROL && ones & START_FLR != 0;
        }
        starts_flr
    }

    fn command_and_status(&mut self) -> &mut u32 {
        &mut self.0[COMMAND_STATUS / 4]
    }

    pub(crate) fn bus_master(&mut self) -> bool {
        *self.command_and_status() & BUS_MASTER != 0
    }

    pub(crate) fn set_master_abort(&mut self) {
        *self.command_and_status() |= RECEIVED_MASTER_ABORT;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dword(config: &ConfigSpace, offset: usize) -> u32 {
        let mut bytes = [0; 4];
        config.read(offset, &mut bytes);
        u32::from_le_bytes(bytes)
    }

    #[test]
    fn the_layout_is_in_order_and_its_capabilities_are_chained() {
        assert!(LAYOUT.is_sorted_by(|a, b| a.offset < b.offset));
        let config = ConfigSpace::new(LinkSpeed::FASTEST);
        let chain = |first: u32, next: fn(u32) -> u32| {
            let follow =
                |&offset: &u32| Some(next(dword(&config, offset as usize))).filter(|&next| next != 0);
            std::iter::successors(Some(first), follow).collect::<Vec<_>>()
        };
        assert_eq!(chain(dword(&config, 0x34), |header| header >> 8 & 0xff), [0x40, 0x70, 0xb0]);
        assert_eq!(chain(0x100, |header| header >> 20), [0x100, 0x148, 0x178]);
    }

    #[test]
    fn only_writable_bits_change_and_the_flr_bit_reads_zero() {
        let mut config = ConfigSpace::new(LinkSpeed::FASTEST);
        assert!(!config.write(0, &[0xff; 0x18]));
        assert_eq!([0, 0x10].map(|offset| dword(&config, offset)), [0x24f0_8086, 0xfc00_0004]);
        assert!(config.bus_master());

        config.set_master_abort();
        assert_eq!(dword(&config, 4) >> 16, 0x2010);
        assert!(!config.write(7, &[0x20]));
        assert_eq!(dword(&config, 4), 0x0010_0546);

        assert!(config.write(0x79, &[0x80]));
        assert_eq!(dword(&config, 0x78), 0x10);
    }
}
