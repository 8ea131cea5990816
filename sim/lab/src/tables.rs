//! The port-wide settings that Linux and a subnet manager make between them.

use hfi1_csr::fields::{KdethPrefix, MaskedLid, RcvCtrl, SendCtrl, VlWeight};
use hfi1_csr::reg::*;
use hfi1_csr::{HfiId, Instance, RcvContext, Slot};
use hfi1_fabric::lid_of;
use hfi1_wire::Vl;

use crate::header::{DEFAULT_PKEY, KDETH_PREFIX};
use crate::{Backend, Driver, MTU};

/// The longest headers and the ICRC, which the length check allows beside the MTU.
const OVERHEAD_BYTES: usize = 124;

pub(crate) const SENDING: SendCtrl = SendCtrl::new().with_enable(true).with_arbiter(true);
pub(crate) const RECEIVING: RcvCtrl = RcvCtrl::new()
    .with_port_enable(true)
    .with_qp_map(true)
    .with_check_pkey(true)
    .with_rsm(true)
    .with_extended_psn(true);

/// The one LID that `hfi` may use and answers to.
pub(crate) fn own_lid(hfi: HfiId) -> MaskedLid {
    MaskedLid::new().with_lid(lid_of(hfi).0 as u16).with_mask(u16::MAX)
}

impl<B: Backend> Driver<B> {
    pub(crate) fn fill_tables(&mut self, hfi: HfiId) {
        // SC n travels on VL n, both ways.
        self.write_array(hfi, SEND_SC2VLT, &std::array::from_fn::<u8, 16, _>(|sc| sc as u8));
        self.write(hfi, DCC_CFG_SC_VL_TABLE, Slot::at(0), 0xfedc_ba98_7654_3210);
        let longest: u64 = (0..5).map(|place| ((MTU + OVERHEAD_BYTES) as u64 / 4) << (12 * place)).sum();
        self.write(hfi, SEND_LEN_CHECK, Slot::at(0), longest % (1 << 48));
        self.write(hfi, SEND_LEN_CHECK, Slot::at(1), longest);
        for vl in Vl::data() {
            let turn = VlWeight::new().with_vl(vl.into_bits()).with_blocks(1);
            self.write(hfi, SEND_LOW_PRIORITY_LIST, Slot::at(vl.slot()), turn);
        }

        // QPs 2n and 2n + 1 go to receive context n.
        let map: [u8; 256] = std::array::from_fn(|entry| RcvContext::new(entry).map_or(0, |_| entry as u8));
        self.write_array(hfi, RCV_QP_MAP_TABLE, &map);
        self.write(hfi, RCV_PARTITION_KEY, Slot::at(0), DEFAULT_PKEY.into());
        let prefix = KdethPrefix::new().with_prefix(KDETH_PREFIX);
        self.write(hfi, SEND_BTH_QP, (), prefix);
        self.write(hfi, RCV_BTH_QP, (), prefix);
    }
}
