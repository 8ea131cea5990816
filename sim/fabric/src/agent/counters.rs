//! The performance agent. Its records have the layouts of those that the driver's `mad.c` gives for an HFI.

use hfi1_bus::World;
use hfi1_time::Span;
use hfi1_wire::attributes::{Attribute, ClassPortInfo};
use hfi1_wire::mad::OPA_VERSION;
use hfi1_wire::{FLIT_BYTES, Vl, array_at};
use zerocopy::{FromZeros, IntoBytes};

use super::{Answer, Refusal, Request};
use crate::port::{LaneCounters, Port, PortCounters, PortNumber, Ports};

const PORT_STATUS: u16 = 0x40;
const CLEAR_PORT_STATUS: u16 = 0x41;
const DATA_PORT_COUNTERS: u16 = 0x42;
const ERROR_PORT_COUNTERS: u16 = 0x43;
const ERROR_INFO: u16 = 0x44;

/// Most requests start with a mask of 256 ports, whose last quadword has ours, and with two further words.
const OUR_PORTS: usize = 24;
const SELECTION: usize = 32;
const MASKS_BYTES: usize = 40;
const ERROR_INFO_BYTES: usize = 72;
const EXCELLENT_QUALITY: u8 = 5;

pub(crate) fn answer_for_counters(ports: &mut Ports, world: &World, request: &Request) -> Answer {
    for number in PortNumber::all() {
        let Port { egress, counters, .. } = &mut ports[number];
        egress.count_waits(world.scheduler.now(), counters);
    }
    let data = &request.data;
    let word_at = |offset| u32::from_be_bytes(array_at(data, offset).unwrap_or_default());
    let port_mask = u64::from_be_bytes(array_at(data, OUR_PORTS).unwrap_or_default());
    let chosen = || PortNumber::all().filter(move |port| port_mask & port.bit() != 0);
    let flit = world.timing.link_rate.time_for(FLIT_BYTES);
    let mut reply = Reply { bytes: data[..MASKS_BYTES].to_vec(), flit, vl_mask: word_at(SELECTION) };
    match (request.attribute, request.is_set) {
        (ClassPortInfo::ID, false) => {
            let mut info = ClassPortInfo::new_zeroed();
            (info.base_version, info.class_version) = (OPA_VERSION, OPA_VERSION);
            reply.bytes = info.as_bytes().to_vec();
        }
        (PORT_STATUS, false) => {
            let number = PortNumber::new(data[0]).ok_or(Refusal::BadValue)?;
            reply = Reply { bytes: data[..8].to_vec(), flit, vl_mask: word_at(4) };
            reply.put_status(&ports[number]);
        }
        (CLEAR_PORT_STATUS, true) => chosen()
            .for_each(|number| ports[number].counters.clear(|counters| clear(counters, word_at(SELECTION)))),
        (DATA_PORT_COUNTERS, false) => {
            chosen().for_each(|number| reply.put_data_record(number, &ports[number]))
        }
        (ERROR_PORT_COUNTERS, false) => {
            chosen().for_each(|number| reply.put_error_record(number, &ports[number]))
        }
        // Nothing is kept of an error but its count.
        (ERROR_INFO, _) => chosen().for_each(|number| reply.put_padded(&[number.0], ERROR_INFO_BYTES)),
        _ => return Err(Refusal::NotModelled.into()),
    }
    if reply.bytes.len() <= data.len() { Ok(reply.bytes) } else { Err(Refusal::BadValue.into()) }
}

struct Reply {
    bytes: Vec<u8>,
    /// The unit of a wait.
    flit: Span,
    vl_mask: u32,
}

impl Reply {
    fn put_status(&mut self, port: &Port) {
        self.put_data(&port.counters);
        self.put_errors(&port.counters);
        self.put_padded(&[0, quality(port)], 8);
        for lane in self.lanes(port) {
            self.put_lane(&lane);
            self.put([lane.discards]);
        }
    }

    fn put_data_record(&mut self, number: PortNumber, port: &Port) {
        self.bytes.extend([number.0, 0, 0, 0, 0, 0, 0, quality(port)]);
        self.put_data(&port.counters);
        self.put([errors(&port.counters).iter().sum::<u64>() + port.counters.link_downs]);
        self.lanes(port).for_each(|lane| self.put_lane(&lane));
    }

