//! One engine: its pipeline from tail to head, its interrupts, and its halted and cleaned-up states.

use hfi1_bus::{Bus, Firing, Release, Transfer};
use hfi1_csr::fields::{LenGen, SdmaCtrl, SdmaStatus};
use hfi1_csr::flags::SdmaErrors;
use hfi1_csr::reg::{
    SEND_DMA_CTRL, SEND_DMA_DESC_CNT, SEND_DMA_HEAD, SEND_DMA_HEAD_ADDR, SEND_DMA_LEN_GEN, SEND_DMA_MEMORY,
    SEND_DMA_RELOAD_CNT, SEND_DMA_STATUS, SEND_DMA_TAIL,
};
use hfi1_csr::{BusAddr, Engine, Sender, Source, Write, banks};
use hfi1_fault::{Effect, Kind};
use hfi1_time::{Alarm, DelayLine, SdmaTimer, Time, Timer};
use hfi1_trace::{Event, EventKind, Level, Mistake};
use hfi1_wire::Pbc;

use crate::ahg::SavedHeaders;
use crate::checker::RingChecker;
use crate::extent::Extent;
use crate::gather::gather;
use crate::prefetch::Prefetcher;

pub(crate) struct SdmaEngine {
    id: Engine,
    prefetcher: Prefetcher,
    /// Packets whose data has been asked for. An error waits here too, so that those before it still go out.
    gathering: DelayLine<Result<Extent, SdmaErrors>>,
    /// The ring slots and packet memory that the packets in `gathering` take.
    gathering_slots: usize,
    gathering_blocks: usize,
    error_found: bool,
    /// Packet memory that waits for the port.
    launched_blocks: usize,
    saved_headers: SavedHeaders,
    idle: Alarm,
    /// When the last packet that a fault has slowed is due.
    slowed_until: Time,
    checker: RingChecker,
}

impl SdmaEngine {
    pub(crate) fn new(id: Engine) -> Self {
        Self {
            id,
            prefetcher: Prefetcher::new(id),
            gathering: DelayLine::new(Timer::Sdma(id, SdmaTimer::Gather)),
            gathering_slots: 0,
            gathering_blocks: 0,
            error_found: false,
            launched_blocks: 0,
            saved_headers: SavedHeaders::default(),
            idle: Alarm::new(Timer::Sdma(id, SdmaTimer::Idle)),
            slowed_until: Time::ZERO,
            checker: RingChecker::default(),
        }
    }

    pub(crate) fn control_written(&mut self, bus: &mut Bus, write: &Write) {
        let rising: SdmaCtrl = write.rising();
        let falling: SdmaCtrl = write.falling();
        if falling.enable() {
            self.pause();
        }
        if rising.halt() {
            // Required by `sdma_engine_error`: without this interrupt the driver never starts the engine.
            self.halt(bus, SdmaErrors::HALT);
        }
        if rising.clean_up() {
            self.clean_up(bus);
        }
        if rising.enable() {
            bus.regs.update(SEND_DMA_STATUS, self.id, |status| status.with_cleaned_up(false));
        }
        self.advance(bus);
    }

    pub(crate) fn length_written(&mut self, write: &Write) {
        if write.rising::<LenGen>().check_generation() {
            self.prefetcher.load_generation(write.fields::<LenGen>().generation());
        }
    }

    pub(crate) fn tail_written(&mut self, bus: &mut Bus) {
        self.trace_ring(bus);
        self.advance(bus);
    }

    #[inline]
    fn trace_ring(&self, bus: &mut Bus) {
        if bus.tracer.wants(EventKind::SdmaRing) {
            bus.trace(Event::SdmaRing(self.id, Level::of_engine(bus.regs, self.id)));
        }
    }

    /// Starts whatever reads can be started.
    pub(crate) fn advance(&mut self, bus: &mut Bus) {
        if !bus.regs.engine_runs(self.id) || self.is_drained(bus) {
            return;
        }
        self.checker.follow_tail(bus, self.id);
        if !self.error_found
            && self.try_fire(bus, Kind::PauseEngine).is_none()
            && let Err(error) = self.request_packets(bus).and_then(|()| self.prefetcher.request_more(bus))
        {
            self.queue_error(bus, error);
        }
    }

