//! One HFI: its units assembled behind a PCI function.
#![forbid(unsafe_code)]

mod bar;
mod checker;
mod config;
mod faults;
mod freeze;
mod units;
mod unwritten;

use std::sync::Arc;

use hfi1_bus::{Backplane, Bus, Counters, Faults, Host, World};
use hfi1_csr::fields::Identity;
use hfi1_csr::reg::{ASIC_PCIE_SD_HOST_CMD, ASIC_PCIE_SD_HOST_STATUS, ASIC_QSFP1_OUT, CCE_REVISION2};
use hfi1_csr::{Block, HfiId, RegisterFile};
use hfi1_fault::{Fault, FaultId};
use hfi1_link::Link;
use hfi1_pio::Pio;
use hfi1_time::Timer;
use hfi1_wire::{Guid, Signal};
use hfi1_wire::{LogicalState, PortStatus};

pub use crate::config::CONFIG_BYTES;
use crate::config::{ConfigSpace, LinkSpeed};
use crate::units::Units;

/// A read-only view of a chip.
pub struct Inspection<'a> {
    /// The chip's registers.
    pub regs: &'a RegisterFile,
    /// The chip's send contexts.
    pub pio: &'a Pio,
    /// The chip's port.
    pub link: &'a Link,
    /// The chip's injected faults.
    pub faults: &'a Faults,
}

/// One HFI. Accesses must lie inside their space.
pub struct Chip {
    config: ConfigSpace,
    backplane: Backplane,
    units: Units,
}

impl Chip {
    /// A chip in its power-on state. Faults that need a working card wait until its port has reached `port_goal`.
    pub fn new(
        hfi: HfiId,
        guid: Guid,
        identity: Identity,
        port_goal: LogicalState,
        world: &mut World,
        host: &mut dyn Host,
    ) -> Self {
        let mut chip = Self {
            config: ConfigSpace::new(LinkSpeed::FASTEST),
            backplane: Backplane::new(hfi),
            units: Units::new(guid, port_goal),
        };
        chip.backplane.regs.set(CCE_REVISION2, (), identity);
        chip.reset(world, host);
        chip
    }

    /// The twin's counters for this chip. No reset clears them.
    pub fn counters(&self) -> &Counters {
        &self.backplane.counters
    }

    /// A read-only view of the chip.
    pub fn inspect(&self) -> Inspection<'_> {
        Inspection {
            regs: &self.backplane.regs,
            pio: &self.units.pio,
            link: &self.units.link,
            faults: self.backplane.faults(),
        }
    }

    /// Whether the chip's port is Active, and if not, why.
    pub fn port_status(&self) -> PortStatus {
        self.units.link.status()
    }

    /// Resets the chip as a reset of the PCIe bus does, such as when the host restarts.
    pub fn reset(&mut self, world: &mut World, host: &mut dyn Host) {
        let regs = &mut self.backplane.regs;
        let command = regs.get(ASIC_PCIE_SD_HOST_CMD, ());
        // Required by `do_pcie_gen3_transition`, which holds a lock in the ASIC's registers across such a reset.
        if command.at_bus_reset() {
            regs.set(ASIC_PCIE_SD_HOST_STATUS, (), command.hfis());
            regs.set(ASIC_PCIE_SD_HOST_CMD, (), command.with_at_bus_reset(false));
            let cable_pins = regs.get(ASIC_QSFP1_OUT, ()).into_bits();
            self.reset_function(world, host, self.config.target_speed());
            // The driver does not raise the cable's pins again here, as it does after an FLR.
            self.write_bar(world, host, ASIC_QSFP1_OUT.at(()).offset(), &cable_pins.to_le_bytes());
        } else {
            regs.reset(|block| block == Block::Asic);
            self.reset_function(world, host, LinkSpeed::FASTEST);
        }
    }

    fn reset_function(&mut self, world: &mut World, host: &mut dyn Host, speed: LinkSpeed) {
        self.run(world, host, |units, bus| units.reset(bus));
        self.config = ConfigSpace::new(speed);
        self.backplane.set_bus_master(false);
        self.backplane.take_dma_failure();
    }

    /// Reads the configuration space.
    pub fn read_config(&mut self, offset: u64, into: &mut [u8]) {
        self.latch_dma_failure();
        self.config.read(offset as usize, into);
    }

    /// Writes the configuration space. QEMU forwards an FLR as no more than such a write.
    pub fn write_config(&mut self, world: &mut World, host: &mut dyn Host, offset: u64, data: &[u8]) {
        self.latch_dma_failure();
        if self.config.write(offset as usize, data) {
            self.reset_function(world, host, self.config.link_speed());
        }
        self.backplane.set_bus_master(self.config.bus_master());
    }

    fn latch_dma_failure(&mut self) {
        if self.backplane.take_dma_failure() {
            self.config.set_master_abort();
        }
    }

    /// Reads BAR 0.
    #[inline]
    pub fn read_bar(&mut self, world: &mut World, host: &mut dyn Host, offset: u64, into: &mut [u8]) {
        self.run(world, host, |units, bus| units.read(bus, offset, into));
    }

    /// Writes BAR 0.
    #[inline]
    pub fn write_bar(&mut self, world: &mut World, host: &mut dyn Host, offset: u64, data: &[u8]) {
        self.run(world, host, |units, bus| units.write(bus, offset, data));
    }

    /// Injects a fault into the chip.
    pub fn inject(&mut self, world: &mut World, host: &mut dyn Host, id: FaultId, fault: Arc<Fault>) {
        self.run(world, host, |_, bus| bus.inject(id, fault));
    }

    /// Ends the fault `id`, or all the chip's faults if `id` is `None`.
    pub fn lift(&mut self, world: &mut World, host: &mut dyn Host, id: Option<FaultId>) {
        self.run(world, host, |units, bus| units.clear_faults(bus, id));
    }

    /// Handles a wakeup of one of the chip's timers.
    #[inline]
    pub fn wake(&mut self, world: &mut World, host: &mut dyn Host, timer: Timer) {
        self.run(world, host, |units, bus| units.wake(bus, timer));
    }

    #[inline]
    fn run(&mut self, world: &mut World, host: &mut dyn Host, entry: impl FnOnce(&mut Units, &mut Bus)) {
        let mut bus = self.backplane.bus(world, host);
        entry(&mut self.units, &mut bus);
        self.units.deliver_mail(&mut bus);
        if bus.faults().need_poll() {
            self.units.poll_faults(&mut bus);
        }
    }

    /// Takes a signal that the neighbour has just put into the cable.
    #[inline]
    pub fn receive(&mut self, world: &mut World, signal: Signal) {
        self.units.link.receive(&mut world.scheduler.clock(self.backplane.hfi), &world.timing, signal);
    }

    /// Takes the oldest signal that the chip has put into the cable. It must reach the far end before time moves on.
    #[inline(always)]
    pub fn next_transmitted(&mut self) -> Option<Signal> {
        self.backplane.next_transmitted()
    }

    /// Whether the chip has put a signal into the cable that has not been taken yet.
    #[inline]
    pub fn has_transmitted(&self) -> bool {
        self.backplane.has_transmitted()
    }
}

