//! The receive unit with its port and the readers of its queues.
//!
//! Bit positions are spelled out as the driver's headers have them, so that they check the field types too.

use hfi1_bus::testbench::{HostAccess, Testbench, Unit};
use hfi1_bus::{Bus, Transfer};
use hfi1_csr::reg::*;
use hfi1_csr::{Each, Instance, RcvContext, Register, Slot, Value, Write};
use hfi1_rcvctxt::Receiver;
use hfi1_time::Timer;
use hfi1_wire::Pbc;

use crate::frames::{Frame, JOB_KEY};

// Bits of `RCV_CTRL`.
pub(crate) const PORT: u64 = 1;
pub(crate) const QP_MAP: u64 = 1 << 1;
pub(crate) const CHECK_PKEY: u64 = 1 << 2;
pub(crate) const BYPASS: u64 = 1 << 4;
pub(crate) const RSM: u64 = 1 << 5;
pub(crate) const EXTENDED_PSN: u64 = 1 << 6;
pub(crate) const EVERYTHING: u64 = PORT | QP_MAP | CHECK_PKEY | BYPASS | RSM | EXTENDED_PSN;

// Bits of `RCV_CTXT_CTRL`.
pub(crate) const ENABLE: u64 = 1;
pub(crate) const ONE_PER_BUFFER: u64 = 1 << 1;
pub(crate) const HOLD_EAGER: u64 = 1 << 2;
pub(crate) const HOLD_HEADERS: u64 = 1 << 3;
pub(crate) const FLOWS: u64 = 1 << 4;
pub(crate) const INTERRUPT: u64 = 1 << 5;
pub(crate) const DMA_TAIL: u64 = 1 << 6;

// Bits of an RHF.
pub(crate) const TID_ERROR: u64 = 1 << 59;
pub(crate) const EXPECTED: u64 = 0;
pub(crate) const EAGER: u64 = 1;
pub(crate) const IB: u64 = 2;
pub(crate) const ERROR: u64 = 3;

pub(crate) const BUFFERS: usize = 8;
pub(crate) const BUFFER_BYTES: usize = 8192;
pub(crate) const TID_MEMORY: usize = 0x9_0000;

// Only contexts that differ modulo 4 have memory apart.
pub(crate) fn tail_word(context: usize) -> usize {
    0x40 + context % 4 * 8
}

pub(crate) fn queue(context: usize) -> usize {
    0x1000 + context % 4 * 0x3000
}

pub(crate) fn buffer(context: usize, index: usize) -> usize {
    0x1_0000 + context % 4 * 0x2_0000 + (BUFFERS - 1 - index) * 0x4000
}

/// The RcvArray index of a context's first eager entry. Eight TID entries follow the eager ones.
pub(crate) const fn first_entry(context: usize) -> usize {
    8 + context * 16
}

#[derive(Default)]
pub(crate) struct UnitUnderTest {
    pub(crate) receiver: Receiver,
    pub(crate) wakes: u32,
}

impl Unit for UnitUnderTest {
    fn written(&mut self, bus: &mut Bus, write: &Write) {
        self.receiver.written(bus, write);
    }

    fn wake(&mut self, bus: &mut Bus, timer: Timer) {
        let Timer::Receive(timer) = timer else { panic!("{timer:?} belongs to another unit") };
        self.receiver.wake(bus, timer);
        self.wakes += 1;
        assert!(self.wakes < 100_000, "the receiver never comes to rest");
    }
}

/// A header queue entry as software finds it, with its eager payload.
#[derive(Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) kind: u64,
    /// Bits 63:53 of the RHF, in place.
    pub(crate) errors: u64,
    pub(crate) sc4: bool,
    /// The buffer, and the bytes into it.
    pub(crate) eager: Option<(usize, usize)>,
    pub(crate) header: Vec<u8>,
    pub(crate) payload: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Reader {
    pub(crate) entries: usize,
    pub(crate) entry_dwords: usize,
    /// Entries since the enable.
    pub(crate) read: usize,
    /// The last buffer that was seen to start.
    pub(crate) eager_head: usize,
    pub(crate) interrupt_count: u64,
}

