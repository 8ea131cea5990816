//! Two simulated HFIs, with a log of all that they do to their hosts and a journal of all that is done to them.

use hfi1_csr::reg::{CCE_INT_CLEAR, CCE_INT_MAP, CCE_INT_MASK};
use hfi1_csr::{Instance, Register, Slot, Source, Value};
use hfi1_model::{BusAddr, HfiId, Host, Input, Setup, Simulation, Space, Time, Unreachable, Vector};

pub(crate) const SENDER: usize = 0;
pub(crate) const RECEIVER: usize = 1;
pub(crate) const MEMORY_BYTES: usize = 4 << 20;

/// Something that a CPU could have seen an HFI do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum HostAccess {
    Write(usize, Vec<u8>),
    Interrupt(usize),
}

pub(crate) struct Hosts {
    memory: [Vec<u8>; 2],
    /// What has yet to be looked at, by HFI.
    pub(crate) logs: [Vec<HostAccess>; 2],
}

impl Hosts {
    fn range(&mut self, hfi: HfiId, address: BusAddr, bytes: usize) -> Result<&mut [u8], Unreachable> {
        let rest = self.memory[hfi.index()].get_mut(address.0 as usize..);
        rest.and_then(|rest| rest.get_mut(..bytes)).ok_or(Unreachable)
    }
}

impl Host for Hosts {
    fn read(&mut self, hfi: HfiId, address: BusAddr, into: &mut [u8]) -> Result<(), Unreachable> {
        self.range(hfi, address, into.len()).map(|memory| into.copy_from_slice(memory))
    }

    fn write(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) -> Result<(), Unreachable> {
        self.range(hfi, address, data.len())?.copy_from_slice(data);
        self.logs[hfi.index()].push(HostAccess::Write(address.0 as usize, data.to_vec()));
        Ok(())
    }

    fn interrupt(&mut self, hfi: HfiId, vector: Vector) {
        self.logs[hfi.index()].push(HostAccess::Interrupt(vector.index()));
    }
}

/// Something that a host does.
#[derive(Clone, Debug)]
pub(crate) enum HostAction {
    Write(Space, u64, Vec<u8>),
    Read(Space, u64, usize),
    /// A store to its own memory.
    Poke(usize, Vec<u8>),
    Reset,
}

impl HostAction {
    pub(crate) fn flr() -> Self {
        Self::Write(Space::Config, 0x79, vec![0x80])
    }
}

pub(crate) struct Cards {
    pub(crate) simulation: Simulation<Hosts>,
    pub(crate) journal: Option<Vec<(Time, usize, HostAction)>>,
}

impl Cards {
    pub(crate) fn new(setup: Setup) -> Self {
        let hosts = Hosts { memory: [(); 2].map(|()| vec![0; MEMORY_BYTES]), logs: Default::default() };
        Self { simulation: Simulation::new(setup, hosts).unwrap(), journal: None }
    }

    /// Applies the action. Gives whether the access lay inside its space.
    pub(crate) fn act(&mut self, card: usize, act: &HostAction) -> bool {
        let simulation = &mut self.simulation;
        let hfi = HfiId::wrapping(card);
        let now = simulation.now();
        self.journal.iter_mut().for_each(|journal| journal.push((now, card, act.clone())));
        let input = match *act {
            HostAction::Write(space, offset, ref data) => Input::Write { space, offset, data },
            HostAction::Read(space, offset, bytes) => {
                Input::Read { space, offset, into: &mut vec![0; bytes] }
            }
            HostAction::Reset => Input::Reset,
            HostAction::Poke(address, ref data) => {
                simulation.run_until(now);
                simulation.host_mut().memory[card][address..][..data.len()].copy_from_slice(data);
                return true;
            }
        };
        simulation.apply(now, hfi, input).is_ok()
    }

    pub(crate) fn poke(&mut self, card: usize, address: usize, data: &[u8]) {
        self.act(card, &HostAction::Poke(address, data.to_vec()));
    }

    pub(crate) fn write_bar(&mut self, card: usize, offset: u64, data: &[u8]) {
        assert!(self.act(card, &HostAction::Write(Space::Bar, offset, data.to_vec())));
    }

    /// Reads without an entry in the journal, so that a replay shows that reading changes nothing.
    pub(crate) fn read_bar(&mut self, card: usize, offset: u64) -> u64 {
        let mut value = [0; 8];
        let read = Input::Read { space: Space::Bar, offset, into: &mut value };
        self.simulation.apply(Time::ZERO, HfiId::wrapping(card), read).unwrap();
        u64::from_le_bytes(value)
    }

    /// Values are plain bits, so that the tests do not lean on the model's own field layouts.
    pub(crate) fn set<I: Instance, V: Value>(
        &mut self,
        card: usize,
        register: Register<I, V>,
        index: usize,
        bits: usize,
    ) {
        self.write_bar(card, register.at(I::wrapping(index)).offset(), &bits.to_le_bytes());
    }

    pub(crate) fn get<I: Instance, V: Value>(
        &mut self,
        card: usize,
        register: Register<I, V>,
        index: usize,
    ) -> usize {
        self.read_bar(card, register.at(I::wrapping(index)).offset()) as usize
    }

    /// Unmasks `source` and sends it to `vector`.
    pub(crate) fn listen(&mut self, card: usize, source: usize, vector: usize) {
        self.write_bar(card, CCE_INT_MAP.at(Slot::at(0)).offset() + source as u64, &[vector as u8]);
        let unmasked = self.get(card, CCE_INT_MASK, source / 64) | 1 << (source % 64);
        self.set(card, CCE_INT_MASK, source / 64, unmasked);
        self.acknowledge(card, source);
    }

    pub(crate) fn acknowledge(&mut self, card: usize, source: usize) {
        let (word, bit) = Source::wrapping(source).position();
        self.set(card, CCE_INT_CLEAR, word.index(), bit as usize);
    }

    pub(crate) fn take_log(&mut self, card: usize) -> Vec<HostAccess> {
        std::mem::take(&mut self.simulation.host_mut().logs[card])
    }
}
