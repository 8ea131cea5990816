//! Register and PIO writes, with anything in the guest's memory and with faults in force.

use std::io::{BufReader, Seek};

use arbitrary::{Arbitrary, Unstructured};
use hfi1_csr::{PIO_CONTEXT_STRIDE, PIO_SOP_ALIAS, PIO_WINDOW, RegisterInfo};
use hfi1_model::lab::{self, Backend, register_named};
use hfi1_model::{Input, Simulation, Space, Span, Time};
use hfi1_record::{Ending, Outcome, Recorder, Recording, ReplayHost};

use crate::rig::{Rig, run, setup};

const FAULTS: &[&str] = &[
    "drop,rate=0.5",
    "corrupt",
    "delay,by=20us,rate=0.5",
    "reorder,by=5us",
    "duplicate",
    "fecn,vl=0",
    "link-down,for=3us",
    "cable-pull,when=credit-wait,for=1ms",
    "withhold-credits,for=20us",
    "pause-engine,after-packets=2",
    "slow-engine,by=3us",
    "engine-error,when=engine-busy,count=3",
    "context-error,after=2us",
    "freeze,when=receiver-full",
    "dma-fail,rate=0.2",
    "dma-fail,direction=write",
    "lose-interrupt,rate=0.5",
    "silent-8051",
    "all-ones,on-write=SEND_DMA_TAIL",
];

#[derive(Arbitrary, Debug)]
enum Action {
    Set {
        row: u16,
        instance: u8,
        value: u64,
    },
    /// Keeps the rest of a register's live value, which gets further than a new one.
    Flip {
        row: u16,
        instance: u8,
        bit: u8,
    },
    Access {
        config: bool,
        write: bool,
        offset: u32,
        length: u8,
        fill: u8,
    },
    Store {
        first_block: bool,
        context: u8,
        offset: u16,
        data: Vec<u8>,
    },
    /// Into the descriptor ring.
    Poke {
        offset: u16,
        word: u64,
    },
    Send {
        by_sdma: bool,
        kind: u8,
        bytes: u16,
        psn: u8,
    },
    Submit,
    Consume,
    Wait {
        scale: u8,
    },
    Inject(u8),
    Lift,
    Reset,
}

/// Makes register accesses. Nothing may panic or go on for ever, and their recording must replay with no difference.
pub fn registers(bytes: &[u8]) {
    let mut source = Unstructured::new(bytes);
    let [cable, recorded] = [0, 1].map(|bit| bytes.last().is_some_and(|flags| flags >> (2 * bit) & 3 == 0));
    let mut simulation = lab::simulation(setup(cable)).unwrap();
    let recording = recorded.then(|| {
        let file = tempfile::tempfile().unwrap();
        (Recorder::start(file.try_clone().unwrap(), &setup(cable), &mut simulation).unwrap(), file)
    });
    let mut rig = Rig::new(simulation);
    while !source.is_empty()
        && let Ok((card, action)) = source.arbitrary::<(bool, Action)>()
    {
        commit(&mut rig, card.into(), action);
        run(rig.lab.backend_mut(), Span::nanos(20));
    }
    let simulation = rig.lab.backend_mut();
    run(simulation, Span::millis(3_600_000));
    assert_eq!(simulation.next_due(), None, "the fabric does not come to rest");

    if let Some((recorder, mut file)) = recording {
        recorder.finish(simulation).and_then(|()| file.rewind()).unwrap();
        let recording = Recording::open(BufReader::new(file)).unwrap();
        let mut replayed = Simulation::new(recording.setup.clone(), ReplayHost::default()).unwrap();
        assert_eq!(
            recording.replay(&mut replayed, &mut |_, _| {}).unwrap(),
            Outcome { ending: Ending::Whole, divergence: None }
        );
        simulation.hfis().for_each(|hfi| assert_eq!(replayed.counters(hfi), simulation.counters(hfi)));
    }
}

fn commit(rig: &mut Rig, card: usize, action: Action) {
    let lab = &mut rig.lab;
    let hfi = rig.hfis[card];
    let register = |row: u16, instance: u8| {
        let info = &RegisterInfo::all()[usize::from(row) % RegisterInfo::all().len()];
        register_named(info.name, usize::from(instance) % info.count).unwrap()
    };
    match action {
        Action::Set { row, instance, value } => lab.write_at(hfi, register(row, instance), value),
        Action::Flip { row, instance, bit } => {
            let register = register(row, instance % 2);
            let value = lab.read_at(hfi, register);
            lab.write_at(hfi, register, value ^ 1 << (bit % 64));
        }
        Action::Access { config, write, offset, length, fill } => {
            let (space, offset) =
                if config { (Space::Config, offset % 5000) } else { (Space::Bar, offset >> 5) };
            let (offset, bytes) = (offset.into(), &mut vec![fill; length.into()]);
            let input = if write {
                Input::Write { space, offset, data: bytes }
            } else {
                Input::Read { space, offset, into: bytes }
            };
            lab.backend_mut().apply(Time::ZERO, hfi, input).ok();
        }
        Action::Store { first_block, context, offset, data } => {
            let ring =
                PIO_WINDOW + u64::from(first_block) * PIO_SOP_ALIAS + u64::from(context) * PIO_CONTEXT_STRIDE;
            lab.backend_mut().write_bar(hfi, ring + u64::from(offset), &data);
        }
        Action::Poke { offset, word } => {
            rig.engine.ring().slice(usize::from(offset % 128) * 8, 8).store(lab, &word.to_le_bytes())
        }
        Action::Send { by_sdma, kind, bytes, psn } => {
            let header = rig.headers[usize::from(kind % 4)].psn(psn.into());
            let bytes = usize::from(bytes % 8192);
            let _refused = match by_sdma {
                true => rig.engine.queue(lab, &header, &[rig.payload.slice(0, bytes)], Default::default()),
                false => rig.pio.send(lab, &header, &vec![psn; bytes]),
            };
        }
        Action::Submit => rig.engine.submit(lab),
        Action::Consume => rig.consume(),
        Action::Wait { scale } => run(lab.backend_mut(), Span::nanos(1 << (scale % 34))),
        Action::Inject(number) => {
            let fault = FAULTS[usize::from(number) % FAULTS.len()].parse().unwrap();
            lab.backend_mut().inject(Time::ZERO, &fault).ok();
        }
        Action::Lift => lab.backend_mut().lift(Time::ZERO, None).unwrap(),
        Action::Reset => lab.backend_mut().reset(hfi),
    }
}
