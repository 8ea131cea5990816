//! Once a host has stopped an HFI, it frees the memory that it gave it. No DMA may reach that memory again.

use std::sync::mpsc::{self, Receiver};

use hfi1_csr::fields::RcvArrayEntry;
use hfi1_csr::reg::{RCV_ARRAY, RCV_CTXT_CTRL, RCV_HDR_TAIL_ADDR, SEND_CTXT_CTRL, SEND_DMA_CTRL};
use hfi1_csr::{Engine, Location, RcvContext, SendContext, Slot};
use hfi1_model::journal::Entry;
use hfi1_model::lab::{
    self, Backend, Buffer, Driver, Error, Header, Hosts, PioContext, PioOptions, ReceiveOptions, SdmaEngine,
    SdmaOptions,
};
use hfi1_model::{BusAddr, Fabric, HfiId, Instance, Setup, Simulation, Span, Time, Vector};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

/// The faults that hold work back, or start some later. The long ones outlast a new link's training.
const FAULTS: &[&str] = &[
    "delay,by=3us,rate=0.5",
    "delay,by=100s,rate=0.2",
    "reorder,by=100s,rate=0.2",
    "duplicate,rate=0.3",
    "withhold-credits,for=5us",
    "withhold-credits,after=2us",
    "pause-engine,after=2us",
    "slow-engine,by=3us",
    "engine-error,after=5us",
    "context-error,after=5us",
];

#[derive(Clone, Copy, Debug)]
enum Stop {
    /// A reset of the card, as at a reboot, a vfio-user `DEVICE_RESET` or the end of a connection.
    BusReset,
    Flr,
    /// Each context and engine is disabled, as when the driver closes it or resets the chip without an FLR.
    Disable,
    /// Each context and engine is disabled, some time after bus mastering was turned off.
    BusMasterOff,
}

/// The model, with `reset` done in the chosen way.
struct Computer {
    simulation: Simulation<Hosts>,
    stop: Stop,
}

impl Computer {
    fn set(&mut self, hfi: HfiId, register: Location, value: u64) {
        self.write_bar(hfi, register.offset(), &value.to_le_bytes());
    }

    fn disable_all(&mut self, hfi: HfiId) {
        SendContext::all().for_each(|context| self.set(hfi, SEND_CTXT_CTRL.at(context), 0));
        Engine::all().for_each(|engine| self.set(hfi, SEND_DMA_CTRL.at(engine), 0));
        RcvContext::all().for_each(|context| self.set(hfi, RCV_CTXT_CTRL.at(context), 0));
        // As `hfi1_clear_tids` does.
        let invalid = RcvArrayEntry::new().with_write_enable(true).into_bits();
        (0..64).for_each(|entry| self.set(hfi, RCV_ARRAY.at(Slot::at(entry)), invalid));
    }
}

impl Backend for Computer {
    fn reset(&mut self, hfi: HfiId) {
        match self.stop {
            Stop::BusReset => self.simulation.reset(hfi),
            Stop::Flr => self.write_config(hfi, 0x79, &[0x80]),
            Stop::Disable => self.disable_all(hfi),
            Stop::BusMasterOff => {
                self.write_config(hfi, 0x04, &[0x02]);
                self.simulation.run_until(self.time() + Span::micros(3));
                self.disable_all(hfi);
            }
        }
    }

    fn hfi_count(&self) -> usize {
        self.simulation.hfi_count()
    }

    fn read_bar(&mut self, hfi: HfiId, offset: u64) -> u64 {
        self.simulation.read_bar(hfi, offset)
    }

    fn write_bar(&mut self, hfi: HfiId, offset: u64, data: &[u8]) {
        self.simulation.write_bar(hfi, offset, data);
    }

    fn read_config(&mut self, hfi: HfiId, offset: u64, into: &mut [u8]) {
        self.simulation.read_config(hfi, offset, into);
    }

    fn write_config(&mut self, hfi: HfiId, offset: u64, data: &[u8]) {
        self.simulation.write_config(hfi, offset, data);
    }

    fn grow_memory(&mut self, hfi: HfiId, bytes: usize) -> Result<(), Error> {
        self.simulation.grow_memory(hfi, bytes)
    }

    fn load(&self, hfi: HfiId, address: BusAddr, into: &mut [u8]) {
        self.simulation.load(hfi, address, into);
    }

    fn store(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) {
        self.simulation.store(hfi, address, data);
    }

    fn messages(&mut self, hfi: HfiId, vector: Vector) -> u64 {
        self.simulation.messages(hfi, vector)
    }

    fn time(&self) -> Time {
        self.simulation.now()
    }

    fn pause(&mut self, limit: Time) -> bool {
        self.simulation.pause(limit)
    }
}

/// One HFI's queues, with every kind of write to the host turned on.
struct Queues {
    pio: PioContext,
    engine: SdmaEngine,
    receiver: lab::Receiver,
    tid: lab::Tid,
    payload: Buffer,
}

#[derive(Clone, Copy, Debug)]
struct Packet {
    from: usize,
    by_sdma: bool,
    expected: bool,
    bytes: usize,
    gap_nanos: u64,
}

