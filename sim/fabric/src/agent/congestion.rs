//! The attributes of congestion control.

use hfi1_wire::attributes::{Attribute, SwitchCongestion};
use zerocopy::IntoBytes;

use super::{Refusal, Request, Visit};
use crate::port::{Marking, PortNumber};

/// The flag of a port's record in SwitchPortCongestionSetting that says that it has one.
const VALID: u8 = 0x80;

impl Visit<'_> {
    pub(super) fn congestion(&mut self, request: &Request) -> Result<Vec<u8>, Refusal> {
        let kept = &mut self.agent.congestion;
        if request.is_set {
            let asked = SwitchCongestion::parse(&request.data).ok_or(Refusal::BadValue)?;
            let has = |flag| asked.valid.get() & flag != 0;
            if has(SwitchCongestion::STARVATION) && asked.starvation_threshold != 0 {
                return Err(Refusal::NotModelled);
            }
            kept.valid = asked.valid;
            if has(SwitchCongestion::VICTIMS) {
                kept.victims = asked.victims;
            }
            if has(SwitchCongestion::THRESHOLD) {
                (kept.threshold, kept.least_blocks) = (asked.threshold, asked.least_blocks);
            }
            if has(SwitchCongestion::INTERVAL) {
                kept.interval = asked.interval;
            }
            for number in PortNumber::all().skip(1) {
                let marking = &mut self.ports[number].egress.marking;
                (marking.threshold, marking.least_blocks) = (kept.threshold >> 4, kept.least_blocks);
                marking.interval = kept.interval.get();
                marking.marks_as_victim = kept.victims[3].get() & number.bit() != 0;
            }
        }
        Ok(kept.as_bytes().to_vec())
    }

    pub(super) fn port_congestion(&self, request: &Request) -> Result<Vec<u8>, Refusal> {
        let (first, count) = (request.bits(0, 8), request.count(4)?);
        if first + count > PortNumber::COUNT {
            return Err(Refusal::BadValue);
        }
        let record = |number| {
            let Marking { threshold, least_blocks, interval, .. } = self.ports[number].egress.marking;
            let [high, low] = interval.to_be_bytes();
            [VALID | threshold, least_blocks, high, low]
        };
        Ok(PortNumber::all().skip(first).take(count).flat_map(record).collect())
    }
}
