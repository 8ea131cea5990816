//! The 8051 that runs the link, as the host sees it: firmware to load, commands, a RAM and messages.

mod fields;
mod firmware;
mod lcb;
mod messages;
mod neighbour;
mod ram;
mod training;

use hfi1_bus::Bus;
use hfi1_csr::fields::{Identity, Mailbox, PortConfig, RamCtrl, Reset8051};
use hfi1_csr::flags::HostMessages;
use hfi1_csr::reg::*;
use hfi1_csr::{Csr, Location, Write};
use hfi1_fault::Kind;
use hfi1_time::{Alarm, ControllerTimer, LinkTimer, Timer};
use hfi1_trace::Gap;
use hfi1_wire::{IdleMessage, Line, Signal, Width};
use hfi1_wire::{LogicalState, PortStatus};

use crate::cable::Cable;

use self::firmware::Firmware;
pub(crate) use self::messages::raise_error;
use self::ram::{Field, Ram};
use self::training::Training;

/// The firmware's version. Seen on a card: 1.27.0.
const VERSION: u32 = 1 << 24 | 27 << 16;

mod command {
    pub(super) const LOAD_FIELD: u8 = 1;
    pub(super) const READ_FIELD: u8 = 2;
    pub(super) const PHYSICAL_STATE: u8 = 3;
    pub(super) const SEND_IDLE: u8 = 4;
    pub(super) const LCB_OWNERSHIP: u8 = 5;
    pub(super) const READ_IDLE: u8 = 6;
    pub(super) const READ_LCB: u8 = 7;
    pub(super) const WRITE_LCB: u8 = 8;

    pub(super) const SUCCESS: u8 = 2;
    /// The code of a failed command. Assumed: the driver only tells success from the rest.
    pub(super) const FAILURE: u8 = 1;
}

pub(crate) struct Controller {
    firmware: Firmware,
    ram: Ram,
    training: Training,
    command: Mailbox,
    command_done: Alarm,
}

impl Default for Controller {
    fn default() -> Self {
        Self {
            firmware: Firmware::default(),
            ram: Ram::default(),
            training: Training::default(),
            command: Mailbox::new(),
            command_done: Alarm::new(Timer::Link(LinkTimer::Controller(ControllerTimer::Command))),
        }
    }
}

impl Controller {
    #[inline]
    pub(crate) fn logical_state(&self) -> LogicalState {
        self.training.logical()
    }

    pub(crate) fn reset(&mut self, bus: &mut Bus) {
        self.training.reset(bus, &mut self.ram);
        self.firmware.stop(bus);
        self.firmware.erase();
        self.command_done.cancel();
        self.ram = Ram::default();
    }

    /// Starts the 8051 if the chip claims to be the simulator, whose firmware needs no download.
    pub(crate) fn start_built_in_firmware(&mut self, bus: &mut Bus) {
        if bus.regs.get(CCE_REVISION2, ()) == Identity::Simulator {
            bus.regs.set(DC_DC8051_CFG_RST, (), Reset8051::new());
            self.firmware.start_built_in(bus);
        }
    }

    #[inline]
    pub(crate) fn is_looped(&self) -> bool {
        self.training.is_looped()
    }

    pub(crate) fn furthest_state(&self) -> LogicalState {
        self.training.furthest
    }

    pub(crate) fn status(&self) -> PortStatus {
        self.training.status()
    }

    #[inline]
    pub(crate) fn written(&mut self, bus: &mut Bus, write: &Write) {
        match write.csr {
            Csr::MISC_CFG_RSA_CMD(()) => self.firmware.rsa_command(bus, write.value),
            Csr::DC_DC8051_CFG_RST(()) => self.reset_written(bus, write),
            Csr::DC_DC8051_CFG_RAM_ACCESS_CTRL(()) if write.rising::<RamCtrl>().read() => {
                self.ram.access(bus.regs, None)
            }
            Csr::DC_DC8051_CFG_RAM_ACCESS_WR_DATA(())
                if bus.regs.get(DC_DC8051_CFG_RAM_ACCESS_CTRL, ()).write() =>
            {
                self.ram.access(bus.regs, Some(write.value));
                if bus.regs.get(DC_DC8051_CFG_RAM_ACCESS_SETUP, ()).code_ram() {
                    self.firmware.code_written();
                }
            }
            Csr::DC_DC8051_CFG_HOST_CMD_0(()) if write.rising::<Mailbox>().flag() => {
                self.begin_command(bus, write.fields())
            }
            Csr::DCC_CFG_PORT_CONFIG(()) => {
                self.training.logical_state_written(bus, write.fields::<PortConfig>().link_state())
            }
            // Started by hand, the link control block loops back. `wait_link_transfer_active` waits for that.
            Csr::DC_LCB_CFG_RUN(()) if self.logical_state() == LogicalState::Down => {
                let looped = bus.regs.get(DC_LCB_CFG_LOOPBACK, ()) != 0;
                bus.regs.set(DC_LCB_STS_LINK_TRANSFER_ACTIVE, (), write.value & u64::from(looped));
            }
            _ => {}
        }
    }

