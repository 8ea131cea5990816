//! The link layer's errors: which packets are PortRcv errors, and how `DCC_ERR_FLG` reports an error.

use hfi1_bus::Bus;
use hfi1_csr::fields::DccErrors;
use hfi1_csr::reg::*;
use hfi1_csr::{Instance, RegisterFile, Slot, banks};
use hfi1_trace::DropReason;
use hfi1_wire::{FLIT_BYTES, Headers, Lid, LinkHeader, Packet, Vl, array_at};

/// What a packet may have beside its payload.
const MAX_HEADER_BYTES: usize = 128;

/// Why the link layer refuses a packet. The values are the codes of the driver's `port_rcv_txt`.
#[derive(Clone, Copy)]
#[expect(clippy::enum_variant_names, reason = "they are the driver's names")]
pub(super) enum PortRcvError {
    BadPktLen = 1,
    BadSlid = 4,
    BadDlid = 5,
}

/// Assumed: software checks the LIDs on VL15, where a port may have none yet, and a 16B DLID, for which the register
/// has no room.
#[inline(always)]
pub(super) fn check(regs: &RegisterFile, packet: &Packet, headers: &Headers) -> Result<(), PortRcvError> {
    if packet.wire_bytes().saturating_sub(MAX_HEADER_BYTES)
        > regs.get(DCC_CFG_PORT_CONFIG, ()).mtu_cap_bytes()
    {
        return Err(PortRcvError::BadPktLen);
    }
    match headers.link {
        _ if packet.vl() == Vl::MANAGEMENT => Ok(()),
        LinkHeader::Ib(lrh) if !(1..Lid::FIRST_MULTICAST.0).contains(&lrh.slid().into()) => {
            Err(PortRcvError::BadSlid)
        }
        LinkHeader::Ib(lrh)
            if !packet.is_multicast() && !regs.get(DCC_CFG_PORT_CONFIG1, ()).covers(lrh.dlid()) =>
        {
            Err(PortRcvError::BadDlid)
        }
        LinkHeader::Bypass(_) if !(1..Lid::FIRST_MULTICAST_16B.0).contains(&headers.slid().0) => {
            Err(PortRcvError::BadSlid)
        }
        LinkHeader::Ib(_) | LinkHeader::Bypass(_) => Ok(()),
    }
}

/// Tells the host of `error`, and gives the reason for the trace.
#[cold]
pub(super) fn report(bus: &mut Bus, error: PortRcvError, packet: &Packet, headers: &Headers) -> DropReason {
    let errors = DccErrors::new().with_port_receive(true);
    if is_first(bus.regs, errors) {
        for flit in Slot::all() {
            let bytes = array_at(packet.contents(), flit.index() * FLIT_BYTES).unwrap_or_default();
            bus.regs.set(DCC_ERR_INFO_PORTRCV_HDR, flit, u64::from_le_bytes(bytes));
        }
    }
    raise(bus, errors, error as u8);
    match error {
        PortRcvError::BadPktLen => {
            DropReason::AboveMtuCap(bus.regs.get(DCC_CFG_PORT_CONFIG, ()).mtu_cap_bytes() as u16)
        }
        PortRcvError::BadSlid => DropReason::BadSlid(headers.slid()),
        PortRcvError::BadDlid => DropReason::WrongLid(headers.dlid()),
    }
}

/// Latches and counts `errors`. An info register keeps its `code` until the host has cleared the error.
pub(crate) fn raise(bus: &mut Bus, errors: DccErrors, code: u8) {
    for (has_occurred, info, counter) in [
        (errors.port_receive(), DCC_ERR_INFO_PORTRCV, DCC_ERR_PORTRCV_ERR_CNT),
        (errors.fm_config(), DCC_ERR_INFO_FMCONFIG, DCC_ERR_FMCONFIG_ERR_CNT),
        (errors.uncorrectable(), DCC_ERR_INFO_UNCORRECTABLE, DCC_ERR_UNCORRECTABLE_CNT),
    ] {
        bus.regs.count(counter, (), has_occurred.into());
        if has_occurred && is_first(bus.regs, errors) {
            bus.regs.set(info, (), code.into());
        }
    }
    bus.latch_errors(banks::DCC, (), errors.into_bits());
}

fn is_first(regs: &RegisterFile, errors: DccErrors) -> bool {
    regs.get(DCC_ERR_FLG, ()) & errors.into_bits() == 0
}
