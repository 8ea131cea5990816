//! The send checks, which contexts and engines share. The comparisons are assumed from how the driver sets them up.

use hfi1_csr::fields::{CheckJobKey, CheckOpcode, MaskedLid};
use hfi1_csr::flags::SendChecks;
use hfi1_csr::reg::*;
use hfi1_csr::{RegisterFile, Sender, Slot};
use hfi1_wire::{Header16, Headers, Lid, LinkHeader, NextHeader, Packet, Vl};

/// One sender's check registers.
struct Rules {
    enabled: SendChecks,
    forbidden_vls: u64,
    job_key: CheckJobKey,
    pkey: u64,
    slid: MaskedLid,
    opcode: CheckOpcode,
}

impl Rules {
    #[inline]
    fn of(regs: &RegisterFile, sender: Sender) -> Self {
        match sender {
            Sender::Pio(context) => Self {
                enabled: regs.get(SEND_CTXT_CHECK_ENABLE, context),
                forbidden_vls: regs.get(SEND_CTXT_CHECK_VL, context),
                job_key: regs.get(SEND_CTXT_CHECK_JOB_KEY, context),
                pkey: regs.get(SEND_CTXT_CHECK_PARTITION_KEY, context),
                slid: regs.get(SEND_CTXT_CHECK_SLID, context),
                opcode: regs.get(SEND_CTXT_CHECK_OPCODE, context),
            },
            Sender::Sdma(engine) => Self {
                enabled: regs.get(SEND_DMA_CHECK_ENABLE, engine),
                forbidden_vls: regs.get(SEND_DMA_CHECK_VL, engine),
                job_key: regs.get(SEND_DMA_CHECK_JOB_KEY, engine),
                pkey: regs.get(SEND_DMA_CHECK_PARTITION_KEY, engine),
                slid: regs.get(SEND_DMA_CHECK_SLID, engine),
                opcode: regs.get(SEND_DMA_CHECK_OPCODE, engine),
            },
        }
    }

    #[inline]
    fn allows_job_key(&self, key: u16) -> bool {
        const PERMISSIVE: u16 = 0xffff;
        (key ^ self.job_key.key()) & self.job_key.mask() == 0
            || key == PERMISSIVE && self.job_key.allow_permissive()
    }
}

/// The enabled checks that `packet` fails.
#[inline(never)]
pub(super) fn failures(regs: &RegisterFile, sender: Sender, packet: &Packet) -> SendChecks {
    let rules = Rules::of(regs, sender);
    if !rules.enabled.contains(SendChecks::ENABLE) {
        return SendChecks::empty();
    }
    let pbc = packet.pbc();
    let vl = packet.vl();
    let by_format = |ib, bypass| if pbc.bypass() { bypass } else { ib };
    let too_small = by_format(SendChecks::TOO_SMALL, SendChecks::BYPASS_TOO_SMALL);

    let mut failed = SendChecks::empty();
    // Nearly every packet passes every check that is enabled, so each costs one branch that is never taken.
    let mut fail_if = |check: SendChecks, is_wrong: bool| {
        if is_wrong && rules.enabled.intersects(check) {
            std::hint::cold_path();
            failed |= check;
        }
    };
    fail_if(SendChecks::VL, rules.forbidden_vls >> vl.into_bits() & 1 != 0);
    fail_if(SendChecks::BYPASS, pbc.bypass());
    fail_if(SendChecks::PBC_TEST, pbc.test_bad_icrc() || pbc.test_end_bad());
    fail_if(SendChecks::STATIC_RATE, pbc.static_rate() != 0);
    fail_if(
        by_format(SendChecks::TOO_LONG, SendChecks::BYPASS_TOO_LONG),
        vl.exists() && packet.wire_bytes() > longest_packet(regs, vl),
    );
    let Some(headers) = packet.headers() else {
        fail_if(too_small, true);
        return failed;
    };

    fail_if(too_small, announces_bth(&headers) && headers.bth.is_none());
    fail_if(
        by_format(SendChecks::VL_MAPPING, SendChecks::BYPASS_VL_MAPPING),
        Vl::from_bits(regs.byte(SEND_SC2VLT, headers.sc.0.into())) != vl,
    );
    fail_if(
        by_format(SendChecks::BAD_LENGTH, SendChecks::BYPASS_BAD_LENGTH),
        headers.declared_bytes() != packet.wire_bytes(),
    );
    if let LinkHeader::Ib(lrh) = headers.link {
        // Directed-route packets keep the permissive LID after the port has its own.
        let directed = vl == Vl::MANAGEMENT && headers.slid() == Lid::PERMISSIVE;
        fail_if(SendChecks::SLID, !directed && !rules.slid.covers(lrh.slid()));
        fail_if(SendChecks::RAW, lrh.next_header() == NextHeader::Raw);
        fail_if(SendChecks::RAW_IPV6, lrh.next_header() == NextHeader::RawIpv6);
        fail_if(SendChecks::GRH, lrh.next_header() == NextHeader::Grh);
    }
    if let Some(bth) = headers.bth {
        fail_if(SendChecks::OPCODE, (bth.opcode().0 ^ rules.opcode.opcode()) & rules.opcode.mask() != 0);
    }
    fail_if(SendChecks::PARTITION_KEY, headers.pkey().is_some_and(|pkey| u64::from(pkey) != rules.pkey));
    if headers.is_kdeth(regs.get(SEND_BTH_QP, ()).prefix()) {
        fail_if(SendChecks::KDETH, true);
        match headers.kdeth() {
            Some(kdeth) => fail_if(SendChecks::JOB_KEY, !rules.allows_job_key(kdeth.job_key())),
            None => fail_if(too_small, true),
        }
    } else {
        fail_if(SendChecks::NON_KDETH, true);
    }
    failed
}

fn announces_bth(headers: &Headers) -> bool {
    match headers.link {
        LinkHeader::Ib(lrh) => matches!(lrh.next_header(), NextHeader::Bth | NextHeader::Grh),
        LinkHeader::Bypass(header) => matches!(header.l4(), Header16::L4_IB_LOCAL | Header16::L4_IB_GLOBAL),
    }
}

/// The longest packet that `vl` allows, in bytes. Each register holds four data VLs, and the second VL15 above them.
fn longest_packet(regs: &RegisterFile, vl: Vl) -> usize {
    let (register, place) = if vl == Vl::MANAGEMENT { (1, 4) } else { (vl.slot() / 4, vl.slot() % 4) };
    (regs.get(SEND_LEN_CHECK, Slot::at(register)) >> (12 * place) & 0xfff) as usize * 4
}
