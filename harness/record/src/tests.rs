//! Recordings of SDMA traffic: replayed by the same model and by a changed one, damaged, and cut off.

use std::io::{Cursor, Read, Seek, Write};
use std::sync::mpsc;

use hfi1_csr::Location;
use hfi1_model::journal::Entry;
use hfi1_model::lab::{self, Driver, Header, ReceiveOptions, SdmaOptions};
use hfi1_model::{Counters, Fabric, Setup, Simulation, Span, Time};

use crate::chunks::ChunkWriter;
use crate::format::{Call, RELEASE, Record, Request, Step};
use crate::reader::Frames;
use crate::{Ending, Outcome, Recorder, Recording, ReplayHost, is_recording};

/// Made by `serve` of release 0.1.0, with blank firmware.
const FORMAT_1: &[u8] = include_bytes!("../../../tests/cli/format-1.rec");
const FIRST_LINE_1: &[u8] = b"hfi1-sim recording 1\n";
const SAME: Outcome = Outcome { ending: Ending::Whole, divergence: None };
/// Enough for five laps of the ring.
const PACKETS: u64 = 160;

/// What a run has done.
#[derive(Debug, PartialEq)]
struct Run {
    end: Time,
    counters: Vec<Counters>,
    /// The packets' payloads as they reached the host.
    payloads: Vec<Vec<u8>>,
    inputs: usize,
}

fn contents(mut file: std::fs::File) -> Vec<u8> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    bytes
}

/// A register that the driver does not read by itself.
fn scratch() -> Location {
    lab::register_named("CCE_SCRATCH", 3).unwrap()
}

fn payload(packet: u64) -> Vec<u8> {
    packet.to_le_bytes().repeat(25)
}

/// Every packet comes from the same buffer, and one descriptor is changed while it is the engine's.
fn record_traffic() -> Vec<u8> {
    let (setup, file) = (lab_setup(), tempfile::tempfile().unwrap());
    let mut simulation = lab::simulation(setup.clone()).unwrap();
    let recorder = Recorder::start(file.try_clone().unwrap(), &setup, &mut simulation).unwrap();
    let mut lab = Driver::new(simulation).unwrap();
    let [here, there] = [0, 1].map(|number| lab.hfi(number).unwrap());
    lab.read_at(here, scratch());
    let mut engine = lab.open_sdma(here, SdmaOptions::default().descriptors(64)).unwrap();
    let receiver = lab.open_receiver(there, ReceiveOptions::default()).unwrap();
    let buffer = lab.allocate(here, payload(0).len()).unwrap();
    for packet in 0..PACKETS {
        buffer.store(&mut lab, &payload(packet));
        let flags = engine.ring().slice(16 * engine.tail() + 8, 1);
        engine.send(&mut lab, &Header::rc(here, &receiver), buffer).unwrap();
        if packet == 7 {
            let with_interrupt = flags.to_vec(&lab)[0] | 2;
            flags.store(&mut lab, &[with_interrupt]);
        }
        lab.wait(Span::micros(2));
    }
    lab.wait(Span::millis(1));
    assert_eq!(lab.backend().counters(here).driver_mistakes, 1);
    recorder.finish(lab.backend_mut()).unwrap();
    contents(file)
}

fn lab_setup() -> Setup {
    let mut setup = Setup::new(2);
    setup.fabric = Fabric::UnmanagedSwitch;
    setup
}

/// `change` stands for a change of the model.
fn replay(file: &[u8], change: impl FnOnce(&mut Setup)) -> (Outcome, Run) {
    let recording = Recording::open(Cursor::new(file)).unwrap();
    let mut setup = recording.setup.clone();
    change(&mut setup);
    let mut simulation = Simulation::new(setup, ReplayHost::default()).unwrap();
    let ((write, writes), (input, inputs)) = (mpsc::channel(), mpsc::channel());
    simulation.keep_journal(Box::new(move |entry| {
        if let Entry::DmaWrite(_, _, data, _) = entry {
            write.send(data.to_vec()).unwrap();
        }
        if let Entry::Read(..)
        | Entry::Write(..)
        | Entry::Reset(..)
        | Entry::Injected(..)
        | Entry::Lifted(..) = entry
        {
            input.send(()).unwrap();
        }
    }));
    let outcome = recording.replay(&mut simulation, &mut |_, _| {}).unwrap();
    let run = Run {
        end: simulation.now(),
        counters: simulation.hfis().map(|hfi| simulation.counters(hfi).clone()).collect(),
        payloads: writes.try_iter().filter(|data| data.len() == payload(0).len()).collect(),
        inputs: inputs.try_iter().count(),
    };
    (outcome, run)
}