    fn reset_written(&mut self, bus: &mut Bus, write: &Write) {
        let held: Reset8051 = write.fields();
        if held.processor() {
            self.firmware.stop(bus);
            self.command_done.cancel();
            self.training.abort(bus, &mut self.ram);
        }
        if held.code_ram() {
            self.firmware.erase();
        }
        if held.data_ram() {
            self.ram = Ram::default();
        }
        if write.falling::<Reset8051>().processor() {
            self.firmware.start(bus);
        }
    }

    pub(crate) fn wake(&mut self, bus: &mut Bus, cable: &mut Cable, timer: ControllerTimer) {
        match timer {
            ControllerTimer::Signature => self.firmware.finish_signature(bus),
            ControllerTimer::Start => {
                if self.firmware.finish_start(bus) {
                    self.ram.set(Field::Version, VERSION);
                }
            }
            ControllerTimer::Command => {
                if self.command_done.expire(&mut bus.clock) {
                    let reply = self.execute_command(bus, cable, self.command);
                    let code = if reply.is_some() { command::SUCCESS } else { command::FAILURE };
                    let reply = Mailbox::new().with_flag(true).with_code(code).with_data(reply.unwrap_or(0));
                    bus.regs.set(DC_DC8051_CFG_HOST_CMD_1, (), reply);
                }
            }
            ControllerTimer::Training => self.training.wake(bus, &mut self.ram),
        }
    }

    /// Starts a command. A stopped 8051 never answers.
    fn begin_command(&mut self, bus: &mut Bus, command: Mailbox) {
        bus.regs.set(DC_DC8051_CFG_HOST_CMD_1, (), Mailbox::new());
        let target = format_args!("command {}", command.code());
        if Firmware::is_running(bus) && bus.try_fire(Kind::Silent8051, |_, _| true, target).is_none() {
            self.command = command;
            let done = bus.now() + bus.timing.firmware_command;
            self.command_done.set(&mut bus.clock, done);
        }
    }

    /// Executes a command. Gives the 48 bits of the reply, or `None` if the command failed.
    fn execute_command(&mut self, bus: &mut Bus, cable: &mut Cable, request: Mailbox) -> Option<u64> {
        let data = request.data();
        let [first, second, _, _, lane, field, ..] = data.to_le_bytes();
        match request.code() {
            command::LOAD_FIELD => *self.ram.numbered(field, lane) = data as u32,
            command::READ_FIELD => return Some((*self.ram.numbered(field, lane)).into()),
            command::PHYSICAL_STATE => self.training.request(bus, &mut self.ram, first, second),
            command::SEND_IDLE if self.logical_state() != LogicalState::Down => {
                cable.transmit(bus, Signal::Idle(IdleMessage(data)))
            }
            command::SEND_IDLE | command::LCB_OWNERSHIP => {}
            command::READ_IDLE => return self.training.inbox.fetch(bus).map(|message| message.0),
            command::READ_LCB => {
                let location = lcb_register(bus, first)?;
                self.count_time(bus);
                let value = bus.regs.host_read(location);
                bus.regs.set(DC_DC8051_CFG_EXT_DEV_1, (), Mailbox::new().with_data(value >> 48));
                return Some(value << 16 >> 16);
            }
            command::WRITE_LCB => {
                let location = lcb_register(bus, first)?;
                self.count_time(bus);
                let high = bus.regs.get(DC_DC8051_CFG_EXT_DEV_0, ()).into_bits() >> 8;
                bus.regs.host_write(location, high << 40 | data >> 8, u64::MAX);
            }
            other => {
                bus.not_modelled(Gap::Command8051(other));
                return None;
            }
        }
        Some(0)
    }

    pub(crate) fn take_messages(&mut self, bus: &mut Bus) -> HostMessages {
        let taken = messages::take(bus);
        self.training.inbox.announce(bus);
        taken
    }

    pub(crate) fn line_changed(&mut self, bus: &mut Bus, line: Line) {
        self.training.line_changed(bus, &mut self.ram, line);
    }

    pub(crate) fn is_cable_cut(&self) -> bool {
        self.training.cable_cut
    }

    pub(crate) fn set_cable_cut(&mut self, bus: &mut Bus, cut: bool) {
        self.training.set_cable_cut(bus, &mut self.ram, cut);
    }

    pub(crate) fn idle_message_arrived(&mut self, bus: &mut Bus, message: IdleMessage) {
        if let Some(width) = message.downgraded_width() {
            self.training.downgrade(bus, &mut self.ram, width);
        } else if self.logical_state() != LogicalState::Down {
            self.training.inbox.add(bus, message);
        }
    }

    #[inline]
    pub(crate) fn width(&self) -> Width {
        self.training.width.unwrap_or_default()
    }

    pub(crate) fn set_usable_width(&mut self, bus: &mut Bus, usable: Width) {
        self.training.set_usable_width(bus, &mut self.ram, usable);
    }

    /// Brings the counters of the link control block up to date.
    pub(crate) fn count_time(&mut self, bus: &mut Bus) {
        self.training.lcb.count(bus);
    }

    pub(crate) fn unfreeze(&mut self, bus: &mut Bus) {
        self.training.unfreeze(bus);
    }
}

fn lcb_register(bus: &mut Bus, number: u8) -> Option<Location> {
    let offset = DC_LCB_CFG_RUN.at(()).offset() + 8 * u64::from(number);
    let location = Location::decode(offset);
    if location.is_none() {
        bus.not_modelled(Gap::Register(offset));
    }
    location
}
