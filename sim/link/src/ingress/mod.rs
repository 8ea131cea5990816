//! The port's receiving side: the buffer whose room the neighbour's credits stand for.

pub(crate) mod errors;
mod faults;

use hfi1_bus::{Bus, Transfer};
use hfi1_csr::flags::rcv_counter;
use hfi1_csr::reg::*;
use hfi1_csr::{RegisterFile, Slot};
use hfi1_trace::DropReason;
use hfi1_wire::LogicalState;
use hfi1_wire::{Headers, Packet, RECEIVE_BUFFER_BLOCKS, Signal, Vl};

use crate::cable::Cable;

use self::faults::HeldPackets;

#[derive(Default)]
pub(crate) struct Ingress {
    buffered_blocks: u32,
    /// For each VL, the blocks of duplicates, for which the neighbour has spent no credits.
    duplicate_blocks: [u32; Vl::LANES],
    held_back: HeldPackets,
}

impl Ingress {
    #[inline]
    pub(crate) fn wake(&mut self, bus: &mut Bus, cable: &mut Cable, state: LogicalState) {
        while let Some(packet) = cable.next_packet(&mut bus.clock, bus.timing) {
            self.buffered_blocks += packet.credits();
            if self.held_back.is_needed(bus) {
                self.apply_faults(bus, cable, state, packet);
            } else {
                self.accept(bus, cable, state, packet);
            }
        }
    }

    #[inline(always)]
    fn accept(&mut self, bus: &mut Bus, cable: &mut Cable, state: LogicalState, packet: Packet) {
        match self.admit(bus, state, &packet) {
            Ok(()) => bus.hand_over(Transfer::Arrived(packet)),
            Err(reason) => {
                bus.regs.count(DCC_ERR_DROPPED_PKT_CNT, (), 1);
                self.discard(bus, cable, state, packet, reason);
            }
        }
    }

    fn discard(
        &mut self,
        bus: &mut Bus,
        cable: &mut Cable,
        state: LogicalState,
        packet: Packet,
        reason: DropReason,
    ) {
        bus.count_incoming_drop(&packet, reason);
        self.release(bus, cable, state, packet);
    }

    #[inline(always)]
    fn admit(&self, bus: &mut Bus, state: LogicalState, packet: &Packet) -> Result<(), DropReason> {
        if state < if packet.vl() == Vl::MANAGEMENT { LogicalState::Init } else { LogicalState::Armed } {
            return Err(DropReason::PortState(state));
        }
        let headers = packet.headers();
        count(bus.regs, packet, headers.as_ref());
        if self.buffered_blocks > RECEIVE_BUFFER_BLOCKS {
            bus.regs.count(RCV_COUNTER_ARRAY32, rcv_counter::BUF_OVFL, 1);
            return Err(DropReason::BufferOverflow);
        }
        let Some(headers) = headers else { return Ok(()) };
        errors::check(bus.regs, packet, &headers)
            .map_err(|error| errors::report(bus, error, packet, &headers))
    }

    #[inline]
    pub(crate) fn release(&mut self, bus: &mut Bus, cable: &mut Cable, state: LogicalState, packet: Packet) {
        let duplicates = &mut self.duplicate_blocks[packet.vl().slot()];
        let blocks = packet.credits().saturating_sub(*duplicates);
        *duplicates -= packet.credits() - blocks;
        self.buffered_blocks -= blocks;
        if state != LogicalState::Down && blocks != 0 {
            bus.regs.count(DCC_PRF_TX_FLOW_CRTL_CNT, (), 1);
            cable.transmit(bus, Signal::credits(packet.vl(), blocks));
        }
        bus.pool.recycle(packet);
    }
}

#[inline]
fn count(regs: &mut RegisterFile, packet: &Packet, headers: Option<&Headers>) {
    let lane = Slot::at(packet.vl().slot());
    regs.count(DCC_PRF_PORT_RCV_PKTS_CNT, (), 1);
    regs.count(DCC_PRF_PORT_RCV_DATA_CNT, (), packet.flits());
    regs.count(DCC_PRF_PORT_VL_RCV_PKTS_CNT, lane, 1);
    regs.count(DCC_PRF_PORT_VL_RCV_DATA_CNT, lane, packet.flits());
    regs.count(DC_LCB_PRF_RX_FLIT_CNT, (), packet.flits());
    if packet.pbc().test_end_bad() {
        regs.count(DCC_ERR_RCVREMOTE_PHY_ERR_CNT, (), 1);
    }
    let Some(headers) = headers else { return };
    let (fecn, becn) = headers.congestion().unwrap_or_default();
    if packet.is_multicast() {
        regs.count(DCC_PRF_PORT_RCV_MULTICAST_PKT_CNT, (), 1);
    }
    if fecn {
        regs.count(DCC_PRF_PORT_RCV_FECN_CNT, (), 1);
        regs.count(DCC_PRF_PORT_VL_RCV_FECN_CNT, lane, 1);
    }
    if becn {
        regs.count(DCC_PRF_PORT_RCV_BECN_CNT, (), 1);
        regs.count(DCC_PRF_PORT_VL_RCV_BECN_CNT, lane, 1);
    }
}
