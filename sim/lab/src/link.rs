//! Training the link and taking the port to Active, and down again.

use hfi1_csr::fields::{CceCtrl, GlobalCredit, Mailbox, RamCtrl, SdmaCtrl, VlCredit};
use hfi1_csr::reg::*;
use hfi1_csr::{Engine, HfiId, Instance, Slot};
use hfi1_wire::{
    CreditLimits, DeviceFrame, FabricFrame, IdleMessage, LogicalState, PhyFrame, PhysicalState, Width,
    WidthFrame,
};

use crate::tables::{RECEIVING, SENDING, own_lid};
use crate::{Backend, Driver, Error};

const LOAD_FIELD: u8 = 1;
const PHYSICAL_STATE: u8 = 3;
const SEND_IDLE: u8 = 4;
const SUCCESS: u8 = 2;
const GENERAL_LANE: u64 = 4;

/// The 8051's fields and their values, as `set_local_link_attributes` loads them.
const LOCAL_ATTRIBUTES: [(u64, u32); 6] = [
    // TX_SETTINGS: four lanes at 25 Gb/s.
    (0x06, 0x0200_000f),
    (0x07, PhyFrame::new().with_continuous_updates(true).into_bits()),
    (0x08, FabricFrame::offering(0x110).into_bits()),
    (0x09, WidthFrame::new().with_widths(Width::FULL.alone()).into_bits()),
    (0x0a, DeviceFrame::new().with_id(0x24f0).with_revision(0x11).into_bits()),
    // Version 1 of the host interface.
    (0x0b, 1 << 16),
];
const REMOTE_FABRIC_FIELD: usize = 0x10;

const MTU_10240: u8 = 7;
const ALL_FROZEN: u64 = 0xf;

/// One part of bringing a link up.
type Step<B> = fn(&mut Driver<B>, HfiId) -> Result<(), Error>;

impl<B: Backend> Driver<B> {
    /// Brings every port that is down to Active. Time passes.
    ///
    /// An HFI whose link had been up is frozen first, so its contexts and engines need a restart.
    pub fn link_up(&mut self) -> Result<(), Error> {
        let down: Vec<_> = self.hfis().filter(|&hfi| !self.is_active(hfi)).collect();
        // Each step is made on all before the next, since two of them may be each other's neighbour.
        let for_each = |driver: &mut Self, steps: &[Step<B>]| {
            steps.iter().try_for_each(|step| down.iter().try_for_each(|&hfi| step(driver, hfi)))
        };
        for_each(self, &[Self::link_down, Self::start_polling])?;
        // The sensors' first measurement fits into the polling.
        self.start_sensors()?;
        for_each(self, &[Self::accept_neighbour, Self::arm, Self::activate])
    }

    /// Takes a port offline and, as Linux does, freezes the chip to drop what is in flight. Time passes.
    pub fn link_down(&mut self, hfi: HfiId) -> Result<(), Error> {
        self.command(hfi, PHYSICAL_STATE, PhysicalState::Offline as u64)?;
        self.await_physical(hfi, PhysicalState::Offline, "its link to go offline")?;
        if std::mem::take(&mut self.claims[hfi.index()].was_up) {
            // An engine that stayed enabled would start its ring again after the freeze.
            for engine in self.claims[hfi.index()].engines.clone() {
                self.write(hfi, SEND_DMA_CTRL, Engine::wrapping(engine), SdmaCtrl::new());
            }
            self.write(hfi, SEND_CTRL, (), SENDING.with_credit_manager_reset(true));
            for (request, status) in
                [(CceCtrl::new().with_freeze(true), ALL_FROZEN), (CceCtrl::new().with_unfreeze(true), 0)]
            {
                self.write(hfi, CCE_CTRL, (), request);
                self.handshake(hfi, "a freeze", |driver| {
                    driver.read(hfi, CCE_STATUS, ()) & ALL_FROZEN == status
                })?;
            }
        }
        Ok(())
    }

    /// Whether the port carries data.
    pub fn is_active(&mut self, hfi: HfiId) -> bool {
        self.is_in(hfi, LogicalState::Active)
    }

    fn is_in(&mut self, hfi: HfiId, state: LogicalState) -> bool {
        self.read(hfi, DCC_CFG_PORT_CONFIG, ()).link_state() == state as u8
    }

    fn start_polling(&mut self, hfi: HfiId) -> Result<(), Error> {
        self.load_serdes(hfi)?;
        for (field, value) in LOCAL_ATTRIBUTES {
            self.command(hfi, LOAD_FIELD, field << 40 | GENERAL_LANE << 32 | u64::from(value))?;
        }
        self.command(hfi, PHYSICAL_STATE, PhysicalState::Polling as u64)
    }

