//! Management datagrams, as the kernel's MAD layer is given them.

use std::fmt::{self, Display, Formatter};

use hfi1_wire::mad::{Envelope, MadHeader, class};
use hfi1_wire::{Extension, GRH_BYTES, Packet};

const BASE_VERSIONS: [u8; 2] = [0x01, 0x80];

/// A management datagram that was delivered.
#[derive(Clone, Copy, Debug)]
pub struct Mad {
    /// The datagram's source and destination.
    pub envelope: Envelope,
    /// The common MAD header.
    pub header: MadHeader,
    /// The byte count in the receive completion.
    pub length: usize,
    /// The service channel. The driver maps it to the SL of the same number, unless a manager changes the table.
    pub sl: u8,
    /// The partition key.
    pub pkey: u16,
}

impl Mad {
    /// The MAD in `packet`. `None` for other packets, and for versions and classes that `validate_mad` refuses.
    pub fn of(packet: &Packet) -> Option<Self> {
        let (envelope, header, _) = Envelope::open(packet)?;
        let headers = packet.headers()?;
        let for_qp0 = matches!(header.class, class::SUBNET | class::DIRECTED_SUBNET);
        if !BASE_VERSIONS.contains(&header.base_version) || envelope.dest_qp != u32::from(!for_qp0) {
            return None;
        }
        // Every receive buffer starts with room for a GRH, which the kernel counts in the length.
        let length = GRH_BYTES + headers.payload(Extension::Datagram.bytes())?.len();
        Some(Self { envelope, header, length, sl: headers.sc.0, pkey: headers.pkey()? })
    }

    /// The source LID as the driver reports it, truncated to 16 bits.
    pub(crate) fn slid(&self) -> u16 {
        self.envelope.slid.0 as u16
    }
}

impl Display for Mad {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { envelope, header, length, sl, pkey } = self;
        write!(
            f,
            "?:1 QP{} : RECV WC Status 0 : length {length} : hdr : base_ver {:#04x} class {:#04x} \
             class_ver {:#04x} method {:#04x} status {:#06x} class_specific {:#06x} tid {:#018x} \
             attr_id {:#06x} attr_mod {:#010x} slid {:#010x} src QP{}, sl {sl} pkey {pkey:#06x}",
            envelope.dest_qp,
            header.base_version,
            header.class,
            header.class_version,
            header.method,
            header.status,
            u16::from_be_bytes(header.hops),
            header.transaction,
            header.attribute,
            header.modifier,
            self.slid(),
            envelope.source_qp as u16,
        )
    }
}

#[cfg(test)]
mod tests {
    use hfi1_wire::{Lid, Pool, Vl};

    use super::*;

    fn text(slid: u32, dest_qp: u32, class: u8, body_bytes: usize) -> Option<String> {
        let mut mad =
            vec![0x80, class, 2, 1, 0x80, 0, 1, 2, 0, 0, 0, 1, 0, 0, 0, 9, 0, 0x15, 0, 0, 1, 0, 0, 0];
        mad.resize(MadHeader::BYTES + body_bytes, 0);
        let envelope = Envelope {
            slid: Lid(slid),
            dlid: Lid(2),
            source_qp: 1,
            dest_qp,
            vl: Vl::default(),
            sc: 3,
            pkey: 0xffff,
        };
        Mad::of(&envelope.seal(&mad, &mut Pool::default())).map(|mad| mad.to_string())
    }

    #[test]
    fn the_text_is_the_kernels_with_the_pkey_after_it() {
        assert_eq!(
            text(5, 1, 3, 33).unwrap(),
            "?:1 QP1 : RECV WC Status 0 : length 97 : hdr : base_ver 0x80 class 0x03 class_ver 0x02 method 0x01 \
             status 0x8000 class_specific 0x0102 tid 0x0000000100000009 attr_id 0x0015 attr_mod 0x01000000 \
             slid 0x00000005 src QP1, sl 3 pkey 0xffff"
        );
        let extended = text(0x12_3456, 0, 1, 32).unwrap();
        assert!(extended.contains("length 96 ") && extended.contains("slid 0x00003456"), "{extended}");
    }

    #[test]
    fn a_class_on_the_wrong_qp_is_not_delivered() {
        assert_eq!((text(5, 0, 3, 32), text(5, 1, 0x81, 32), text(5, 2, 3, 32)), (None, None, None));
    }
}