pub(crate) struct Rig {
    pub(crate) bench: Testbench<UnitUnderTest>,
    pub(crate) readers: Each<RcvContext, Reader>,
}

pub(crate) fn id(context: usize) -> RcvContext {
    RcvContext::wrapping(context)
}

impl Rig {
    /// A rig with contexts 0 and 1 open under `control`, and QPs 2n and 2n + 1 mapped to context n.
    pub(crate) fn new(control: u64) -> Self {
        let mut rig =
            Self { bench: Testbench::new(UnitUnderTest::default(), 0xb_0000), readers: Each::default() };
        rig.set(RCV_CTRL, (), EVERYTHING);
        rig.set(RCV_BTH_QP, (), 0x80 << 16);
        rig.set(RCV_BYPASS, (), 4 << 16);
        rig.set(RCV_PARTITION_KEY, Slot::at(0), 0x8001);
        rig.set(DCC_CFG_SC_VL_TABLE, Slot::at(0), 15 << 60);
        rig.fill(RCV_QP_MAP_TABLE, |entry| entry);
        (0..2).for_each(|context| rig.open(context, control, 32, 32));
        rig
    }

    pub(crate) fn set<I: Instance, V: Value>(&mut self, register: Register<I, V>, instance: I, raw: u64) {
        self.bench.write(register, instance, V::from_raw(raw));
    }

    pub(crate) fn get<V: Value>(&self, register: Register<RcvContext, V>, context: usize) -> usize {
        self.bench.read(register, id(context)).raw() as usize
    }

    pub(crate) fn error_count(&self, counter: usize) -> u64 {
        self.bench.read(RCV_COUNTER_ARRAY32, Slot::at(counter))
    }

    /// The packets that were counted as delivered or as dropped.
    pub(crate) fn counted(&self) -> usize {
        let counters = &self.bench.backplane.counters;
        (counters.rx_packets + counters.rx_dropped + counters.mad_packets + counters.mad_dropped) as usize
    }

    /// Writes a table of 256 bytes.
    pub(crate) fn fill(&mut self, table: Register<Slot<32>, u64>, entry: impl Fn(usize) -> usize) {
        for word in 0..32 {
            let bytes = std::array::from_fn(|byte| entry(word * 8 + byte) as u8);
            self.set(table, Slot::at(word), u64::from_le_bytes(bytes));
        }
    }

    /// Writes an RcvArray entry as `hfi1_put_tid` does. Size code 0 takes the buffer back.
    pub(crate) fn give_buffer(&mut self, index: usize, address: usize, size_code: usize) {
        self.set(RCV_ARRAY, Slot::at(index), (1 << 63 | size_code << 36 | address >> 12) as u64);
    }

    /// Disables a context, and then enables it as `hfi1_rcvctrl` does.
    pub(crate) fn open(&mut self, context: usize, control: u64, entries: usize, entry_dwords: usize) {
        let at = id(context);
        let first = first_entry(context);
        self.set(RCV_CTXT_CTRL, at, 0);
        self.bench.host.memory[queue(context)..][..entries * entry_dwords * 4].fill(0);
        self.readers[at] = Reader { entries, entry_dwords, ..Reader::default() };
        (0..BUFFERS).for_each(|index| self.give_buffer(first + index, buffer(context, index), 2));
        self.set(RCV_EGR_CTRL, at, 1 << 32 | (first as u64 / 8));
        self.set(RCV_TID_CTRL, at, 1 << 32 | (first as u64 / 8 + 1));
        self.set(RCV_KEY_CTRL, at, 1 << 33 | u64::from(JOB_KEY));
        self.set(RCV_HDR_ADDR, at, queue(context) as u64);
        self.set(RCV_HDR_TAIL_ADDR, at, tail_word(context) as u64);
        self.set(RCV_HDR_CNT, at, entries as u64 / 32);
        self.set(RCV_HDR_ENT_SIZE, at, (entry_dwords as u64 / 8).max(1));
        self.set(RCV_HDR_SIZE, at, 9);
        self.release(context);
        let size_code = if control & ONE_PER_BUFFER == 0 { 2 << 8 } else { 0 };
        self.set(RCV_CTXT_CTRL, at, control | size_code | ENABLE);
    }