    fn accept_neighbour(&mut self, hfi: HfiId) -> Result<(), Error> {
        self.await_physical(
            hfi,
            PhysicalState::VerifyCap,
            "a neighbour; check its cable, and drive both ends",
        )?;
        let address = RamCtrl::new().with_address(4 * REMOTE_FABRIC_FIELD);
        self.write(hfi, DC_DC8051_CFG_RAM_ACCESS_CTRL, (), address);
        self.write(hfi, DC_DC8051_CFG_RAM_ACCESS_CTRL, (), address.with_read(true));
        self.await_ram(hfi)?;
        let offer = FabricFrame::from_bits(self.read(hfi, DC_DC8051_CFG_RAM_ACCESS_RD_DATA, ()) as u32);
        self.write(hfi, DC_DC8051_CFG_RAM_ACCESS_CTRL, (), RamCtrl::new());
        self.divide_buffer(hfi, offer.vau(), offer.vl15_credits());

        // The 14-bit CRC if the neighbour has it, else the 16-bit one that all have.
        self.write(hfi, DC_LCB_CFG_CRC_MODE, (), offer.crc_14b().into());
        self.write(hfi, DC_LCB_CFG_TX_FIFOS_RESET, (), 0);
        self.command(hfi, PHYSICAL_STATE, PhysicalState::LinkUp as u64)
    }

    /// Divides the neighbour's buffer, which is assumed to be as large as an HFI's.
    fn divide_buffer(&mut self, hfi: HfiId, unit: u8, management: u32) {
        let units = |blocks: u32| (blocks * 8) >> unit;
        let CreditLimits { lanes: [data, ..], shared, total } =
            CreditLimits::isolating((management << unit) / 8);
        let global = GlobalCredit::new()
            .with_unit(unit)
            .with_total_limit(units(total))
            .with_shared_limit(units(shared));
        self.write(hfi, SEND_CM_GLOBAL_CREDIT, (), global);
        self.write(hfi, SEND_CM_CREDIT_VL15, (), VlCredit::new().with_dedicated(management));
        let credit = VlCredit::new().with_dedicated(units(data.dedicated)).with_shared(units(data.shared));
        Slot::all().for_each(|vl| self.write(hfi, SEND_CM_CREDIT_VL, vl, credit));
        for table in [SEND_CM_LOCAL_AU_TABLE, SEND_CM_REMOTE_AU_TABLE] {
            self.write(hfi, table, Slot::at(0), 0x0004_0002_0001_0000);
            self.write(hfi, table, Slot::at(1), 0x0040_0020_0010_0008);
        }
    }

    fn arm(&mut self, hfi: HfiId) -> Result<(), Error> {
        self.handshake(hfi, "its link to come up", |driver| driver.is_in(hfi, LogicalState::Init))?;
        self.claims[hfi.index()].was_up = true;
        self.write(hfi, DCC_CFG_PORT_CONFIG1, (), own_lid(hfi));
        self.write(hfi, RCV_CTRL, (), RECEIVING);
        self.write(hfi, SEND_CTRL, (), SENDING);
        self.enter(hfi, LogicalState::Armed, IdleMessage::ARMED)
    }

    fn activate(&mut self, hfi: HfiId) -> Result<(), Error> {
        self.enter(hfi, LogicalState::Active, IdleMessage::ACTIVE)
    }

    fn enter(&mut self, hfi: HfiId, state: LogicalState, message: IdleMessage) -> Result<(), Error> {
        let config = self.read(hfi, DCC_CFG_PORT_CONFIG, ());
        self.write(hfi, DCC_CFG_PORT_CONFIG, (), config.with_mtu_cap(MTU_10240).with_link_state(state as u8));
        self.handshake(hfi, "its port to change state", |driver| driver.is_in(hfi, state))?;
        self.command(hfi, SEND_IDLE, message.0)
    }

    fn await_physical(&mut self, hfi: HfiId, state: PhysicalState, what: &'static str) -> Result<(), Error> {
        self.handshake(hfi, what, |driver| {
            driver.read(hfi, DC_DC8051_STS_CUR_STATE, ()).physical() == state as u8
        })
    }

    fn command(&mut self, hfi: HfiId, code: u8, data: u64) -> Result<(), Error> {
        let command = Mailbox::new().with_code(code).with_data(data);
        self.write(hfi, DC_DC8051_CFG_HOST_CMD_0, (), command);
        self.write(hfi, DC_DC8051_CFG_HOST_CMD_0, (), command.with_flag(true));
        self.handshake(hfi, "its 8051 to carry out a command", |driver| {
            let reply = driver.read(hfi, DC_DC8051_CFG_HOST_CMD_1, ());
            reply.flag() && reply.code() == SUCCESS
        })?;
        self.write(hfi, DC_DC8051_CFG_HOST_CMD_0, (), Mailbox::new());
        Ok(())
    }
}
