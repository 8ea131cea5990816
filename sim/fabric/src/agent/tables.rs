//! The attributes that are tables in blocks: forwarding, SC to SC, and P_Keys.

use std::ops::Range;

use zerocopy::big_endian::{U16, U64};
use zerocopy::{FromBytes, IntoBytes};

use super::{Refusal, Request, Visit};
use crate::forwarding::{LINEAR_ENTRIES, MULTICAST_ENTRIES, NO_PORT};
use crate::port::{ChannelMap, IDENTITY_MAP, PortNumber};

const BLOCK_BYTES: usize = 64;

/// The entries that a request covers, in a table of `cap` with `in_block` to a block.
fn entries(request: &Request, block_bits: u32, in_block: usize, cap: usize) -> Result<Range<usize>, Refusal> {
    let first = request.bits(0, block_bits) * in_block;
    let entries = first..first + request.count(BLOCK_BYTES)? * in_block;
    if entries.end <= cap { Ok(entries) } else { Err(Refusal::BadValue) }
}

/// These `entries` of a table that is `blank` beyond its length.
fn grown<T: Copy>(table: &mut Vec<T>, entries: Range<usize>, blank: T) -> &mut [T] {
    table.resize(table.len().max(entries.end), blank);
    &mut table[entries]
}

impl Visit<'_> {
    pub(super) fn linear_forwarding(&mut self, request: &Request) -> Result<Vec<u8>, Refusal> {
        // A Set of all blocks at once, which opa-fm does not use.
        if request.bits(18, 1) != 0 {
            return Err(Refusal::NotModelled);
        }
        let ports = grown(&mut self.forwarding.linear, entries(request, 18, 64, LINEAR_ENTRIES)?, NO_PORT);
        if request.is_set {
            ports.copy_from_slice(&request.data[..ports.len()]);
        }
        Ok(ports.to_vec())
    }

    pub(super) fn multicast_forwarding(&mut self, request: &Request) -> Result<Vec<u8>, Refusal> {
        // Only the first position has any ports.
        match (request.bits(22, 2), request.bits(20, 1)) {
            (0, 0) => {}
            (0, _) => return Err(Refusal::NotModelled),
            _ => return Err(Refusal::BadValue),
        }
        let masks = grown(&mut self.forwarding.multicast, entries(request, 20, 8, MULTICAST_ENTRIES)?, 0);
        if request.is_set {
            masks
                .iter_mut()
                .zip(request.data.as_chunks().0)
                .for_each(|(mask, bytes)| *mask = u64::from_be_bytes(*bytes));
        }
        Ok(masks.iter().flat_map(|&mask| U64::new(mask).to_bytes()).collect())
    }

    pub(super) fn partitions(&mut self, request: &Request) -> Result<Vec<u8>, Refusal> {
        let number = PortNumber::new(request.bits(16, 8) as u8).ok_or(Refusal::BadValue)?;
        let port = &mut self.ports[number];
        entries(request, 11, port.settings.pkeys.len(), port.settings.pkeys.len())?;
        if let (true, Ok((pkeys, _))) = (request.is_set, <[U16; 32]>::read_from_prefix(&request.data)) {
            (port.settings.pkeys, port.is_configured) = (pkeys.map(U16::get), true);
        }
        Ok(port.settings.pkeys.map(U16::new).as_bytes().to_vec())
    }

    /// The blocks are for one egress port after the other, or with the flag for all egress ports, for one ingress port
    /// after the other. With the flag for all ingress ports, each block counts for those above too.
    pub(super) fn sc_to_sc(&mut self, request: &Request) -> Result<Vec<u8>, Refusal> {
        let count = request.count(size_of::<ChannelMap>())?;
        let [is_all_ingress, is_all_egress] = [17, 16].map(|bit| request.bits(bit, 1) != 0);
        let (first_ingress, first_egress) = (request.bits(8, 8), request.bits(0, 8));
        let pair = |block| {
            if is_all_egress {
                (first_ingress + block, first_egress)
            } else {
                (first_ingress, first_egress + block)
            }
        };
        let (last_ingress, last_egress) = pair(count - 1);
        if last_ingress.max(last_egress) >= PortNumber::COUNT {
            return Err(Refusal::BadValue);
        }
        let from = |first: usize, is_all: bool| first..if is_all { PortNumber::COUNT } else { first + 1 };
        let maps = request.data.as_chunks().0.iter().take(if request.is_set { count } else { 0 });
        for ((ingress, egress), &map) in (0..count).map(pair).zip(maps) {
            for number in from(egress, is_all_egress) {
                let port = &mut self.ports[PortNumber(number as u8)];
                port.is_configured = true;
                if map != IDENTITY_MAP || !port.settings.sc_to_sc.is_empty() {
                    grown(&mut port.settings.sc_to_sc, from(ingress, is_all_ingress), IDENTITY_MAP).fill(map);
                }
            }
        }
        let map_of = |(ingress, egress): (usize, usize)| {
            self.ports[PortNumber(egress as u8)]
                .settings
                .sc_to_sc
                .get(ingress)
                .copied()
                .unwrap_or(IDENTITY_MAP)
        };
        Ok((0..count).map(pair).flat_map(map_of).collect())
    }
}
