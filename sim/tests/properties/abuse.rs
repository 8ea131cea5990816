//! Hosts that do anything at all to HFIs that are in the middle of their work.

use hfi1_csr::{Block, Location, RegisterInfo};
use hfi1_model::{BAR_BYTES, CONFIG_BYTES, Event, EventKind, Node, Space, Span, Time};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::cards::{Cards, HostAction, MEMORY_BYTES};
use crate::heap;
use crate::machine::Machine;
use crate::plan::{Burst, Kind, Shape, Step, burst, shape};

/// A bound on events that is far more than the longest rings can cause.
const MOST_EVENTS: usize = 2_000_000;

#[derive(Clone, Debug)]
enum Action {
    Plain(HostAction),
    /// Keeps the rest of a register's live value, which gets further than a new one.
    Flip(u64, u64),
    /// A whole packet of one block, into so many blocks of a send context's ring.
    Packets(u64, u64, Vec<u8>),
    Wait(u64),
}

fn value() -> impl Strategy<Value = u64> {
    prop_oneof![any::<u64>(), 0..4_u64, 0..0x200_u64, (0..64).prop_map(|bit| 1_u64 << bit), Just(u64::MAX)]
}

/// Any register, but mostly those of the data path, and of the contexts and engines that are in use.
fn register() -> impl Strategy<Value = u64> {
    let all = RegisterInfo::all().iter();
    let data_path: Vec<_> =
        all.clone().filter(|info| matches!(info.block, Block::Rxe | Block::Txe)).collect();
    let instance = prop_oneof![3 => select(&[0, 5, 9, 15, 159][..]), 1 => 0..400_usize];
    (prop_oneof![select(data_path), select(all.collect::<Vec<_>>())], instance).prop_map(|(info, index)| {
        let index = index % info.count;
        info.offset + (index / info.adjacent) as u64 * info.stride + (index % info.adjacent * 8) as u64
    })
}

fn action() -> impl Strategy<Value = Action> {
    let bytes = || vec(any::<u8>(), 0..80);
    let window = (select(&[0x200_0000, 0x300_0000][..]), select(&[0, 5, 159, 200][..]), 0..0x1000_u64)
        .prop_map(|(alias, context, offset): (u64, u64, u64)| alias + (context << 16) + offset);
    let anywhere =
        prop_oneof![register().prop_map(|offset| offset + 3), window, 0..BAR_BYTES + 64, any::<u64>()]
            .boxed();
    let config = prop_oneof![0..0x200_u64, 0..CONFIG_BYTES + 64].boxed();
    // Descriptors that name real memory, with any length and flags, where the engines' rings are.
    let descriptor = (1..4_usize, 0..64_usize, 0..MEMORY_BYTES as u64, any::<u16>(), value()).prop_map(
        |(ring, slot, address, high, flags)| {
            let first = u64::from(high & [0xc07c, 0xffff][slot % 2]) << 48 | address;
            HostAction::Poke((ring << 20) + 16 * slot, [first.to_le_bytes(), flags.to_le_bytes()].concat())
        },
    );
    let write = |space| move |(offset, data)| HostAction::Write(space, offset, data);
    let plain = prop_oneof![
        8 => (register(), value().prop_map(|value| value.to_le_bytes().into())).prop_map(write(Space::Bar)),
        2 => (anywhere.clone(), bytes()).prop_map(write(Space::Bar)),
        1 => (anywhere, 0..80_usize).prop_map(|(offset, bytes)| HostAction::Read(Space::Bar, offset, bytes)),
        1 => (config.clone(), vec(any::<u8>(), 0..5)).prop_map(write(Space::Config)),
        1 => (config, 0..80_usize).prop_map(|(offset, bytes)| HostAction::Read(Space::Config, offset, bytes)),
        3 => descriptor,
    ];
    let block = (2..=16_u8, select(&[0x00, 0x10, 0xf0, 0x90][..]), any::<[bool; 2]>(), vec(any::<u8>(), 64))
        .prop_map(|(dwords, vl, [bypass, kdeth], mut block)| {
            block[..8].copy_from_slice(&[dwords, vl, 0, u8::from(bypass) << 4, 0, 0, 0, 0]);
            // Well formed enough to reach a context.
            if !bypass {
                let next_header = 2 + block[9] / 200;
                block[9..14].copy_from_slice(&[next_header, 0, 3, 0, dwords - 1]);
                block[18] = 0x80;
                block[19] = 1;
                block[21] = if kdeth { 0x80 } else { 0 };
            }
            block
        });
    prop_oneof![
        12 => plain.prop_map(Action::Plain),
        6 => (register(), prop_oneof![0..8, 0..64]).prop_map(|(offset, bit)| Action::Flip(offset, 1_u64 << bit)),
        2 => (select(&[0, 5, 159][..]), 1..20_u64, block)
            .prop_map(|(context, count, block)| Action::Packets(context, count, block)),
        3 => (0..24).prop_map(|scale| Action::Wait(1_u64 << scale)),
    ]
}

