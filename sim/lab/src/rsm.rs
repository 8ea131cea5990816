//! Receive side mapping rules.

use hfi1_csr::fields::{RsmCfg, RsmMatch, RsmSelect};
use hfi1_csr::reg::{RCV_RSM_CFG, RCV_RSM_MAP_TABLE, RCV_RSM_MATCH, RCV_RSM_SELECT};
use hfi1_csr::{HfiId, Instance, RcvContext, Slot};
use hfi1_wire::ReceiveType;

use crate::error::{invalid, require};
use crate::options::options;
use crate::{Backend, Driver, Error};

const MAP_ENTRIES: usize = 256;

/// Up to eight bits of a packet's headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HeaderBits {
    /// 64 times the big-endian quadword, counted from the link header, plus the lowest bit in it.
    pub offset: usize,
    /// The number of bits, or 0 for none.
    pub width: u32,
}

options! {
    /// Which packets a rule takes, and how it picks one of its contexts.
    RsmRule {
        /// The type of packet.
        packets: ReceiveType = ReceiveType::Ib,
        /// Two fields and the values that they must have.
        matches: [(HeaderBits, u8); 2] = Default::default(),
        /// Two fields whose exclusive or is the index into the contexts.
        index: [HeaderBits; 2] = Default::default(),
    }
}

impl<B: Backend> Driver<B> {
    /// Sets rule `number` of the four. `contexts` is repeated to cover every index. The lowest matching rule wins.
    pub fn steer(
        &mut self,
        hfi: HfiId,
        number: usize,
        rule: RsmRule,
        contexts: &[RcvContext],
    ) -> Result<(), Error> {
        let slot = Slot::new(number).ok_or_else(|| invalid("the rule", number, "0 to 3"))?;
        let [(field1, value1), (field2, value2)] = rule.matches;
        let [index1, index2] = rule.index;
        for HeaderBits { offset, width } in [field1, field2, index1, index2] {
            require(offset < 512, "a field's offset", offset, "0 to 511")?;
            require(width <= 8, "a field's width", width, "0 to 8")?;
        }
        require(!contexts.is_empty(), "the number of contexts", 0, "1 or more")?;
        let first = self.claims[hfi.index()].rsm_map_entries;
        let entries = 1 << index1.width.max(index2.width);
        if first + entries > MAP_ENTRIES {
            return Err(Error::Exhausted(hfi, "map entries for RSM rules"));
        }
        self.claims[hfi.index()].rsm_map_entries += entries;

        for (entry, context) in (first..first + entries).zip(contexts.iter().cycle()) {
            let mut bytes = self.read(hfi, RCV_RSM_MAP_TABLE, Slot::at(entry / 8)).to_le_bytes();
            bytes[entry % 8] = context.index() as u8;
            self.write(hfi, RCV_RSM_MAP_TABLE, Slot::at(entry / 8), u64::from_le_bytes(bytes));
        }
        let select = RsmSelect::new()
            .with_field1_offset(field1.offset)
            .with_field2_offset(field2.offset)
            .with_index1_offset(index1.offset)
            .with_index1_width(index1.width)
            .with_index2_offset(index2.offset)
            .with_index2_width(index2.width);
        self.write(hfi, RCV_RSM_SELECT, slot, select);
        let mask = |field: HeaderBits| ((1_u32 << field.width) - 1) as u8;
        let wanted = RsmMatch::new()
            .with_mask1(mask(field1))
            .with_value1(value1)
            .with_mask2(mask(field2))
            .with_value2(value2);
        self.write(hfi, RCV_RSM_MATCH, slot, wanted);
        let config = RsmCfg::new()
            .with_enable(1 << number)
            .with_map_offset(first as u8)
            .with_packet_type(rule.packets.into_bits());
        self.write(hfi, RCV_RSM_CFG, slot, config);
        Ok(())
    }
}
