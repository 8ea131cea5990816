//! Which context a packet belongs to. Nothing here knows of any queue, which is invariant 22.

use hfi1_csr::Slot;
use hfi1_csr::reg::*;

use super::frame::Frame;
use super::reached;
use crate::cards::{Cards, RECEIVER};
use crate::plan::Rng;

/// The receive contexts. The last stays closed.
pub(super) const CONTEXTS: [usize; 4] = [0, 9, 159, 77];
pub(super) const JOB_KEY: u16 = 0x1234;

/// Places in [`CONTEXTS`].
const FOR_VL15: usize = 0;
const FOR_MULTICAST: usize = 1;
const FOR_BYPASS: usize = 2;

const FECN_MAP_OFFSET: usize = 253;
const IPOIB_MAP_OFFSET: usize = 100;

/// The types of the RHF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Expected = 0,
    Eager = 1,
    Ib = 2,
    Bypass = 4,
}

/// Both maps hold places in [`CONTEXTS`].
pub(super) struct Steering {
    qp_map: [usize; 256],
    rsm_map: [usize; 256],
}

impl Steering {
    pub(super) fn new(rng: &mut Rng) -> Self {
        let mut map = || std::array::from_fn(|_| rng.below(13) / 4);
        Self { qp_map: map(), rsm_map: map() }
    }

    /// With the rules that Linux uses for congestion and for IPoIB.
    pub(super) fn program(&self, cards: &mut Cards) {
        for (table, map) in [(RCV_QP_MAP_TABLE, &self.qp_map), (RCV_RSM_MAP_TABLE, &self.rsm_map)] {
            cards.write_bar(
                RECEIVER,
                table.at(Slot::at(0)).offset(),
                &map.map(|place| CONTEXTS[place] as u8),
            );
        }
        let fecn = (0, FECN_MAP_OFFSET, 8 << 44 | 64 << 32 | 133 << 16 | 95, 0x0101_0101);
        let ipoib =
            (2, IPOIB_MAP_OFFSET, 3 << 60 | 248 << 48 | 3 << 44 | 251 << 32 | 80 << 16 | 48, 0x81ff_0203);
        // Each has the number of the type that it matches.
        for (rule, offset, select, wanted) in [fecn, ipoib] {
            cards.set(RECEIVER, RCV_RSM_CFG, rule, rule << 60 | offset << 32 | 1 << rule);
            cards.set(RECEIVER, RCV_RSM_SELECT, rule, select);
            cards.set(RECEIVER, RCV_RSM_MATCH, rule, wanted);
        }
        cards.set(RECEIVER, RCV_VL15, 0, CONTEXTS[FOR_VL15]);
        cards.set(RECEIVER, RCV_MULTICAST, 0, CONTEXTS[FOR_MULTICAST]);
        cards.set(RECEIVER, RCV_BYPASS, 0, 4 << 16 | CONTEXTS[FOR_BYPASS]);
        cards.set(RECEIVER, RCV_CTRL, 0, 0b111_0111);
    }

    /// The place of its context and its type there, or `None` if no open context takes it.
    pub(super) fn route(&self, frame: &Frame) -> Option<(usize, Type)> {
        let header = &frame.header;
        let qp = frame.dword(3) as usize;
        let class = match frame.kdeth() {
            _ if frame.bypass => Type::Bypass,
            None => Type::Ib,
            Some(_) if header[24..26] != JOB_KEY.to_le_bytes() => return None,
            Some(control) if control >> 26 & 3 == 0 => Type::Eager,
            Some(_) => Type::Expected,
        };
        let (place, class) = match class {
            _ if frame.vl == 15 => (FOR_VL15, class),
            Type::Bypass => (FOR_BYPASS, class),
            Type::Expected if qp >> 31 == 1 && header[23] & 0x20 != 0 => {
                reached("a packet diverted by FECN");
                (self.rsm_map[(FECN_MAP_OFFSET + qp % 256) % 256], Type::Eager)
            }
            Type::Ib if qp >> 16 == 0x81 => {
                reached("a packet spread by RSM");
                let entropy =
                    header.iter().chain(&frame.payload).nth(24).map_or(0, |&byte| usize::from(byte));
                (self.rsm_map[IPOIB_MAP_OFFSET + ((entropy / 8 % 8) ^ (entropy % 8))], class)
            }
            Type::Ib if header[2] == 0xc0 => (FOR_MULTICAST, class),
            Type::Ib => (self.qp_map[qp / 2 % 256], class),
            Type::Eager | Type::Expected => (CONTEXTS.iter().position(|&number| number == qp % 256)?, class),
        };
        (place < CONTEXTS.len() - 1).then_some((place, class))
    }
}
