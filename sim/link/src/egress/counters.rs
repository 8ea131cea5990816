//! Counting the packets that leave, in the chip's counters and in the twin's own.

use hfi1_bus::Bus;
use hfi1_csr::Sender;
use hfi1_csr::flags::send_counter;
use hfi1_csr::reg::*;
use hfi1_wire::Packet;

#[inline]
pub(super) fn count_sent(bus: &mut Bus, sender: Sender, packet: &Packet) {
    let lane = packet.vl().slot();
    bus.regs.count(SEND_COUNTER_ARRAY64, send_counter::PACKETS, 1);
    bus.regs.count(SEND_COUNTER_ARRAY64, send_counter::DWORDS, packet.wire_bytes() / 4);
    bus.regs.count(SEND_COUNTER_ARRAY64, send_counter::vl_packets(lane), 1);
    bus.regs.count(SEND_COUNTER_ARRAY64, send_counter::vl_flits(lane), packet.flits());
    bus.regs.count(DCC_PRF_PORT_XMIT_PKTS_CNT, (), 1);
    bus.regs.count(DCC_PRF_PORT_XMIT_DATA_CNT, (), packet.flits());
    bus.regs.count(DC_LCB_PRF_TX_FLIT_CNT, (), packet.flits());
    if packet.is_multicast() {
        bus.regs.count(DCC_PRF_PORT_XMIT_MULTICAST_CNT, (), 1);
    }
    if packet.is_management() {
        bus.counters.mad_packets += 1;
        return;
    }
    bus.counters.tx_bytes += packet.wire_bytes() as u64;
    match sender {
        Sender::Pio(_) => bus.counters.pio_packets += 1,
        Sender::Sdma(_) => bus.counters.sdma_packets += 1,
    }
}
