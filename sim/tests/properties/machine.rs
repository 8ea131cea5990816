//! Takes the steps of a plan, with the reference model watching every moment at which anything happens.

use hfi1_csr::reg::{CCE_CTRL, SEND_DMA_CTRL};
use hfi1_csr::{Engine, Instance};
use hfi1_model::lab::{Backend, Driver, Error};
use hfi1_model::{BusAddr, HfiId, Space, Span, Time, Vector};

use crate::cards::{Cards, HostAccess, HostAction, RECEIVER, SENDER};
use crate::model::{Model, Stop, reached_if};
use crate::plan::{Burst, Outage, Shape, Step};

const FREEZE: u64 = 1 << 8;
const UNFREEZE: u64 = 1 << 9;
/// A wait that is longer than any timer.
const FOR_EVER: Span = Span::millis(30_000);

/// The backend of the lab's driver while it brings the ports up.
struct LabBackend {
    cards: Cards,
    model: Option<Model>,
    /// All that the hosts saw, if a journal is kept.
    history: [Vec<HostAccess>; 2],
}

impl LabBackend {
    fn observe(&mut self) {
        if self.cards.journal.is_some() {
            let logs = &self.cards.simulation.host().logs;
            self.history.iter_mut().zip(logs).for_each(|(history, log)| history.extend_from_slice(log));
        }
        match &mut self.model {
            Some(model) => model.observe(&mut self.cards),
            None => self.cards.simulation.host_mut().logs = Default::default(),
        }
    }

    fn control(&mut self, card: usize, order: u64) {
        if let (SENDER, Some(model)) = (card, &mut self.model) {
            model.all_senders_stop(&mut self.cards, Stop::Freeze);
        }
        // As Linux does, or the engines would start on their old tails.
        if order == UNFREEZE {
            (0..Engine::COUNT).for_each(|engine| self.cards.set(card, SEND_DMA_CTRL, engine, 0));
        }
        self.cards.set(card, CCE_CTRL, 0, order as usize);
    }
}

impl Backend for LabBackend {
    fn hfi_count(&self) -> usize {
        2
    }

    fn read_bar(&mut self, hfi: HfiId, offset: u64) -> u64 {
        self.cards.read_bar(hfi.index(), offset)
    }

    fn write_bar(&mut self, hfi: HfiId, offset: u64, data: &[u8]) {
        if offset == CCE_CTRL.at(()).offset() {
            self.control(hfi.index(), u64::from_le_bytes(data.try_into().unwrap()));
        } else {
            self.cards.write_bar(hfi.index(), offset, data);
        }
    }

    fn read_config(&mut self, _: HfiId, _: u64, _: &mut [u8]) {
        unreachable!("no step of the state machine reads the configuration space");
    }

    fn write_config(&mut self, hfi: HfiId, offset: u64, data: &[u8]) {
        self.cards.act(hfi.index(), &HostAction::Write(Space::Config, offset, data.into()));
    }

    fn reset(&mut self, hfi: HfiId) {
        if let (SENDER, Some(model)) = (hfi.index(), &mut self.model) {
            model.all_senders_stop(&mut self.cards, Stop::Reset);
        }
        self.cards.act(hfi.index(), &HostAction::flr());
        if let (RECEIVER, Some(model)) = (hfi.index(), &mut self.model) {
            if self.cards.journal.is_some() {
                self.history[RECEIVER].extend_from_slice(&self.cards.simulation.host().logs[RECEIVER]);
            }
            model.receiver_was_reset(&mut self.cards);
        }
    }

    fn time(&self) -> Time {
        self.cards.simulation.now()
    }

    fn pause(&mut self, limit: Time) -> bool {
        let due = self.cards.simulation.next_due().filter(|&due| due <= limit);
        self.cards.simulation.run_until(due.unwrap_or(limit));
        self.observe();
        due.is_some()
    }

    fn grow_memory(&mut self, _: HfiId, _: usize) -> Result<(), Error> {
        unreachable!("the model lays out its own queues")
    }

    fn load(&self, _: HfiId, _: BusAddr, _: &mut [u8]) {
        unreachable!("the model lays out its own queues")
    }

    fn store(&mut self, _: HfiId, _: BusAddr, _: &[u8]) {
        unreachable!("the model lays out its own queues")
    }

    fn messages(&mut self, _: HfiId, _: Vector) -> u64 {
        unreachable!("the model takes the interrupts")
    }
}

pub(crate) struct Machine {
    driver: Driver<LabBackend>,
    outage: Option<(Outage, usize)>,
}

