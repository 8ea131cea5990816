//! Choosing a packet's context, from the packet and the registers alone.
//!
//! The order of the steps is assumed. It satisfies every configuration that the driver makes.

use hfi1_csr::reg::{
    DCC_CFG_SC_VL_TABLE, RCV_BYPASS, RCV_CTRL, RCV_HDR_SIZE, RCV_KEY_CTRL, RCV_MULTICAST, RCV_PARTITION_KEY,
    RCV_QP_MAP_TABLE, RCV_VL15,
};
use hfi1_csr::{Instance, RcvContext, RegisterFile, Slot};
use hfi1_trace::DropReason;
use hfi1_wire::{HeaderError, Packet, ReceiveType, Rhf, Sc, Vl};

use crate::classify::{Class, classify};
use crate::rsm;

/// Where a packet goes.
pub(crate) struct Route {
    pub(crate) context: RcvContext,
    pub(crate) class: Class,
    /// The flags, as far as they do not depend on the context's queues.
    pub(crate) rhf: Rhf,
    /// How much of the packet is header.
    pub(crate) header_bytes: usize,
    pub(crate) rsm_rule: Option<u8>,
}

#[inline]
pub(crate) fn route(regs: &RegisterFile, packet: &Packet) -> Result<Route, DropReason> {
    let control = regs.get(RCV_CTRL, ());
    if !control.port_enable() || regs.frozen() || packet.pbc().bypass() && !control.bypass() {
        return Err(DropReason::ReceiveDisabled);
    }
    let headers = packet.headers().ok_or(DropReason::TooShort)?;
    let (class, mut rhf) = classify(regs, packet, &headers)?;
    let on_vl15 = lane_of(regs, headers.sc) == Vl::MANAGEMENT;

    // Software checks the P_Keys of 16B packets and of QP0 itself.
    if let Class::Ib { bth, .. } | Class::Kdeth { bth, .. } = class
        && control.check_pkey()
        && !on_vl15
        && !is_member(regs, bth.pkey())
    {
        return Err(DropReason::PartitionKey(bth.pkey()));
    }

    let by_rsm = if control.rsm() && !on_vl15 { rsm::steer(regs, rhf.receive_type(), packet) } else { None };
    let number = match (class, by_rsm) {
        (Class::Malformed, _) => return Ok(to_error_context(packet, rhf)),
        _ if on_vl15 => regs.get(RCV_VL15, ()) as u8,
        (_, Some((_, number))) => number,
        _ => default_context(regs, class, packet),
    };
    if by_rsm.is_some() && rhf.receive_type() == ReceiveType::Expected {
        // Required by the FECN rule: software must see the header of a packet that met congestion.
        rhf.set_receive_type(ReceiveType::Eager);
    }

    let error = |error: HeaderError| Ok(to_error_context(packet, rhf.with_type_error(error as u8)));
    let (context, header_bytes) = match (class, RcvContext::new(number.into())) {
        // Required by `hfi1_vnic_bypass_rcv`, which looks for the whole packet in the eager buffer.
        (Class::Bypass { .. }, Some(context)) if by_rsm.is_some() => (context, 0),
        (Class::Ib { header_bytes, .. } | Class::Bypass { header_bytes }, Some(context)) => {
            (context, header_bytes)
        }
        (Class::Kdeth { kdeth, kdeth_offset, .. }, Some(context)) => {
            let key = regs.get(RCV_KEY_CTRL, context);
            if key.enable() && key.job_key() != kdeth.job_key() {
                return Err(DropReason::JobKey(context, kdeth.job_key()));
            }
            (context, kdeth_offset + 4 * regs.get(RCV_HDR_SIZE, context) as usize)
        }
        (Class::Kdeth { .. }, None) => return error(HeaderError::Context),
        (Class::Ib { .. } | Class::Bypass { .. } | Class::Malformed, _) => {
            return Err(DropReason::NoSuchContext(number));
        }
    };
    if header_bytes > packet.contents().len() {
        return error(HeaderError::KdethTooShort);
    }
    Ok(Route { context, class, rhf, header_bytes, rsm_rule: by_rsm.map(|(rule, _)| rule) })
}

#[inline]
fn default_context(regs: &RegisterFile, class: Class, packet: &Packet) -> u8 {
    match class {
        Class::Bypass { .. } => regs.get(RCV_BYPASS, ()).context(),
        _ if packet.is_multicast() => regs.get(RCV_MULTICAST, ()) as u8,
        Class::Kdeth { bth, .. } => bth.qp() as u8,
        Class::Ib { bth, .. } if regs.get(RCV_CTRL, ()).qp_map() => {
            regs.byte(RCV_QP_MAP_TABLE, (bth.qp() >> 1 & 0xff) as usize)
        }
        Class::Ib { .. } | Class::Malformed => 0,
    }
}

/// Routes a malformed packet: context 0 gets its start, for the driver to log.
fn to_error_context(packet: &Packet, rhf: Rhf) -> Route {
    const LOGGED_BYTES: usize = 56;
    Route {
        context: RcvContext::default(),
        class: Class::Malformed,
        rhf: rhf.with_receive_type(ReceiveType::Error),
        header_bytes: packet.contents().len().min(LOGGED_BYTES),
        rsm_rule: None,
    }
}

fn lane_of(regs: &RegisterFile, Sc(sc): Sc) -> Vl {
    Vl::from_bits(regs.byte(DCC_CFG_SC_VL_TABLE, usize::from(sc / 2)) >> (sc % 2 * 4))
}

/// Whether `pkey` is in the port's table. The packet or the entry must be a full member, which bit 15 says.
fn is_member(regs: &RegisterFile, pkey: u16) -> bool {
    let admits = |entry: u16| (entry ^ pkey) & 0x7fff == 0 && (entry | pkey) & 0x8000 != 0;
    let has_it = |entries: u64| (0..4).any(|index| admits((entries >> (16 * index)) as u16));
    pkey & 0x7fff != 0 && Slot::all().any(|word| has_it(regs.get(RCV_PARTITION_KEY, word)))
}