    pub(crate) fn arrive(&mut self, frame: &Frame) {
        self.bench.call(|unit, bus| {
            let packet =
                bus.pool.filled(Pbc::from_bits(frame.pbc), &[&frame.header[..], &frame.payload].concat());
            unit.receiver.arrive(bus, packet);
        });
    }

    /// For each packet that the port has got back once all is quiet, the context that has its header.
    pub(crate) fn fates(&mut self) -> Vec<Option<usize>> {
        self.bench.settle();
        let fate = |transfer| match transfer {
            Transfer::Consumed(_, posted) => posted.map(|posted| posted.context.index()),
            other => panic!("the receiver sent {other:?}"),
        };
        self.bench.mail.drain(..).map(fate).collect()
    }

    /// Polls for the next entry by its sequence number.
    pub(crate) fn poll(&mut self, context: usize) -> Option<Entry> {
        let reader = &mut self.readers[id(context)];
        let memory = &self.bench.host.memory;
        let start = queue(context) + reader.read % reader.entries * reader.entry_dwords * 4;
        let end = start + reader.entry_dwords * 4 - 8;
        let rhf = self.bench.host.word(end);
        let field = |low: u32, width: u32| (rhf >> low) as usize % (1 << width);
        if field(28, 4) != reader.read % 13 + 1 {
            return None;
        }
        reader.read += 1;
        let kind = field(12, 3) as u64;
        let header = memory[start + field(44, 9) * 4..end].to_vec();
        let eager = (field(15, 1) == 1).then(|| (field(16, 11), field(32, 12) * 64));
        let payload = eager.map_or(&[][..], |(index, offset)| {
            let icrc = if kind == 4 { 0 } else { 4 };
            &memory[buffer(context, index) + offset..][..field(0, 12) * 4 - icrc - header.len()]
        });
        if let Some((index, 0)) = eager {
            reader.eager_head = index;
        }
        Some(Entry {
            kind,
            errors: rhf >> 53 << 53,
            sc4: field(27, 1) == 1,
            eager,
            header,
            payload: payload.to_vec(),
        })
    }

    /// Gives back all that has been polled, as `update_usrhead` does.
    pub(crate) fn release(&mut self, context: usize) {
        let Reader { entries, entry_dwords, read, eager_head, interrupt_count } = self.readers[id(context)];
        self.set(RCV_EGR_INDEX_HEAD, id(context), eager_head as u64);
        self.set(RCV_HDR_HEAD, id(context), interrupt_count << 32 | (read % entries * entry_dwords) as u64);
    }

    /// Lets one packet arrive. Gives its entry, which must be in `context` if anywhere, and releases it.
    #[track_caller]
    pub(crate) fn deliver(&mut self, context: usize, frame: &Frame) -> Option<Entry> {
        self.arrive(frame);
        let fates = self.fates();
        let entry = self.poll(context);
        assert_eq!(fates, [entry.as_ref().map(|_| context)]);
        self.release(context);
        entry
    }

    /// Asserts that the packet is dropped without a write, and that the one report has `reason` in it.
    #[track_caller]
    pub(crate) fn assert_drops(&mut self, frame: &Frame, reason: &str) {
        self.bench.host.log.clear();
        self.arrive(frame);
        assert_eq!((self.fates(), self.take_writes()), (vec![None], vec![]));
        let reports = self.bench.take_reports();
        assert!(matches!(&reports[..], [only] if only.contains(reason)), "{reports:?}");
    }

    /// The address and length of each DMA write since the last call.
    pub(crate) fn take_writes(&mut self) -> Vec<(usize, usize)> {
        let write = |seen| match seen {
            HostAccess::Write(address, bytes) => Some((address.0 as usize, bytes)),
            HostAccess::Interrupt(_) => None,
        };
        self.bench.host.log.drain(..).filter_map(write).collect()
    }
}
