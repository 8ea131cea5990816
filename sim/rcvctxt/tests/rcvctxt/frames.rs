//! Packets, built byte by byte so that they do not depend on the unit's own header types.

pub(crate) const JOB_KEY: u16 = 0x1234;

// Bits of the first dword of a KDETH header.
pub(crate) const LARGE_OFFSET: u32 = 1 << 15;
pub(crate) const URGENT: u32 = 1 << 28;
pub(crate) const SUPPRESS: u32 = 1 << 29;

/// A packet as its sender gave it, split where the chip is to split it.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub(crate) pbc: u64,
    pub(crate) header: Vec<u8>,
    pub(crate) payload: Vec<u8>,
}

fn pattern(bytes: usize, tag: u32) -> Vec<u8> {
    (0..bytes).map(|at| (1 + at + at / 251 + tag as usize * 37) as u8).collect()
}

/// The fields of a 9B packet.
#[derive(Clone, Debug)]
pub(crate) struct Ib {
    pub(crate) sc: u8,
    pub(crate) dlid: u16,
    pub(crate) grh: bool,
    pub(crate) opcode: u8,
    pub(crate) pkey: u16,
    pub(crate) fecn: bool,
    pub(crate) qp: u32,
    pub(crate) psn: u32,
    pub(crate) extension: Vec<u8>,
    pub(crate) payload: usize,
}

impl Ib {
    /// An RC send to a QP that the rig's map gives to `context`.
    pub(crate) fn send(context: usize, payload: usize) -> Self {
        let qp = 2 * context as u32;
        let extension = Vec::new();
        Self {
            sc: 0,
            dlid: 2,
            grh: false,
            opcode: 4,
            pkey: 0x8001,
            fecn: false,
            qp,
            psn: 0,
            extension,
            payload,
        }
    }

    /// A KDETH packet of version 1, with `flags` in the first of its nine dwords.
    pub(crate) fn kdeth(context: usize, flags: u32, payload: usize) -> Self {
        let extension =
            [&(1 << 30 | flags).to_le_bytes()[..], &JOB_KEY.to_le_bytes(), &pattern(30, 7)].concat();
        Self { opcode: 0xc1, qp: 0x80_0000 | context as u32, extension, ..Self::send(0, payload) }
    }

    pub(crate) fn frame(&self) -> Frame {
        let grh = pattern(if self.grh { 40 } else { 0 }, 3);
        let dwords = (8 + grh.len() + 12 + self.extension.len() + self.payload + 4) as u16 / 4;
        let header = [
            &[self.sc << 4, 2 + u8::from(self.grh)][..],
            &self.dlid.to_be_bytes(),
            &dwords.to_be_bytes(),
            &[0, 1],
            &grh,
            &[self.opcode, 0],
            &self.pkey.to_be_bytes(),
            &(u32::from(self.fecn) << 31 | self.qp).to_be_bytes(),
            &self.psn.to_be_bytes(),
            &self.extension,
        ];
        Frame {
            pbc: u64::from(self.sc >> 4) << 30,
            header: header.concat(),
            payload: pattern(self.payload, self.psn),
        }
    }
}

/// The first KDETH dword of an expected packet.
pub(crate) fn tid(pair: u32, halves: u32, offset: u32) -> u32 {
    halves << 26 | pair << 16 | offset
}

/// A 16B packet of 64 bytes. To VNIC, `switch` is the id of a virtual switch.
pub(crate) fn bypass(sc: u8, l4: u8, entropy: u16, switch: u8) -> Frame {
    let dwords = [8 << 20 | 1, 2 << 29 | u32::from(sc) << 20 | 2, l4.into(), entropy.into()];
    let mut payload = pattern(48, 0);
    payload[2] = switch;
    Frame { pbc: 1 << 28, header: dwords.map(u32::to_le_bytes).concat(), payload }
}