    fn put_error_record(&mut self, number: PortNumber, port: &Port) {
        self.put_padded(&[number.0], 8);
        self.put_errors(&port.counters);
        self.put_padded(&[], 8);
        self.lanes(port).for_each(|lane| self.put([lane.discards]));
    }

    fn put_data(&mut self, counters: &PortCounters) {
        let all = counters.totals();
        self.put([all.sent_flits, all.received_flits, all.sent_packets, all.received_packets]);
        self.put([counters.sent_multicast, counters.received_multicast, self.flits(all.wait)]);
        self.put_congestion(&all);
    }

    fn put_lane(&mut self, lane: &LaneCounters) {
        self.put([
            lane.sent_flits,
            lane.received_flits,
            lane.sent_packets,
            lane.received_packets,
            self.flits(lane.wait),
        ]);
        self.put_congestion(lane);
    }

    /// The counters between the discards and the marks are of received FECNs and BECNs, and of bubbles. They are 0.
    fn put_congestion(&mut self, lane: &LaneCounters) {
        self.put([lane.congestion_discards, 0, 0, 0, 0, 0, 0, lane.marks]);
    }

    /// The last quadword has the link's recoveries above its downs.
    fn put_errors(&mut self, counters: &PortCounters) {
        self.put(errors(counters));
        self.put([counters.link_downs.min(u32::MAX.into())]);
    }

    fn lanes<'a>(&self, port: &'a Port) -> impl Iterator<Item = LaneCounters> + use<'a> {
        let mask = self.vl_mask;
        (0..32).filter(move |number| mask >> number & 1 != 0).map(|number| {
            let vl = Vl::all().find(|vl| vl.into_bits() == number);
            vl.map(|vl| port.counters.lanes[vl.slot()]).unwrap_or_default()
        })
    }

    fn flits(&self, wait: Span) -> u64 {
        wait.as_picos() / self.flit.as_picos().max(1)
    }

    fn put(&mut self, counters: impl IntoIterator<Item = u64>) {
        self.bytes.extend(counters.into_iter().flat_map(u64::to_be_bytes));
    }

    fn put_padded(&mut self, start: &[u8], bytes: usize) {
        self.bytes.extend(start.iter().copied().chain(std::iter::repeat(0)).take(bytes));
    }
}

/// No link has physical errors, and no packet is malformed.
fn errors(counters: &PortCounters) -> [u64; 9] {
    let PortCounters { inbound_violations, relay_errors, outbound_violations, overruns, .. } = *counters;
    [inbound_violations, relay_errors, counters.totals().discards, outbound_violations, 0, 0, 0, overruns, 0]
}

fn quality(port: &Port) -> u8 {
    if port.link.is_up() { EXCELLENT_QUALITY } else { 0 }
}

/// The `mask` has a bit for each counter, as in the driver's `enum counter_selects`.
fn clear(counters: &mut PortCounters, mask: u32) {
    fn clear_if<T: Default>(mask: u32, bit: u32, counter: &mut T) {
        if mask >> bit & 1 != 0 {
            *counter = T::default();
        }
    }
    for lane in &mut counters.lanes {
        clear_if(mask, 31, &mut lane.sent_flits);
        clear_if(mask, 30, &mut lane.received_flits);
        clear_if(mask, 29, &mut lane.sent_packets);
        clear_if(mask, 28, &mut lane.received_packets);
        clear_if(mask, 25, &mut lane.wait);
        clear_if(mask, 24, &mut lane.congestion_discards);
        clear_if(mask, 17, &mut lane.marks);
        clear_if(mask, 14, &mut lane.discards);
    }
    clear_if(mask, 25, &mut counters.wait);
    let PortCounters { sent_multicast, received_multicast, inbound_violations, relay_errors, .. } = counters;
    for (bit, counter) in
        [(27, sent_multicast), (26, received_multicast), (16, inbound_violations), (15, relay_errors)]
    {
        clear_if(mask, bit, counter);
    }
    for (bit, counter) in
        [(13, &mut counters.outbound_violations), (9, &mut counters.overruns), (6, &mut counters.link_downs)]
    {
        clear_if(mask, bit, counter);
    }
}
