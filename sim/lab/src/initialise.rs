//! What a card needs after a reset, before it is used.

use hfi1_csr::fields::{RcvArrayEntry, RcvCtrl, SbusExecute, SbusRequest};
use hfi1_csr::reg::*;
use hfi1_csr::{HfiId, Instance, Register, Value};
use hfi1_time::Span;

use crate::{Backend, Driver, Error};

const RECEIVE_BUFFER_READY: u64 = 1 << 9;

const THERMAL_SENSOR: u8 = 0x4f;
const SBUS_RESET: u8 = 0x20;
pub(crate) const SBUS_WRITE: u8 = 0x21;
/// Commands, registers and values: reset the sensor, hold it, divide its clock by 50, select temperature, and start it.
const SENSOR_START: [(u8, u8, u32); 5] =
    [(SBUS_RESET, 0, 0), (SBUS_WRITE, 0, 1), (SBUS_WRITE, 1, 50), (SBUS_WRITE, 3, 1), (SBUS_WRITE, 0, 2)];
/// The sensor's first measurement.
const CONVERSION: Span = Span::millis(22);

impl<B: Backend> Driver<B> {
    /// Gives every entry valid parity. [`Self::fill_tables`] writes all of the QP map.
    pub(crate) fn initialise_memories(&mut self, hfi: HfiId) -> Result<(), Error> {
        self.write(hfi, RCV_CTRL, (), RcvCtrl::from_bits(RECEIVE_BUFFER_READY));
        self.read(hfi, RCV_CTRL, ());
        self.fill(hfi, CCE_INT_MAP, 0);
        self.fill(hfi, SEND_CTXT_CREDIT_RETURN_ADDR, 0);
        self.fill(hfi, RCV_HDR_ADDR, 0);
        self.fill(hfi, RCV_HDR_TAIL_ADDR, 0);
        self.fill(hfi, RCV_TID_FLOW_TABLE, 0);
        self.fill(hfi, RCV_ARRAY, RcvArrayEntry::new().with_write_enable(true).into_bits());
        self.handshake(hfi, "its receive buffer", |driver| {
            driver.read(hfi, RCV_STATUS, ()) & RECEIVE_BUFFER_READY != 0
        })
    }

    fn fill<I: Instance, V: Value>(&mut self, hfi: HfiId, memory: Register<I, V>, bits: u64) {
        let offsets: Vec<_> = I::all().map(|entry| memory.at(entry).offset()).collect();
        for run in offsets.chunk_by(|offset, next| offset + 8 == *next) {
            self.backend.write_registers(hfi, run[0], &vec![bits; run.len()]);
        }
    }

    /// Starts the thermal sensors that do not run yet, as `thermal_init` does. Time passes.
    pub(crate) fn start_sensors(&mut self) -> Result<(), Error> {
        let idle: Vec<_> =
            self.hfis().filter(|&hfi| self.read(hfi, ASIC_CFG_THERM_POLL_EN, ()) == 0).collect();
        for &hfi in &idle {
            for (command, register, data) in SENSOR_START {
                let request = SbusRequest::new().with_receiver(THERMAL_SENSOR).with_command(command);
                self.sbus_request(hfi, request.with_register(register).with_data(data))?;
            }
        }
        if !idle.is_empty() {
            self.wait(CONVERSION);
        }
        idle.into_iter().for_each(|hfi| self.write(hfi, ASIC_CFG_THERM_POLL_EN, (), 1));
        Ok(())
    }

    fn sbus_request(&mut self, hfi: HfiId, request: SbusRequest) -> Result<(), Error> {
        self.write(hfi, ASIC_CFG_SBUS_REQUEST, (), request);
        for go in [true, false] {
            self.write(hfi, ASIC_CFG_SBUS_EXECUTE, (), SbusExecute::new().with_go(go));
            self.handshake(hfi, "its SBus", |driver| {
                driver.read(hfi, ASIC_STS_SBUS_RESULT, ()).done() == go
            })?;
        }
        Ok(())
    }
}