fn packet() -> impl Strategy<Value = Packet> {
    (0..2_usize, any::<[bool; 2]>(), select(&[8, 256, 4096][..]), select(&[0, 0, 50, 400][..])).prop_map(
        |(from, [by_sdma, expected], bytes, gap_nanos)| Packet { from, by_sdma, expected, bytes, gap_nanos },
    )
}

fn open(driver: &mut Driver<Computer>, hfi: HfiId, hold: bool) -> Result<Queues, Error> {
    let options =
        ReceiveOptions::default().headers(32).eager_bytes(4096).tids(8).hold_headers(hold).hold_eager(hold);
    let receiver = driver.open_receiver(hfi, options)?;
    let control = driver.read(hfi, RCV_CTXT_CTRL, receiver.context());
    let tail = driver.allocate(hfi, 8)?;
    let page = driver.allocate(hfi, 4096)?;
    driver.write(hfi, RCV_HDR_TAIL_ADDR, receiver.context(), tail.address());
    driver.write(hfi, RCV_CTXT_CTRL, receiver.context(), control.with_tail_to_host(true));
    Ok(Queues {
        pio: driver.open_pio(hfi, PioOptions::default().credits(1024))?,
        engine: driver.open_sdma(hfi, SdmaOptions::default().head_in_memory(true))?,
        tid: receiver.expect(driver, 0, page)?,
        payload: driver.allocate(hfi, 4096)?,
        receiver,
    })
}

fn send(driver: &mut Driver<Computer>, queues: &mut [Queues; 2], packet: Packet) {
    let hfi = HfiId::wrapping(packet.from);
    let to = &queues[1 - packet.from];
    let header = if packet.expected {
        Header::expected(hfi, &to.receiver, to.tid, 0)
    } else {
        Header::rc(hfi, &to.receiver)
    };
    let Queues { pio, engine, payload, .. } = &mut queues[packet.from];
    let sent = if packet.by_sdma {
        engine.send(driver, &header, payload.slice(0, packet.bytes)).map(drop)
    } else {
        pio.send(driver, &header, &vec![7; packet.bytes]).map(drop)
    };
    assert!(matches!(sent, Ok(()) | Err(Error::Full { .. })), "{sent:?}");
    driver.wait(Span::nanos(packet.gap_nanos));
}

/// Gives the address of each DMA that `recorded` makes from now on.
fn record_dmas(simulation: &mut Simulation<Hosts>, recorded: HfiId) -> Receiver<BusAddr> {
    let (log, addresses) = mpsc::channel();
    simulation.keep_journal(Box::new(move |entry| {
        if let Entry::DmaRead(hfi, address, ..) | Entry::DmaWrite(hfi, address, ..) = entry
            && hfi == recorded
        {
            log.send(address).unwrap();
        }
    }));
    addresses
}

proptest! {
    #![proptest_config(crate::cases(300))]

    #[test]
    fn no_dma_reaches_what_was_set_up_before_a_reset_or_a_disable(
        stop in select(&[Stop::BusReset, Stop::Flr, Stop::Disable, Stop::BusMasterOff][..]),
        fabric in select(&[Fabric::Cable, Fabric::UnmanagedSwitch][..]),
        hold in any::<bool>(),
        faults in subsequence(FAULTS, 0..4),
        packets in vec(packet(), 1..80),
        lead_nanos in 0..4000_u64,
    ) {
        let mut setup = Setup::new(2);
        setup.fabric = fabric;
        let mut driver = Driver::new(Computer { simulation: lab::simulation(setup)?, stop })?;
        let [stopped, peer] = [driver.hfi(0)?, driver.hfi(1)?];
        let mut queues = [open(&mut driver, stopped, hold)?, open(&mut driver, peer, hold)?];
        for fault in faults {
            driver.backend_mut().simulation.inject(Time::ZERO, &fault.parse()?)?;
        }
        packets.iter().for_each(|&packet| send(&mut driver, &mut queues, packet));
        driver.wait(Span::nanos(lead_nanos));

        let dmas = record_dmas(&mut driver.backend_mut().simulation, stopped);
        let new_memory = driver.allocate(stopped, 0)?.address();
        driver.backend_mut().reset(stopped);
        driver.set_bus_master(stopped, true);
        packets.iter().for_each(|&packet| send(&mut driver, &mut queues, Packet { from: 1, ..packet }));
        driver.wait(Span::millis(1));
        prop_assert_eq!(dmas.try_iter().next(), None, "the HFI has no queue");

        // The same contexts get new memory, and then all that the faults still hold is let go.
        driver.reset(stopped)?;
        driver.link_down(stopped)?;
        driver.link_down(peer)?;
        driver.link_up()?;
        queues = [open(&mut driver, stopped, false)?, open(&mut driver, peer, false)?];
        driver.backend_mut().simulation.lift(Time::ZERO, None)?;
        for Queues { pio, engine, .. } in &mut queues {
            pio.restart(&mut driver)?;
            engine.restart(&mut driver)?;
        }
        packets.iter().for_each(|&packet| send(&mut driver, &mut queues, packet));
        send(&mut driver, &mut queues, Packet { from: 0, by_sdma: true, gap_nanos: 1_000_000, ..packets[0] });
        let lowest = dmas.try_iter().map(|address| address.0).min();
        prop_assert!(lowest >= Some(new_memory.0), "{lowest:x?} lies below {new_memory:x?}");
    }
}
