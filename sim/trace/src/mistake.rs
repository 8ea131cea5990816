//! The rules of the chip that software can break.

use derive_more::Display;
use hfi1_csr::flags::{SdmaErrors, SendCtxtErrors};
use hfi1_csr::reg::*;
use hfi1_csr::{BusAddr, Engine, Instance, Location, SendContext};
use hfi1_wire::PhysicalState;

use crate::{DmaDirection, DmaFailure};

/// A wrong use of the chip.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mistake {
    /// A store to the buffer of a context that is off or does not exist.
    #[display("PIO store to send context {_0}, which is not enabled")]
    StoreToDisabledContext(usize),
    /// A store to a block that is free, though software cannot know that yet.
    #[display("PIO store to block {_1} of send context {_0}, whose credit has not been returned")]
    BeyondCredits(SendContext, usize),
    /// A read of the send buffers.
    #[display("read of the write-only PIO window at {_0:#x}")]
    PioWindowRead(u64),
    /// An error that halts a send context.
    #[display("send context {_0} halted: {_1}")]
    SendContextHalted(SendContext, SendCtxtErrors),
    /// An error that halts an SDMA engine.
    #[display("SDMA engine {_0} halted: {_1}")]
    EngineHalted(Engine, SdmaErrors),
    /// A descriptor was rewritten while the engine owned it.
    #[display("descriptor {_1} of SDMA engine {_0} changed after the tail had passed it")]
    DescriptorChanged(Engine, usize),
    /// An SDMA tail moved backwards, or past the head.
    #[display("the tail of SDMA engine {engine} moved from {from} to {to}, with the head at {head}")]
    TailPastHead {
        /// The engine whose tail moved.
        engine: Engine,
        /// The old tail.
        from: u16,
        /// The new tail.
        to: u16,
        /// The engine's head.
        head: u16,
    },
    /// A receive context's head moved backwards, or past the tail.
    #[display("the head of receive context {} moved from {from} to {to}, with the tail at {tail}", head.index())]
    HeadPastTail {
        /// The head's register.
        head: Location,
        /// The old head.
        from: u32,
        /// The new head.
        to: u32,
        /// The context's tail.
        tail: u32,
    },
    /// An enabled queue's address or size register changed from the first value to the second.
    #[display("{_0} changed from {_1:#x} to {_2:#x} while its queue is enabled")]
    LiveQueue(Location, u64, u64),
    /// Software made the chip attempt a DMA that failed. The register is the one that leads to the address.
    #[display("DMA {_1} at {_2}: {_3}")]
    Dma(Location, DmaDirection, BusAddr, DmaFailure),
    /// A write that the register ignores.
    #[display("write to read-only {_0}")]
    ReadOnly(Location),
    /// A value that the chip cannot work with.
    #[display("impossible value {_1:#x} in {_0}")]
    ImpossibleValue(Location, u64),
    /// The 8051 was let out of reset with nothing to run.
    #[display("the 8051 was started without authenticated firmware")]
    NoFirmware,
    /// The port was enabled while this entry of a memory, and so many in all, had not been written since the reset.
    #[display("the port was enabled before {_0} had been written; {_1} such entries have no valid parity")]
    Uninitialised(Location, u32),
    /// The port was enabled while nothing guards the chip against overheating.
    #[display("the port was enabled before the thermal sensor had been started")]
    NoThermalSensor,
    /// A request that the link's present state does not allow.
    #[display("physical state {_0:#x} was requested in state {_1}")]
    LinkTransition(u8, PhysicalState),
}

impl Mistake {
    /// The name of the rule that was broken.
    pub fn rule(self) -> &'static str {
        match self {
            Self::StoreToDisabledContext(_) => "pio-disabled-context",
            Self::BeyondCredits(..) => "pio-beyond-credits",
            Self::SendContextHalted(_, SendCtxtErrors::WRITE_OVERFLOW) => "pio-beyond-credits",
            Self::PioWindowRead(_) => "pio-read",
            Self::SendContextHalted(..) => "context-halted",
            Self::EngineHalted(..) => "engine-halted",
            Self::DescriptorChanged(..) => "descriptor-changed",
            Self::TailPastHead { .. } => "tail-past-head",
            Self::HeadPastTail { .. } => "head-past-tail",
            Self::LiveQueue(..) => "live-queue",
            Self::Dma(.., DmaFailure::NoBusMaster) => "dma-without-bus-master",
            Self::Dma(..) => "dma-unmapped",
            Self::ReadOnly(_) => "read-only",
            Self::ImpossibleValue(..) => "impossible-value",
            Self::NoFirmware => "no-firmware",
            Self::Uninitialised(..) | Self::NoThermalSensor => "uninitialised",
            Self::LinkTransition(..) => "link-transition",
        }
    }

    /// The register that the rule is about. Its instance is the context or the engine.
    pub fn register(self) -> Option<Location> {
        Some(match self {
            Self::StoreToDisabledContext(number) => SEND_CTXT_CTRL.at(SendContext::new(number)?),
            Self::BeyondCredits(context, _) => SEND_CTXT_CREDIT_STATUS.at(context),
            Self::PioWindowRead(_) => return None,
            Self::SendContextHalted(context, _) => SEND_CTXT_ERR_STATUS.at(context),
            Self::EngineHalted(engine, _) => SEND_DMA_ENG_ERR_STATUS.at(engine),
            Self::DescriptorChanged(engine, _) | Self::TailPastHead { engine, .. } => {
                SEND_DMA_TAIL.at(engine)
            }
            Self::HeadPastTail { head: register, .. }
            | Self::LiveQueue(register, ..)
            | Self::Dma(register, ..)
            | Self::ReadOnly(register)
            | Self::Uninitialised(register, _)
            | Self::ImpossibleValue(register, _) => register,
            Self::NoThermalSensor => ASIC_CFG_THERM_POLL_EN.at(()),
            Self::NoFirmware => DC_DC8051_CFG_RST.at(()),
            Self::LinkTransition(..) => DC_DC8051_CFG_HOST_CMD_0.at(()),
        })
    }
}
