//! What kind of packet has arrived, where its header ends, and what is wrong with it.

use hfi1_csr::RegisterFile;
use hfi1_csr::reg::{RCV_BTH_QP, RCV_BYPASS};
use hfi1_trace::DropReason;
use hfi1_wire::{Bth, HeaderError, Headers, Kdeth, LinkHeader, Packet, Pbc, ReceiveType, Rhf};

/// A packet's kind, with the headers that the later steps need.
#[derive(Clone, Copy)]
pub(crate) enum Class {
    /// A verbs packet. Its opcode says how long its header is.
    Ib {
        bth: Bth,
        header_bytes: usize,
    },
    /// A KDETH packet. Its header goes on from `kdeth_offset` for as long as its context says.
    Kdeth {
        bth: Bth,
        kdeth: Kdeth,
        kdeth_offset: usize,
    },
    Bypass {
        header_bytes: usize,
    },
    Malformed,
}

/// Gives the class, and the RHF as far as the packet alone decides it.
#[inline]
pub(crate) fn classify(
    regs: &RegisterFile,
    packet: &Packet,
    headers: &Headers,
) -> Result<(Class, Rhf), DropReason> {
    let pbc = packet.pbc();
    let rhf = Rhf::new()
        .with_dwords(packet.wire_bytes() / 4)
        .with_sc4(pbc.sc4())
        .with_icrc_error(pbc.test_bad_icrc())
        .with_link_error(pbc.test_end_bad());
    let malformed = |rhf: Rhf| Ok((Class::Malformed, rhf.with_receive_type(ReceiveType::Error)));

    if headers.declared_bytes() != packet.wire_bytes() {
        return malformed(rhf.with_length_error(true));
    }
    if let LinkHeader::Bypass(_) = headers.link {
        let header_bytes = (regs.get(RCV_BYPASS, ()).header_dwords() * 4).min(packet.contents().len());
        return Ok((Class::Bypass { header_bytes }, rhf.with_receive_type(ReceiveType::Bypass)));
    }
    let bth = headers.bth.ok_or(DropReason::TooShort)?;

    let error = if headers.is_kdeth(regs.get(RCV_BTH_QP, ()).prefix()) {
        match headers.kdeth() {
            None => HeaderError::KdethTooShort,
            // Required by `hfi1_fault_tx`, which provokes the error in this way.
            Some(_) if pbc.hcrc_mode() == Pbc::NO_HCRC => HeaderError::Hcrc,
            Some(kdeth) if kdeth.version() != Kdeth::VERSION => HeaderError::KdethVersion,
            Some(kdeth) => {
                let receive_type =
                    if kdeth.tid_control() == 0 { ReceiveType::Eager } else { ReceiveType::Expected };
                return Ok((
                    Class::Kdeth { bth, kdeth, kdeth_offset: headers.rest_offset },
                    rhf.with_receive_type(receive_type),
                ));
            }
        }
    } else {
        match bth.opcode().extension() {
            None => HeaderError::Opcode,
            Some(extension) if extension.bytes() > headers.rest.len() => return Err(DropReason::TooShort),
            Some(extension) => {
                let header_bytes = headers.rest_offset + extension.bytes();
                return Ok((Class::Ib { bth, header_bytes }, rhf.with_receive_type(ReceiveType::Ib)));
            }
        }
    };
    malformed(rhf.with_type_error(error as u8))
}
