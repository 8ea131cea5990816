//! Packets, spelt out byte by byte. Each has its serial number in its header and in its payload.

use super::steering::{CONTEXTS, JOB_KEY};
use crate::plan::{Anomaly, Kind};

pub(super) const CHECKED_FLOW: u32 = 21;
/// Even, so that a carry from the sequence would show.
pub(super) const GENERATION: u32 = 0x8_1234;
const RECEIVER_LID: u16 = 3;

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub(super) serial: u16,
    pub(super) vl: u8,
    pub(super) bypass: bool,
    pub(super) header: Vec<u8>,
    pub(super) payload: Vec<u8>,
}

impl Frame {
    /// An expected packet has the given `sequence`, unless it is odd in that way.
    pub(super) fn new(kind: Kind, serial: u16, vl: u8, payload_dwords: usize, sequence: u32) -> Self {
        let bth = |opcode: u8, qp: u32, psn: u32| {
            [[opcode, 0, 0x80, 0x01], qp.to_be_bytes(), psn.to_be_bytes()].concat()
        };
        let kdeth = |context: usize, flow: u32, fecn: bool, psn, control: u32, key: u16| {
            let qp = u32::from(fecn) << 31 | 0x80 << 16 | flow << 11 | CONTEXTS[context] as u32;
            [&bth(0xc4, qp, psn)[..], &(1 << 30 | control).to_le_bytes(), &key.to_le_bytes(), &[0x5a; 30]]
                .concat()
        };
        let (transport, dwords) = match kind {
            Kind::Bypass => return Self::bypass(serial, vl, payload_dwords),
            Kind::Verbs { opcode, qp, .. } => {
                let extension =
                    [(0x0a, 16), (0x64, 8)].iter().find(|row| row.0 == opcode).map_or(0, |row| row.1);
                ([bth(opcode, qp, 0), vec![serial as u8; extension]].concat(), payload_dwords)
            }
            Kind::Eager { context, wrong_key } => {
                (kdeth(context, 0, false, 0, 0, JOB_KEY + u16::from(wrong_key)), payload_dwords)
            }
            Kind::Expected { context, tid, halves, offset, suppress, anomaly } => {
                let is = |odd| u32::from(anomaly == Some(odd));
                let psn = (GENERATION + is(Anomaly::StaleGeneration)) << 11
                    | ((sequence + is(Anomaly::SkippedSequence)) % 2048);
                let control = u32::from(suppress) << 29 | halves << 26 | tid << 16 | offset;
                let flow = CHECKED_FLOW - is(Anomaly::UncheckedFlow);
                // Without a payload, a packet whose header is suppressed could not be seen to arrive.
                (kdeth(context, flow, is(Anomaly::Fecn) == 1, psn, control, JOB_KEY), payload_dwords.max(1))
            }
        };
        let dlid = if matches!(kind, Kind::Verbs { multicast: true, .. }) { 0xc001 } else { RECEIVER_LID };
        let length = (2 + transport.len() / 4 + dwords + 1) as u16;
        let lrh = [[vl << 4, 2], dlid.to_be_bytes(), length.to_be_bytes(), (serial + 1).to_be_bytes()];
        Self {
            serial,
            vl,
            bypass: false,
            header: [lrh.concat(), transport].concat(),
            payload: payload(serial, dwords),
        }
    }

    fn bypass(serial: u16, vl: u8, payload_dwords: usize) -> Self {
        let flits = payload_dwords / 2;
        let second = 2 << 29 | u32::from(vl) << 20 | u32::from(RECEIVER_LID);
        let header = [(2 + flits as u32) << 20 | 2, second, 0x8001_0078, serial.into()].map(u32::to_le_bytes);
        Self { serial, vl, bypass: true, header: header.concat(), payload: payload(serial, 2 * flits) }
    }

    pub(super) fn serial_in_header(header: &[u8]) -> u16 {
        match header.len() {
            16 => Self::serial_in_payload(&header[12..]),
            // The SLID, which must not be 0.
            _ => u16::from_be_bytes([header[6], header[7]]) - 1,
        }
    }

    pub(super) fn serial_in_payload(payload: &[u8]) -> u16 {
        u16::from_le_bytes([payload[0], payload[1]])
    }

    fn pbc_dwords(&self) -> usize {
        2 + (self.header.len() + self.payload.len()) / 4
    }

    /// Invariant 7.
    pub(super) fn wire_dwords(&self) -> usize {
        self.pbc_dwords() - if self.bypass { 2 } else { 1 }
    }

    /// What software hands over: a PBC with `flags`, then the packet.
    pub(super) fn image(&self, flags: usize) -> Vec<u8> {
        let pbc = flags | usize::from(self.bypass) << 28 | usize::from(self.vl) << 12 | self.pbc_dwords();
        [&pbc.to_le_bytes()[..], &self.header, &self.payload].concat()
    }

    /// A big-endian dword of the header.
    pub(super) fn dword(&self, index: usize) -> u32 {
        u32::from_be_bytes(self.header.as_chunks().0[index])
    }

    /// The first dword of the KDETH header, if there is one.
    pub(super) fn kdeth(&self) -> Option<u32> {
        (!self.bypass && self.header[13] == 0x80).then(|| self.dword(5).swap_bytes())
    }
}

fn payload(serial: u16, dwords: usize) -> Vec<u8> {
    (0..dwords as u32).flat_map(|index| (index << 16 | u32::from(serial)).to_le_bytes()).collect()
}
