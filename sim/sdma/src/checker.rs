//! The checker's copy of the descriptors between head and tail, which are the engine's and not software's.

use std::collections::VecDeque;

use hfi1_bus::Bus;
use hfi1_csr::Engine;
use hfi1_csr::reg::{SEND_DMA_BASE_ADDR, SEND_DMA_HEAD, SEND_DMA_LEN_GEN, SEND_DMA_TAIL};
use hfi1_trace::Mistake;

use crate::prefetch::{DESCRIPTOR_BYTES, Fetched};

/// The most descriptors after the head that are checked: the driver's whole ring, at its default size.
const MAX_CHECKED: usize = 2048;
const SLOTS_PER_READ: usize = 16;

#[derive(Default)]
pub(crate) struct RingChecker {
    /// The descriptors from the head on, each as it was when the tail passed it.
    submitted: VecDeque<u128>,
}

/// Reads up to `count` slots from `first` on, short of the ring's end.
#[inline]
fn peek<'a>(
    bus: &mut Bus,
    engine: Engine,
    first: usize,
    count: usize,
    buffer: &'a mut [[u8; DESCRIPTOR_BYTES]; SLOTS_PER_READ],
) -> Option<impl Iterator<Item = u128> + use<'a>> {
    let to_end = bus.regs.get(SEND_DMA_LEN_GEN, engine).slots().checked_sub(first)?;
    let slots =
        Some(&mut buffer[..count.min(to_end).min(SLOTS_PER_READ)]).filter(|slots| !slots.is_empty())?;
    let address = bus.regs.get(SEND_DMA_BASE_ADDR, engine) + first * DESCRIPTOR_BYTES;
    bus.peek(address, slots.as_flattened_mut()).ok()?;
    Some(slots.iter().map(|&bytes| u128::from_le_bytes(bytes)))
}

impl RingChecker {
    /// Copies what the tail has passed since the last call.
    #[inline]
    pub(crate) fn follow_tail(&mut self, bus: &mut Bus, engine: Engine) {
        let size = bus.regs.get(SEND_DMA_LEN_GEN, engine).slots();
        let [head, tail] =
            [SEND_DMA_HEAD, SEND_DMA_TAIL].map(|register| bus.regs.get(register, engine) as usize);
        if head.max(tail) >= size {
            return;
        }
        let wanted = if tail < head { tail + size - head } else { tail - head }.min(MAX_CHECKED);
        self.submitted.truncate(wanted);
        while let missing @ 1.. = wanted - self.submitted.len() {
            let mut buffer = [[0; _]; _];
            let Some(slots) = peek(bus, engine, (head + self.submitted.len()) % size, missing, &mut buffer)
            else {
                return;
            };
            self.submitted.extend(slots);
        }
    }

    /// Checks the oldest slots, which the head is about to pass: as the engine has read them, and as they are now.
    #[inline]
    pub(crate) fn retire(
        &mut self,
        bus: &mut Bus,
        engine: Engine,
        fetched: &VecDeque<Fetched>,
        count: usize,
    ) {
        let count = count.min(self.submitted.len());
        let mut done = 0;
        let mut buffer = [[0; _]; _];
        while done < count
            && let Some(slots) = peek(bus, engine, fetched[done].at.slot, count - done, &mut buffer)
        {
            for now in slots {
                if [now, fetched[done].descriptor.into_bits()] != [self.submitted[done]; 2] {
                    bus.mistake(Mistake::DescriptorChanged(engine, fetched[done].at.slot));
                }
                done += 1;
            }
        }
        self.submitted.drain(..count);
    }

    /// Forgets the copies, because the engine has stopped and the ring is software's again.
    pub(crate) fn clear(&mut self) {
        self.submitted.clear();
    }
}