#[cfg(test)]
mod tests {
    use hfi1_bus::testbench::LoggingHost;
    use hfi1_csr::fields::SerdesCommand;
    use hfi1_csr::reg::{ASIC_CFG_MUTEX, CCE_INT_CLEAR, CCE_INT_FORCE, CCE_INT_MASK};

    use super::*;

    #[test]
    fn an_engines_second_source_sends_its_message_only_if_it_outlasts_the_first() {
        let mut world = World::default();
        let mut host = LoggingHost::new(0);
        let mut chip = Chip::new(
            HfiId::default(),
            Guid(1),
            Identity::Silicon,
            LogicalState::Init,
            &mut world,
            &mut host,
        );
        let progress = 1_u64 << 16;
        let idle = 1 << 32;
        let other_engine = 1 << 33;
        for (register, bits, messages_so_far) in [
            (CCE_INT_MASK, u64::MAX, 0),
            (CCE_INT_FORCE, progress, 1),
            (CCE_INT_FORCE, idle, 1),
            (CCE_INT_FORCE, other_engine, 2),
            (CCE_INT_CLEAR, progress, 3),
            (CCE_INT_FORCE, progress, 3),
            (CCE_INT_CLEAR, progress | idle, 3),
        ] {
            chip.write_bar(
                &mut world,
                &mut host,
                register.at(hfi1_csr::Instance::wrapping(3)).offset(),
                &bits.to_le_bytes(),
            );
            assert_eq!(host.log.len(), messages_so_far);
        }
    }

    #[test]
    fn only_an_armed_bus_reset_keeps_the_board_and_trains_to_the_target_speed() {
        let mut world = World::default();
        let mut host = LoggingHost::new(0);
        let mut chip = Chip::new(
            HfiId::default(),
            Guid(1),
            Identity::Simulator,
            LogicalState::Init,
            &mut world,
            &mut host,
        );
        let arm = SerdesCommand::new().with_hfis(1).with_at_bus_reset(true).into_bits();
        for (location, value) in
            [(ASIC_CFG_MUTEX.at(()), 1), (ASIC_QSFP1_OUT.at(()), 0x1f), (ASIC_PCIE_SD_HOST_CMD.at(()), arm)]
        {
            chip.write_bar(&mut world, &mut host, location.offset(), &value.to_le_bytes());
        }
        chip.write_config(&mut world, &mut host, 0xa0, &[2]);

        for expected in [(2, [1, 0x1f, 1]), (3, [0; 3])] {
            chip.reset(&mut world, &mut host);
            let mut link_status = [0];
            chip.read_config(0x82, &mut link_status);
            let regs = chip.inspect().regs;
            let board = [ASIC_CFG_MUTEX.at(()), ASIC_QSFP1_OUT.at(()), ASIC_PCIE_SD_HOST_STATUS.at(())];
            assert_eq!((link_status[0], board.map(|location| regs.stored(location))), expected);
            assert_eq!(regs.get(CCE_REVISION2, ()), Identity::Simulator);
        }
    }
}