/// The decompressed stream, with each record replaced by what `edit` makes of it.
fn edited(file: &[u8], edit: impl Fn(Record<'static>) -> Vec<Record<'static>>) -> Vec<u8> {
    let mut old = Frames::open(file).unwrap();
    let mut frames = vec![old.next(usize::MAX).unwrap().unwrap().to_vec()];
    while let Some(frame) = old.next(usize::MAX).unwrap() {
        frames.extend(
            edit(postcard::from_bytes(frame).unwrap())
                .iter()
                .map(|record| postcard::to_stdvec(record).unwrap()),
        );
    }
    frames.iter().flat_map(|frame| [&(frame.len() as u32).to_le_bytes(), &frame[..]].concat()).collect()
}

fn as_format_1(file: &[u8]) -> Vec<u8> {
    let stream = edited(file, |record| {
        vec![if let Record::Peek(call) = record { Record::Call(call) } else { record }]
    });
    [FIRST_LINE_1, &zstd::encode_all(&stream[..], 3).unwrap()].concat()
}

fn with_records(file: &[u8], edit: impl Fn(Record<'static>) -> Vec<Record<'static>>) -> Vec<u8> {
    let compressed = zstd::encode_all(&edited(file, edit)[..], 3).unwrap();
    let header = b"hfi1-sim recording 2\nmade by hfi1-sim 0.0.0\n";
    let mut file = header.to_vec();
    ChunkWriter::new(&mut file, header).write_all(&compressed).unwrap();
    file
}

fn with_peeks(file: &[u8], edit: impl Fn(Call<'static>) -> Vec<Call<'static>>) -> Vec<u8> {
    with_records(file, |record| {
        if let Record::Peek(call) = record {
            edit(call).into_iter().map(Record::Peek).collect()
        } else {
            vec![record]
        }
    })
}

#[test]
fn both_formats_replay_the_same_and_the_checker_reports_again() {
    let file = record_traffic();
    assert!(file.starts_with(format!("hfi1-sim recording 2\nmade by hfi1-sim {RELEASE}\n").as_bytes()));
    let (outcome, run) = replay(&file, |_| {});
    assert_eq!((outcome, run.counters[0].driver_mistakes), (SAME, 1));
    assert_eq!(run.payloads, Vec::from_iter((0..PACKETS).map(payload)));
    assert_eq!(replay(&as_format_1(&file), |_| {}), (SAME, run));
}

#[test]
fn a_checker_that_reads_otherwise_makes_no_difference() {
    let file = record_traffic();
    let singly = with_peeks(&file, |peek| {
        let Request::Read { address, .. } = peek.request else { panic!("a peek is a read") };
        let slots = (address..).step_by(16).zip(peek.data.chunks(16));
        slots
            .map(|(address, slot)| Call {
                request: Request::Read { address, bytes: 16 },
                data: slot.to_vec().into(),
                ..peek
            })
            .collect()
    });
    assert_eq!(replay(&singly, |_| {}), replay(&file, |_| {}));
    let (outcome, run) = replay(&with_peeks(&file, |_| Vec::new()), |_| {});
    assert_eq!((outcome, run.counters[0].driver_mistakes), (SAME, 0));
}

#[test]
fn each_changed_value_is_one_difference_and_changes_nothing_else() {
    let file = record_traffic();
    let changed = with_records(&file, |mut record| {
        if let Record::Step(_, Step::Read(access)) = &mut record
            && access.offset == scratch().offset()
        {
            access.bytes.to_mut()[7] = 0xab;
        }
        if let Record::Call(Call { request: Request::Write { crc32, .. }, .. }) = &mut record
            && *crc32 == crc32fast::hash(&payload(9))
        {
            *crc32 ^= 1;
        }
        vec![record]
    });
    for changed in [as_format_1(&changed), changed] {
        let (outcome, run) = replay(&changed, |_| {});
        let divergence = outcome.divergence.unwrap();
        assert_eq!(
            divergence.first,
            "CCE_SCRATCH[3] of hfi1_0 reads 0x0, where the recording has 0xab00000000000000"
        );
        assert_eq!((divergence.differences, outcome.ending), (2, Ending::Whole));
        assert_eq!(run, replay(&file, |_| {}).1);
    }
}

#[test]
fn a_quicker_or_slower_model_still_sends_every_payload_in_order() {
    let file = record_traffic();
    let (_, recorded) = replay(&file, |_| {});
    // The slowest reads each payload when the buffer has held several later ones.
    for (file, nanos) in
        [&as_format_1(&file), &file].into_iter().flat_map(|file| [1, 700, 9000].map(|nanos| (file, nanos)))
    {
        let (outcome, run) = replay(file, |setup| setup.timing.dma_read_latency = Span::nanos(nanos));
        let divergence = outcome.divergence.unwrap();
        assert!(divergence.differences > PACKETS && divergence.first.contains("DMA read"), "{divergence:?}");
        assert_eq!(
            (run.end, run.inputs, &run.payloads),
            (recorded.end, recorded.inputs, &recorded.payloads),
            "{nanos} ns"
        );
        assert!(run.counters[0].driver_mistakes <= 1, "{nanos} ns");
    }
}

#[test]
fn the_stored_recording_gives_all_its_inputs_to_any_model() {
    // On a cable the link trains otherwise, so the recorded driver's steps no longer fit.
    let changes: [fn(&mut Setup); 3] =
        [|_| {}, |setup| setup.timing.seed += 1, |setup| setup.fabric = Fabric::Cable];
    for change in changes {
        let (outcome, run) = replay(FORMAT_1, change);
        assert_eq!(
            (outcome.ending, run.inputs, run.end.elapsed()),
            (Ending::Whole, 1243, Span::nanos(1_903_853_602))
        );
    }
}

/// A small recording with several flushes, and its length at the last of them.
fn record_little() -> (Vec<u8>, usize) {
    let (setup, file) = (lab_setup(), tempfile::tempfile().unwrap());
    let mut simulation = lab::simulation(setup.clone()).unwrap();
    let recorder = Recorder::start(file.try_clone().unwrap(), &setup, &mut simulation).unwrap();
    for fault in ["drop,rate=0.5", "freeze,after=1s"] {
        simulation.inject(Time::ZERO, &fault.parse().unwrap()).unwrap();
        recorder.flush();
    }
    let flushed = file.metadata().unwrap().len() as usize;
    recorder.finish(&mut simulation).unwrap();
    (contents(file), flushed)
}

fn flipped(file: &[u8], bit: usize) -> Vec<u8> {
    let mut damaged = file.to_vec();
    damaged[bit / 8] ^= 1 << (bit % 8);
    damaged
}

fn ending(file: &[u8]) -> Option<Ending> {
    let mut recording = Recording::open(Cursor::new(file)).ok()?;
    let mut steps = recording.steps().unwrap();
    while steps.next().unwrap().is_some() {}
    Some(steps.ending())
}

#[test]
fn every_flipped_bit_is_refused_whether_or_not_the_twin_was_killed() {
    let (file, flushed) = record_little();
    for (file, undamaged) in [(&file[..], Ending::Whole), (&file[..flushed], Ending::Cut)] {
        assert_eq!(ending(file), Some(undamaged));
        for bit in 0..8 * file.len() {
            assert_eq!(ending(&flipped(file, bit)), None, "bit {bit}");
        }
    }
}

#[test]
fn a_flipped_bit_in_format_1_is_refused_unless_it_holds_nothing() {
    let decompressed = |file: &[u8]| zstd::decode_all(&file[FIRST_LINE_1.len()..]).ok();
    // Every bit of the headers and of the end, and a sample of the rest.
    let mut bits = Vec::from_iter((0..8 * FORMAT_1.len()).step_by(211));
    let mut header = FIRST_LINE_1.len() + 6;
    bits.extend(0..8 * header);
    while header + 4 < FORMAT_1.len() {
        bits.extend(8 * header..8 * (header + 3));
        header += 3
            + (u32::from_le_bytes([FORMAT_1[header], FORMAT_1[header + 1], FORMAT_1[header + 2], 0]) >> 3)
                as usize;
    }
    bits.extend(8 * header..8 * FORMAT_1.len());
    for bit in bits {
        let damaged = flipped(FORMAT_1, bit);
        let is_padding =
            || bit / 8 >= FIRST_LINE_1.len() + 6 && decompressed(&damaged) == decompressed(FORMAT_1);
        assert!(ending(&damaged).is_none_or(|ending| ending == Ending::Whole && is_padding()), "bit {bit}");
    }
}

#[test]
fn a_cut_anywhere_behind_the_preamble_is_no_damage_and_added_bytes_are() {
    for file in [&record_little().0[..], FORMAT_1] {
        let lengths = (0..file.len()).filter(|length| length % 61 == 0 || file.len() - length < 200);
        let endings: Vec<_> =
            lengths.map(|length| ending(&file[..length])).skip_while(Option::is_none).collect();
        assert!(
            endings.len() > 50 && endings.iter().all(|&ending| ending == Some(Ending::Cut)),
            "{endings:?}"
        );
        assert_eq!(ending(&[file, b"\n"].concat()), None);
        assert!(is_recording(&file[..20]) && !is_recording(&file[1..]));
    }
}