impl Machine {
    /// Brings up cards that are fresh from a reset, and opens all the queues of `shape`.
    pub(crate) fn new(shape: &Shape, cards: Cards) -> Self {
        let mut driver = Driver::new(LabBackend { cards, model: None, history: Default::default() }).unwrap();
        let bench = driver.backend_mut();
        bench.model = Some(Model::new(shape, &mut bench.cards));
        let mut machine = Self { driver, outage: None };
        machine.with(Model::resume);
        machine
    }

    pub(crate) fn cards(&mut self) -> &mut Cards {
        &mut self.driver.backend_mut().cards
    }

    pub(crate) fn history(&self) -> &[Vec<HostAccess>; 2] {
        &self.driver.backend().history
    }

    fn with<R>(&mut self, action: impl FnOnce(&mut Model, &mut Cards) -> R) -> R {
        let bench = self.driver.backend_mut();
        let result = action(bench.model.as_mut().unwrap(), &mut bench.cards);
        bench.observe();
        result
    }

    pub(crate) fn step(&mut self, step: Step) {
        match step {
            Step::Send(burst) => self.send(&burst),
            Step::Store(sender, count) => self.with(|model, cards| model.store(cards, sender, count)),
            Step::ForceCredits(sender) => self.with(|model, cards| model.force_credits(cards, sender)),
            Step::Consume(queue, entries) => {
                _ = self.with(|model, cards| model.consume(cards, queue, entries))
            }
            Step::Wait(nanos) => self.driver.wait(Span::nanos(nanos)),
            Step::Settle => {
                self.driver.wait(FOR_EVER);
                self.with(Model::check_at_rest);
            }
            Step::StopSender(sender) => self.with(|model, cards| model.stop_sender(cards, sender)),
            Step::RestartSender(sender) => self.with(|model, cards| model.restart_sender(cards, sender)),
            Step::ReopenQueue(queue) => self.with(|model, cards| model.reopen(cards, queue)),
            Step::Break(outage, card) => self.begin_outage(outage, card),
            Step::Recover => self.recover(),
        }
    }

    fn send(&mut self, burst: &Burst) {
        self.with(|model, cards| model.prepare(cards, burst));
        for last in (1..=burst.copies).map(|nth| nth == burst.copies) {
            let found_room = [0, 500, 5000].into_iter().any(|patience| {
                self.step(Step::Wait(patience));
                self.with(|model, cards| model.submit(cards, burst, last && burst.faulty))
            });
            if !found_room {
                return;
            }
            if !(last && burst.unfinished) {
                self.step(Step::Store(burst.sender, usize::MAX));
            }
            self.step(Step::Wait(burst.gap_nanos));
            if burst.attentive {
                self.consume_all();
            }
        }
    }

    fn consume_all(&mut self) -> bool {
        (0..3).filter(|&queue| self.with(|model, cards| model.consume(cards, queue, usize::MAX))).count() != 0
    }

    fn begin_outage(&mut self, outage: Outage, card: usize) {
        let hfi = HfiId::wrapping(card);
        let drops = |machine: &mut Self| {
            let counters = machine.cards().simulation.counters(hfi);
            counters.rx_dropped + counters.tx_dropped
        };
        let before = drops(self);
        self.with(|model, _| model.begin_outage());
        self.outage = Some((outage, card));
        match outage {
            Outage::Freeze => self.driver.backend_mut().control(card, FREEZE),
            Outage::LinkDown => self.driver.link_down(hfi).unwrap(),
            Outage::Flr => self.driver.backend_mut().reset(hfi),
        }
        let corners = match outage {
            Outage::Freeze => ["a freeze of a busy sender", "a freeze of a busy receiver"],
            Outage::LinkDown => ["a link lost by a busy sender", "a link lost by a busy receiver"],
            Outage::Flr => ["an FLR of a busy sender", "an FLR of a busy receiver"],
        };
        reached_if(drops(self) > before, corners[card]);
    }

    fn recover(&mut self) {
        match self.outage.take() {
            Some((Outage::Freeze, card)) => self.driver.backend_mut().control(card, UNFREEZE),
            Some((Outage::Flr, card)) => self.driver.reset(HfiId::wrapping(card)).unwrap(),
            Some((Outage::LinkDown, _)) => {}
            None => return,
        }
        // The far end of a cable must have noticed too.
        self.step(Step::Wait(5000));
        self.driver.link_up().unwrap();
        self.with(Model::resume);
    }

    /// Lets every packet end, and accounts for all of them. Gives the number that were delivered.
    pub(crate) fn finish(&mut self) -> u64 {
        self.recover();
        (0..4).for_each(|context| self.step(Step::Store(context, usize::MAX)));
        self.step(Step::Settle);
        while self.consume_all() {
            self.step(Step::Settle);
        }
        self.with(Model::close_accounts)
    }
}
