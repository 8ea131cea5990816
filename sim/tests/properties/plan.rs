//! What a case is made of: the shape of the queues, and the steps that software takes.

use hfi1_model::{Fabric, Rate, Setup, Span};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest_state_machine::ReferenceStateMachine;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ContextShape {
    pub(crate) vl: u8,
    pub(crate) depth: usize,
    pub(crate) threshold: usize,
    pub(crate) early_return: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct EngineShape {
    pub(crate) vl: u8,
    pub(crate) slots: usize,
    pub(crate) memory_blocks: usize,
    pub(crate) idle_clocks: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct QueueShape {
    pub(crate) entries: usize,
    pub(crate) entry_dwords: usize,
    pub(crate) buffers: usize,
    pub(crate) one_packet_per_buffer: bool,
    pub(crate) hold_for_buffers: bool,
    pub(crate) hold_for_entries: bool,
    pub(crate) tail_to_host: bool,
    pub(crate) keep_stale_headers: bool,
    pub(crate) keep_stale_payloads: bool,
    pub(crate) interrupt_count: usize,
    pub(crate) interrupt_timeout: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub(crate) cable: bool,
    /// Latencies in nanoseconds, then the rates of the bus and the link in Gb/s.
    pub(crate) profile: ([u64; 6], [u64; 2]),
    pub(crate) link_credits: usize,
    pub(crate) contexts: Vec<ContextShape>,
    pub(crate) engines: Vec<EngineShape>,
    pub(crate) queues: [QueueShape; 3],
    /// The seed of the steering tables, the order of stores and the cuts between descriptors.
    pub(crate) seed: u64,
}

impl Shape {
    pub(crate) fn setup(&self) -> Setup {
        let mut setup = Setup::default();
        setup.fabric = if self.cable { Fabric::Cable } else { Fabric::UnmanagedSwitch };
        let timing = &mut setup.timing;
        [
            timing.dma_read_latency,
            timing.dma_write_latency,
            timing.pio_latency,
            timing.cable_latency,
            timing.switch_hop,
            timing.receive_pipeline,
        ] = self.profile.0.map(Span::nanos);
        [timing.pcie_rate, timing.link_rate] = self.profile.1.map(|gigabits| Rate::megabits(1000 * gigabits));
        setup
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Verbs { opcode: u8, qp: u32, multicast: bool },
    Bypass,
    Eager { context: usize, wrong_key: bool },
    Expected { context: usize, tid: u32, halves: u32, offset: u32, suppress: bool, anomaly: Option<Anomaly> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Anomaly {
    Fecn,
    SkippedSequence,
    StaleGeneration,
    UncheckedFlow,
}

/// One sender sends like packets, for as long as it finds room.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Burst {
    pub(crate) sender: usize,
    pub(crate) kind: Kind,
    pub(crate) payload_dwords: usize,
    pub(crate) copies: usize,
    pub(crate) gap_nanos: u64,
    /// Whether the receiver consumes meanwhile.
    pub(crate) attentive: bool,
    /// Whether the stores of a last PIO packet are left for later steps.
    pub(crate) unfinished: bool,
    /// Whether the last packet halts its sender.
    pub(crate) faulty: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Outage {
    Freeze,
    LinkDown,
    Flr,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    Send(Burst),
    /// Makes so many of a sender's outstanding stores.
    Store(usize, usize),
    ForceCredits(usize),
    /// Releases so many entries of a queue.
    Consume(usize, usize),
    Wait(u64),
    /// Waits until nothing moves.
    Settle,
    StopSender(usize),
    RestartSender(usize),
    ReopenQueue(usize),
    Break(Outage, usize),
    Recover,
}

fn often(probability: f64) -> impl Strategy<Value = bool> {
    proptest::bool::weighted(probability)
}

fn nanos() -> impl Strategy<Value = u64> {
    prop_oneof![1..50_u64, 1..2000_u64]
}

pub(crate) fn shape() -> impl Strategy<Value = Shape> {
    let vl = || select(&[0, 0, 0, 1, 7, 15][..]);
    let context = (vl(), prop_oneof![2..20_usize, 60..140_usize, Just(1024)], 0..20_usize, any::<bool>())
        .prop_map(|(vl, depth, threshold, early_return)| ContextShape { vl, depth, threshold, early_return });
    let engine = (vl(), select(&[64, 128][..]), 0..400_usize, 1..1000_usize).prop_map(
        |(vl, slots, memory_blocks, idle_clocks)| EngineShape { vl, slots, memory_blocks, idle_clocks },
    );
    let queue =
        (any::<[bool; 9]>(), 0..20_usize, 1..12_usize).prop_map(|(flags, count, timeout)| QueueShape {
            entries: 32 << usize::from(flags[0]),
            entry_dwords: 16 << usize::from(flags[1]),
            buffers: 8 << usize::from(flags[2]),
            one_packet_per_buffer: flags[3],
            hold_for_buffers: flags[4],
            hold_for_entries: flags[5],
            tail_to_host: flags[6],
            keep_stale_headers: flags[7],
            keep_stale_payloads: flags[8],
            interrupt_count: count,
            interrupt_timeout: timeout,
        });
    let profile = (proptest::array::uniform(nanos()), proptest::array::uniform(10..400_u64));
    let senders = (vec(context, 1..5), vec(engine, 1..4));
    (any::<bool>(), profile, 66..600_usize, senders, proptest::array::uniform(queue), any::<u64>()).prop_map(
        |(cable, profile, link_credits, (contexts, engines), queues, seed)| Shape {
            cable,
            profile,
            link_credits,
            contexts,
            engines,
            queues,
            seed,
        },
    )
}

fn kind() -> impl Strategy<Value = Kind> {
    // The fourth context is closed.
    let context = || select(&[0, 1, 1, 1, 2, 2, 3][..]);
    let qp = (2..0x400_u32, often(0.3)).prop_map(|(low, ipoib)| low | if ipoib { 0x81_0000 } else { 0 });
    let anomalies =
        [Anomaly::Fecn, Anomaly::SkippedSequence, Anomaly::StaleGeneration, Anomaly::UncheckedFlow];
    let anomaly = proptest::option::weighted(0.4, select(anomalies.to_vec()));
    let offset = prop_oneof![Just(0), 0..1100_u32];
    prop_oneof![
        3 => (select(&[0x04, 0x0a, 0x64][..]), qp, often(0.1))
            .prop_map(|(opcode, qp, multicast)| Kind::Verbs { opcode, qp, multicast }),
        1 => Just(Kind::Bypass),
        3 => (context(), often(0.1)).prop_map(|(context, wrong_key)| Kind::Eager { context, wrong_key }),
        4 => (context(), select(&[0, 0, 1, 1, 2, 3, 4][..]), 1..4_u32, offset, any::<bool>(), anomaly).prop_map(
            |(context, tid, halves, offset, suppress, anomaly)| {
                Kind::Expected { context, tid, halves, offset, suppress, anomaly }
            }
        ),
    ]
}

pub(crate) fn burst() -> impl Strategy<Value = Burst> {
    let payload = prop_oneof![1 => Just(0), 3 => 0..40_usize, 3 => 0..1024_usize, 1 => Just(1024)];
    let copies = prop_oneof![3 => 1..4_usize, 2 => 1..70_usize];
    (0..420_usize, kind(), payload, copies, prop_oneof![Just(0), nanos()], any::<[bool; 2]>(), often(0.04))
        .prop_map(|(sender, kind, payload_dwords, copies, gap_nanos, [attentive, unfinished], faulty)| {
            Burst { sender, kind, payload_dwords, copies, gap_nanos, attentive, unfinished, faulty }
        })
}

/// What the generator of steps must know. The rest of the reference model depends on what is observed.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) shape: Shape,
    broken: bool,
}

impl ReferenceStateMachine for Plan {
    type State = Self;
    type Transition = Step;

    fn init_state() -> BoxedStrategy<Self> {
        shape().prop_map(|shape| Self { shape, broken: false }).boxed()
    }

    fn transitions(plan: &Self) -> BoxedStrategy<Step> {
        // Every count of senders divides this.
        let sender = || 0..420_usize;
        let traffic = prop_oneof![
            12 => burst().prop_map(Step::Send),
            3 => (sender(), 1..100_usize).prop_map(|(sender, stores)| Step::Store(sender, stores)),
            1 => sender().prop_map(Step::ForceCredits),
            3 => (0..3_usize, 1..70_usize).prop_map(|(queue, entries)| Step::Consume(queue, entries)),
            4 => nanos().prop_map(Step::Wait),
            1 => Just(Step::Settle),
        ];
        if plan.broken {
            return prop_oneof![2 => traffic, 1 => Just(Step::Recover)].boxed();
        }
        let outage = (select(&[Outage::Freeze, Outage::LinkDown, Outage::Flr][..]), 0..2_usize);
        prop_oneof![
            40 => traffic,
            1 => sender().prop_map(Step::StopSender),
            3 => sender().prop_map(Step::RestartSender),
            1 => (0..3_usize).prop_map(Step::ReopenQueue),
            2 => outage.prop_map(|(outage, card)| Step::Break(outage, card)),
        ]
        .boxed()
    }

    fn preconditions(plan: &Self, step: &Step) -> bool {
        match step {
            Step::Recover => plan.broken,
            Step::StopSender(_) | Step::RestartSender(_) | Step::ReopenQueue(_) | Step::Break(..) => {
                !plan.broken
            }
            _ => true,
        }
    }

    fn apply(plan: Self, step: &Step) -> Self {
        Self { broken: plan.broken ^ matches!(step, Step::Break(..) | Step::Recover), ..plan }
    }
}

/// Random numbers for choices that depend on what has happened so far, and so cannot be generated beforehand.
pub(crate) struct Rng(pub(crate) u64);

impl Rng {
    pub(crate) fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }
}
