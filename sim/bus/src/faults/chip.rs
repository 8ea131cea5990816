//! A chip's faults, as its units reach them.
//!
//! A unit calls [`Bus::try_fire`] wherever a fault could disturb it. With none in force, that costs one branch.

use std::fmt::Display;
use std::sync::Arc;

use hfi1_csr::{RegisterFile, RegisterId};
use hfi1_fault::{Fault, FaultId, Kind, State};
use hfi1_time::Timer;
use hfi1_trace::Node;
use hfi1_wire::Packet;

use super::{FaultSite, Faults, Firing, describe_packet};
use crate::Bus;

impl Bus<'_> {
    /// The chip's faults.
    #[inline]
    pub fn faults(&self) -> &Faults {
        &self.state.faults
    }

    #[cold]
    fn with_faults<R>(
        &mut self,
        act: impl FnOnce(&mut Faults, &mut FaultSite<Timer>, &RegisterFile) -> R,
    ) -> R {
        let packets = self.counters.pio_packets + self.counters.sdma_packets + self.counters.rx_packets;
        let mut site = FaultSite {
            clock: &mut self.clock,
            tracer: self.tracer,
            node: Node::Hfi(self.hfi),
            data_packets: &|_| packets,
        };
        act(&mut self.state.faults, &mut site, self.regs)
    }

    /// Whether a fault of one of these kinds is in force.
    #[inline(always)]
    pub fn fault_active(&self, kinds: &[Kind]) -> bool {
        self.state.faults.is_active(kinds)
    }

    /// See [`Faults::try_fire`]. `target` names what the fault hits, for the trace.
    #[inline(always)]
    pub fn try_fire(
        &mut self,
        kind: Kind,
        picks: impl Fn(&Fault, &RegisterFile) -> bool,
        target: impl Display,
    ) -> Option<Firing> {
        if !self.fault_active(&[kind]) {
            return None;
        }
        self.with_faults(move |faults, site, regs| {
            faults.try_fire(site, kind, &|fault| picks(fault, regs), &target)
        })
    }

    /// [`Self::try_fire`] for a kind of fault that picks packets.
    #[inline(always)]
    pub fn try_fire_on(&mut self, kind: Kind, packet: &Packet) -> Option<Firing> {
        let picks =
            |fault: &Fault, _: &_| fault.effect.packets().is_some_and(|packets| packets.passes(packet));
        self.try_fire(kind, picks, describe_packet(packet))
    }

    /// See [`Faults::fire`].
    pub fn fire(&mut self, id: FaultId, target: &dyn Display) {
        self.with_faults(|faults, site, _| faults.fire(site, id, target));
    }

    /// Adds a fault to the chip. Its trigger is polled before time moves on.
    pub fn inject(&mut self, id: FaultId, fault: Arc<Fault>) {
        let seed = self.timing.seed;
        self.with_faults(|faults, site, _| faults.inject(site, id, fault, seed));
        self.state.last_write = None;
    }

    /// Ends the fault `id` for good, or all faults if `id` is `None`.
    pub fn clear_faults(&mut self, id: Option<FaultId>) {
        self.with_faults(|faults, site, _| faults.clear(site, id));
    }

    /// Records a register write, for the faults with an `on-write` trigger.
    #[inline]
    pub fn record_write(&mut self, register: RegisterId) {
        self.state.last_write = Some(register);
    }

    /// Handles a wakeup of [`Timer::Fault`].
    pub fn fault_timer(&mut self) {
        self.state.faults.wake(&mut self.clock);
        self.state.last_write = None;
    }

    /// See [`Faults::advance`].
    pub fn advance_faults(
        &mut self,
        port_came_up: bool,
        is_in: impl Fn(&RegisterFile, State) -> bool,
    ) -> bool {
        let written = self.state.last_write.take();
        self.with_faults(|faults, site, regs| {
            faults.advance(site, port_came_up, |trigger| {
                trigger.on_write.is_none_or(|register| written == Some(register))
                    && trigger.when.is_none_or(|state| is_in(regs, state))
            })
        })
    }
}