    #[inline]
    fn try_fire(&self, bus: &mut Bus, kind: Kind) -> Option<Firing> {
        bus.try_fire(kind, |fault, _| fault.picks_engine(self.id), Sender::Sdma(self.id))
    }

    fn request_packets(&mut self, bus: &mut Bus) -> Result<(), SdmaErrors> {
        let check_generation = bus.regs.get(SEND_DMA_LEN_GEN, self.id).check_generation();
        let memory_blocks = bus.regs.get(SEND_DMA_MEMORY, self.id).blocks().min(MAX_MEMORY_BLOCKS);
        while let Some(extent) =
            Extent::of(self.prefetcher.fetched.range(self.gathering_slots..), check_generation)?
        {
            // One packet always fits, whatever share of the memory the engine was given.
            let in_use = self.gathering_blocks + self.launched_blocks;
            if in_use != 0 && in_use + extent.blocks() > memory_blocks {
                break;
            }
            let data = extent
                .data_slots()
                .map(|slot| self.prefetcher.fetched[self.gathering_slots + slot].descriptor);
            let mut due = bus.now();
            for descriptor in data {
                due = bus.start_read(descriptor.bytes());
                bus.prefetch(BusAddr(descriptor.address()), descriptor.bytes());
            }
            if let Some(firing) = self.try_fire(bus, Kind::SlowEngine)
                && let Effect::SlowEngine { by, .. } = firing.fault.effect
            {
                due = due.max(self.slowed_until) + by.into();
                self.slowed_until = due;
            }
            self.gathering.push(&mut bus.clock, due, Ok(extent));
            self.gathering_slots += extent.slots;
            self.gathering_blocks += extent.blocks();
        }
        Ok(())
    }

    fn queue_error(&mut self, bus: &mut Bus, error: SdmaErrors) {
        self.error_found = true;
        let now = bus.now();
        self.gathering.push(&mut bus.clock, now, Err(error));
    }

    pub(crate) fn descriptors_arrived(&mut self, bus: &mut Bus) {
        match self.prefetcher.complete(bus) {
            Ok(()) => self.advance(bus),
            Err(error) => self.queue_error(bus, error),
        }
    }

    pub(crate) fn data_arrived(&mut self, bus: &mut Bus) {
        while let Some(step) = self.gathering.pop(&mut bus.clock) {
            if let Err(error) = step.and_then(|extent| self.launch(bus, extent)) {
                // A DMA that failed has been reported already, as a mistake or as an injected fault.
                if error != SdmaErrors::FAILED_DMA {
                    bus.mistake(Mistake::EngineHalted(self.id, error));
                }
                self.halt(bus, error);
            }
        }
        self.advance(bus);
    }

    fn launch(&mut self, bus: &mut Bus, extent: Extent) -> Result<(), SdmaErrors> {
        let packet = gather(bus, self.id, extent, &self.prefetcher.fetched, &mut self.saved_headers)?;
        self.gathering_slots -= extent.slots;
        self.gathering_blocks -= extent.blocks();
        self.launched_blocks += extent.blocks();
        bus.hand_over(Transfer::Launch(Sender::Sdma(self.id), packet, Release::Late));
        self.retire(bus, extent);
        Ok(())
    }

