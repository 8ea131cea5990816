//! The checker's rule that software sets up what a reset leaves undefined.
//!
//! Required by `write_uninitialized_csrs_and_memories`: on a card these memories have bad parity until they are written.

use fixedbitset::FixedBitSet;
use hfi1_bus::Bus;
use hfi1_csr::fields::{Identity, RcvArrayEntry, RcvCtrl};
use hfi1_csr::reg::{ASIC_CFG_THERM_POLL_EN, CCE_REVISION2};
use hfi1_csr::{Csr, Location, RegisterId, RegisterInfo, Write};
use hfi1_trace::Mistake;

const MEMORIES: [RegisterId; 7] = [
    RegisterId::CCE_INT_MAP,
    RegisterId::SEND_CTXT_CREDIT_RETURN_ADDR,
    RegisterId::RCV_HDR_ADDR,
    RegisterId::RCV_HDR_TAIL_ADDR,
    RegisterId::RCV_TID_FLOW_TABLE,
    RegisterId::RCV_ARRAY,
    RegisterId::RCV_QP_MAP_TABLE,
];

/// For each memory, the entries that have not been written since the reset. Empty once the rule has been checked.
pub(crate) struct Unwritten(Vec<(&'static RegisterInfo, FixedBitSet)>);

impl Default for Unwritten {
    fn default() -> Self {
        let memories = RegisterInfo::all().iter().filter(|info| MEMORIES.contains(&info.id));
        let all_of = |info: &'static RegisterInfo| {
            let mut entries = FixedBitSet::with_capacity(info.count);
            entries.insert_range(..);
            (info, entries)
        };
        Self(memories.map(all_of).collect())
    }
}

impl Unwritten {
    #[inline]
    pub(crate) fn written(&mut self, bus: &mut Bus, register: Location, write: &Write) {
        if !self.0.is_empty() {
            self.follow(bus, register, write);
        }
    }

    /// The rule applies when the port is first enabled, since any packet may then lead to any entry.
    #[inline(never)]
    fn follow(&mut self, bus: &mut Bus, register: Location, write: &Write) {
        match write.csr {
            Csr::RCV_CTRL(()) if write.rising::<RcvCtrl>().port_enable() => self.report(bus),
            Csr::RCV_ARRAY(_) if !write.fields::<RcvArrayEntry>().write_enable() => {}
            _ => {
                if let Some((_, entries)) = self.0.iter_mut().find(|(info, _)| info.id == register.info().id)
                {
                    entries.remove(register.index());
                }
            }
        }
    }

    fn report(&mut self, bus: &mut Bus) {
        for (info, entries) in std::mem::take(&mut self.0) {
            if let Some(first) = entries.minimum().and_then(|index| info.instance(index)) {
                bus.mistake(Mistake::Uninitialised(first, entries.count_ones(..) as u32));
            }
        }
        // The simulator has no sensor.
        if bus.regs.get(CCE_REVISION2, ()) == Identity::Silicon
            && bus.regs.get(ASIC_CFG_THERM_POLL_EN, ()) == 0
        {
            bus.mistake(Mistake::NoThermalSensor);
        }
    }
}