fn deed_or_reset() -> impl Strategy<Value = Action> {
    prop_oneof![200 => action(), 1 => select(vec![HostAction::Reset, HostAction::flr()]).prop_map(Action::Plain)]
}

fn run(cards: &mut Cards, span: Span) {
    let limit = cards.simulation.now() + span;
    assert!((0..MOST_EVENTS).any(|_| !cards.simulation.step(limit)), "the events never end");
    cards.simulation.run_until(limit);
    cards.simulation.host_mut().logs = Default::default();
}

fn commit(cards: &mut Cards, card: usize, action: &Action) {
    match *action {
        Action::Plain(ref act) => {
            let (space, offset, bytes) = match *act {
                HostAction::Write(space, offset, ref data) => (space, offset, data.len()),
                HostAction::Read(space, offset, bytes) => (space, offset, bytes),
                HostAction::Poke(..) | HostAction::Reset => (Space::Bar, 0, 0),
            };
            let size = if space == Space::Bar { BAR_BYTES } else { CONFIG_BYTES };
            assert_eq!(cards.act(card, act), offset.saturating_add(bytes as u64) <= size);
        }
        Action::Flip(offset, bit) => {
            assert!(Location::decode(offset).is_some());
            let flipped = cards.read_bar(card, offset) ^ bit;
            cards.write_bar(card, offset, &flipped.to_le_bytes());
        }
        Action::Packets(context, count, ref block) => {
            let control = cards.read_bar(card, 0x190_0000 + 0x100 * context);
            // Restarting first puts the ring's start where the stores go.
            cards.write_bar(card, 0x180_0038, &(context << 8 | 2).to_le_bytes());
            for slot in 0..count.min(control >> 48 & 0x7ff) {
                cards.write_bar(card, 0x300_0000 + (context << 16) + 64 * slot, block);
            }
        }
        Action::Wait(nanos) => run(cards, Span::nanos(nanos)),
    }
    // No host is quicker than this.
    run(cards, Span::nanos(20));
}

/// Cards with packets in every kind of queue, and nobody judging them any more.
fn busy(shape: &Shape, bursts: &[Burst]) -> Cards {
    let mut machine = Machine::new(shape, Cards::new(shape.setup()));
    bursts.iter().for_each(|&burst| machine.step(Step::Send(Burst { gap_nanos: 0, ..burst })));
    std::mem::replace(machine.cards(), Cards::new(shape.setup()))
}

proptest! {
    #![proptest_config(crate::cases(200))]

    #[test]
    fn after_any_abuse_the_fabric_comes_to_rest_and_a_reset_makes_it_as_good_as_new(
        shape in shape(),
        bursts in vec(burst(), 1..6),
        actions in vec((select(&[0, 0, 1][..]), deed_or_reset()), 1..400),
    ) {
        let mut cards = busy(&shape, &bursts);
        // Working out an event's text looks at the guest's bytes too.
        cards.simulation.trace(EventKind::ALL.iter().copied().collect(), |_: Time, node: Node, event: &Event| {
            assert!(!event.text(node).to_string().is_empty());
        });
        actions.iter().for_each(|(card, action)| commit(&mut cards, *card, action));
        run(&mut cards, Span::millis(3_600_000));
        prop_assert_eq!(cards.simulation.next_due(), None);

        (0..2).for_each(|card| commit(&mut cards, card, &Action::Plain(HostAction::Reset)));
        let mut machine = Machine::new(&shape, cards);
        let kind = Kind::Eager { context: 1, wrong_key: false };
        machine.step(Step::Send(Burst { kind, faulty: false, ..bursts[0] }));
        prop_assert_ne!(machine.finish(), 0);
    }
}

/// The bytes that the second of two long runs of `actions` adds. The first fills whatever can fill.
fn growth(cards: &mut Cards, actions: &[(usize, Action)], rounds: usize) -> isize {
    let [first, second] = [rounds, 2 * rounds].map(|rounds| {
        (0..rounds).flat_map(|_| actions).for_each(|(card, action)| commit(cards, *card, action));
        heap::held()
    });
    second - first
}

proptest! {
    #![proptest_config(crate::cases(100))]

    #[test]
    fn no_abuse_grows_memory_however_often_it_is_repeated(
        shape in shape(),
        bursts in vec(burst(), 1..4),
        actions in vec((select(&[0, 0, 1][..]), action()), 1..12),
    ) {
        let grown = growth(&mut busy(&shape, &bursts), &actions, 2000);
        prop_assert!(grown < 32 << 10, "{grown} bytes");
    }
}

proptest! {
    #![proptest_config(crate::cases(2))]

    #[test]
    fn resets_grow_no_memory(shape in shape(), bursts in vec(burst(), 1..4)) {
        let actions = [(0, Action::Plain(HostAction::flr())), (1, Action::Plain(HostAction::Reset))];
        prop_assert_eq!(growth(&mut busy(&shape, &bursts), &actions, 100).max(0), 0);
    }
}