    /// Moves the head past a packet whose memory has been read, which lets the driver unmap it.
    fn retire(&mut self, bus: &mut Bus, extent: Extent) {
        self.checker.retire(bus, self.id, &self.prefetcher.fetched, extent.slots);
        let mut head = 0;
        let mut head_to_host = false;
        let mut interrupt = false;
        for (index, slot) in self.prefetcher.fetched.drain(..extent.slots).enumerate() {
            if index == 0 || extent.data_slots().contains(&index) {
                head_to_host |= slot.descriptor.head_to_host();
                interrupt |= slot.descriptor.interrupt();
            }
            head = slot.next_slot as u64;
            bus.counters.sdma_ring_wraps += u64::from(head == 0);
        }
        bus.counters.sdma_descriptors += extent.slots as u64;
        bus.regs.set(SEND_DMA_HEAD, self.id, head);
        bus.trace(Event::SdmaProgress(self.id, head as usize));
        self.trace_ring(bus);
        if head_to_host {
            // The head's write takes PCIe time but completes at once, so that no interrupt can overtake it.
            bus.start_write(8);
            bus.dma_write(
                SEND_DMA_HEAD_ADDR.at(self.id),
                bus.regs.get(SEND_DMA_HEAD_ADDR, self.id),
                &head.to_le_bytes(),
            );
        }

        if interrupt {
            self.interrupt(bus, Source::sdma_descriptor(self.id));
        }
        let countdown = bus.regs.get(SEND_DMA_DESC_CNT, self.id);
        bus.regs.set(SEND_DMA_DESC_CNT, self.id, countdown.saturating_sub(extent.slots as u64));
        if (1..=extent.slots as u64).contains(&countdown) {
            self.interrupt(bus, Source::sdma_progress(self.id));
        }
        let idle_clocks = bus.regs.get(SEND_DMA_RELOAD_CNT, self.id);
        if idle_clocks != 0 && self.is_drained(bus) {
            let due = bus.now() + bus.timing.core_clock * idle_clocks;
            self.idle.set(&mut bus.clock, due);
        }
    }

    /// Raises the idle interrupt. By default no descriptor asks for one, so this is how the driver learns of
    /// completions.
    pub(crate) fn idle_timeout(&mut self, bus: &mut Bus) {
        if self.idle.expire(&mut bus.clock) && self.is_drained(bus) {
            self.interrupt(bus, Source::sdma_idle(self.id));
        }
    }

    fn is_drained(&self, bus: &Bus) -> bool {
        bus.regs.get(SEND_DMA_HEAD, self.id) == bus.regs.get(SEND_DMA_TAIL, self.id)
    }

    fn interrupt(&self, bus: &mut Bus, source: Source) {
        if bus.regs.get(SEND_DMA_CTRL, self.id).interrupts() {
            bus.raise(source);
        }
    }

    pub(crate) fn departed(&mut self, bus: &mut Bus, pbc: Pbc) {
        self.launched_blocks = self.launched_blocks.saturating_sub(pbc.blocks());
        self.advance(bus);
    }

    /// Stops all reads. The head stays where it is.
    fn pause(&mut self) {
        self.prefetcher.rewind();
        self.gathering.clear();
        self.idle.cancel();
        self.checker.clear();
        self.slowed_until = Time::ZERO;
        self.gathering_slots = 0;
        self.gathering_blocks = 0;
        self.error_found = false;
    }

    pub(crate) fn halt(&mut self, bus: &mut Bus, cause: SdmaErrors) {
        self.pause();
        bus.regs.set(SEND_DMA_STATUS, self.id, SdmaStatus::new().with_halted(true));
        bus.latch_errors(banks::ENGINE, self.id, cause);
    }

    pub(crate) fn discard_work(&mut self, bus: &mut Bus) {
        self.pause();
        self.launched_blocks = 0;
        bus.hand_over(Transfer::Withdraw(Sender::Sdma(self.id)));
    }

    /// Cleans the engine up. That finishes at once, because `sdma_hw_clean_up_task` polls for it without a limit.
    pub(crate) fn clean_up(&mut self, bus: &mut Bus) {
        self.discard_work(bus);
        self.prefetcher.restart();
        bus.regs.set(SEND_DMA_HEAD, self.id, 0);
        bus.regs.set(SEND_DMA_STATUS, self.id, SdmaStatus::new().with_cleaned_up(true));
    }
}

/// The whole packet memory. No engine gets more, whatever its register says.
const MAX_MEMORY_BLOCKS: usize = hfi1_csr::SDMA_MEMORY_BYTES / hfi1_wire::BLOCK_BYTES;
