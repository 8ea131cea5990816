//! One HFI as a VFIO device: the answer to each request.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::vec::Drain;

use hfi1_csr::Instance;
use hfi1_model::{BAR_BYTES, CONFIG_BYTES, HfiId, Input, Simulation, Space, Vector};
use hfi1_ring::{HANDSHAKE, HANDSHAKE_REGION};
use serde_json::{Value, json};
use vfio_bindings::bindings::vfio::{
    VFIO_DEVICE_FLAGS_PCI, VFIO_DEVICE_FLAGS_RESET, VFIO_IRQ_INFO_AUTOMASKED, VFIO_IRQ_INFO_EVENTFD,
    VFIO_IRQ_INFO_MASKABLE, VFIO_PCI_BAR0_REGION_INDEX, VFIO_PCI_CONFIG_REGION_INDEX, VFIO_PCI_ERR_IRQ_INDEX,
    VFIO_PCI_INTX_IRQ_INDEX, VFIO_PCI_MSIX_IRQ_INDEX, VFIO_PCI_NUM_IRQS, VFIO_PCI_NUM_REGIONS,
    VFIO_REGION_INFO_FLAG_READ, VFIO_REGION_INFO_FLAG_WRITE,
};

use crate::client_error::Cause;
use crate::clock::{Leader, WallClock};
use crate::codec::wire::{Access, DeviceInfo, IrqInfo, RegionInfo, ShortWrite, Version, command};
use crate::codec::{Body, IrqChange, MAX_DATA_BYTES, MAX_FDS, Message, Outbox, Proposal, Request};
use crate::host::{Client, Clients, Eventfd, Wire};
use crate::refusal::Refusal;

/// One HFI of a simulation, at the present time.
pub(crate) struct Function<'a> {
    pub(crate) simulation: &'a mut Simulation<Clients>,
    pub(crate) clock: &'a mut WallClock,
    pub(crate) hfi: HfiId,
    /// Whether its register accesses may come through a ring.
    pub(crate) is_on_ring: bool,
}

impl Function<'_> {
    pub(crate) fn client(&mut self) -> &mut Client {
        &mut self.simulation.host_mut().each[self.hfi]
    }

    /// Does what `message` asks, and leaves any reply in `outbox`.
    #[inline]
    pub(crate) fn handle(&mut self, message: Message<OwnedFd>, outbox: &mut Outbox) {
        let Message { header, body, fds } = message;
        let command = header.command;
        match outbox.reply(header, |reply| self.answer(Request::parse(command, body)?, fds, reply)) {
            Ok(()) => {}
            Err(refusal) => {
                tracing::debug!(hfi = %self.hfi, command, %refusal, "refused");
                if refusal != Refusal::NotOffered {
                    self.client().errors.note(Cause::Refused { command, refusal });
                }
            }
        }
    }

    /// Makes an access as the socket would. A read leaves its value in `data`.
    #[inline]
    pub(crate) fn serve_from_ring(&mut self, access: hfi1_ring::Access, data: &mut [u8]) {
        let (space, offset) = (Space::Bar, access.offset.into());
        let outcome = if access.is_read {
            self.clock.run_events(self.simulation);
            self.apply(Input::Read { space, offset, into: data })
        } else {
            self.apply(Input::Write { space, offset, data })
        };
        tracing::trace!(hfi = %self.hfi, "{access:x?} {data:x?}");
        if let Err(refusal) = outcome {
            data.fill(0xff);
            let command = if access.is_read { command::REGION_READ } else { command::REGION_WRITE };
            self.client().errors.note(Cause::Refused { command, refusal });
        }
    }

    /// Resets the chip. Maps and eventfds belong to the client and stay.
    pub(crate) fn reset(&mut self) {
        let outcome = self.apply(Input::Reset);
        debug_assert!(outcome.is_ok(), "a reset has no offset to be out of range");
        self.client().interrupts.forget_pending();
    }

    #[inline]
    fn answer(&mut self, request: Request, mut fds: Drain<OwnedFd>, reply: &mut Body) -> Result<(), Refusal> {
        if tracing::enabled!(tracing::Level::DEBUG) {
            log(self.hfi, &request);
        }
        if self.client().has_negotiated == matches!(request, Request::Version(_)) {
            return Err(Refusal::OutOfOrder);
        }
        if !matches!(request, Request::Write(..) | Request::WriteMany(_)) {
            // A poll must see what earlier writes have started, and their DMA must precede an unmap.
            self.clock.run_events(self.simulation);
        }
        match request {
            Request::Write(access, data) => {
                self.write(access, data)?;
                reply.put(&access);
            }
            Request::WriteMany(writes) => {
                self.write_many(writes)?;
                reply.put(&(writes.len() as u64));
            }
            Request::Read(access) if access.region == u32::from(HANDSHAKE_REGION) && access.count == 8 => {
                if !self.is_on_ring {
                    return Err(Refusal::NotOffered);
                }
                reply.put(&access);
                reply.put(&HANDSHAKE);
                reply.put(&(self.hfi.index() as u8));
            }
            Request::Read(access) => {
                reply.put(&access);
                let into = reply.reserve(access.count as usize);
                self.clock.note_read();
                self.apply(Input::Read { space: space(access.region)?, offset: access.offset, into })?;
            }
            Request::Version(proposal) => {
                self.client().has_negotiated = true;
                reply.put(&Version { major: 0, minor: 0 });
                reply.put(capabilities(proposal).as_bytes());
            }
            Request::Map(_) if fds.len() > 1 => return Err(Refusal::Malformed),
            Request::Map(map) if map.mode.is_some() && fds.len() == 0 => return Err(Refusal::Malformed),
            Request::Map(map) => self.client().map(&map, fds.next())?,
            Request::Unmap { addresses, echo } => {
                self.client().memory.unmap(addresses)?;
                reply.put(&echo);
            }
            Request::DeviceInfo => reply.put(&DEVICE_INFO),
            Request::RegionInfo { index } => reply.put(&region_info(index)?),
            Request::IrqInfo { index } => reply.put(&irq_info(index)?),
            Request::SetIrqs { index, numbers, change } => self.set_irqs(index, numbers, change, fds)?,
            Request::Reset => self.reset(),
        }
        Ok(())
    }

    #[inline]
    fn apply(&mut self, input: Input) -> Result<(), Refusal> {
        let at = self.clock.catch_up(self.simulation);
        self.simulation.apply(at, self.hfi, input).map_err(|_| Refusal::OutOfRange)
    }

    #[inline]
    fn write(&mut self, access: Access, data: &[u8]) -> Result<(), Refusal> {
        self.apply(Input::Write { space: space(access.region)?, offset: access.offset, data })
    }

    /// Applies a batch of writes. A bad one does not take its neighbours with it, just as if each had been sent alone.
    fn write_many(&mut self, writes: &[ShortWrite]) -> Result<(), Refusal> {
        let mut outcome = Ok(());
        for &ShortWrite { access, data } in writes {
            let data = data.get(..access.count as usize).ok_or(Refusal::Malformed);
            outcome = outcome.and(data.and_then(|data| self.write(access, data)));
        }
        outcome
    }

    fn set_irqs(
        &mut self,
        index: u32,
        numbers: Range<usize>,
        change: IrqChange,
        fds: Drain<OwnedFd>,
    ) -> Result<(), Refusal> {
        if numbers.end > irq_info(index)?.count as usize {
            return Err(Refusal::OutOfRange);
        }
        if index != VFIO_PCI_MSIX_IRQ_INDEX {
            // QEMU sets up the INTx pin and the error interrupt. The model raises neither.
            return Ok(());
        }
        let leader = self.clock.leader;
        let wire = |eventfd| match leader {
            Leader::Wall => Wire::Eventfd(eventfd),
            Leader::Guests => Wire::Ring,
        };
        let interrupts = &mut self.client().interrupts;
        let vectors = numbers.map(Vector::wrapping);
        match change {
            IrqChange::Disable => interrupts.disable(),
            IrqChange::Assign if ![0, vectors.len()].contains(&fds.len()) => return Err(Refusal::Malformed),
            IrqChange::Assign => {
                let mut eventfds = fds.map(Eventfd::new).collect::<Result<Vec<_>, _>>()?.into_iter();
                vectors.for_each(|vector| interrupts.assign(vector, eventfds.next().map(wire)));
            }
            IrqChange::Raise(chosen) => vectors
                .enumerate()
                .filter(|&(place, _)| chosen.is_none_or(|chosen| chosen[place] != 0))
                .for_each(|(_, vector)| interrupts.raise(vector)),
            IrqChange::Masking => return Err(Refusal::NotOffered),
        }
        Ok(())
    }
}

/// Register accesses are too many for any level but the finest.
#[cold]
fn log(hfi: HfiId, request: &Request) {
    match request {
        Request::Read(_) | Request::Write(..) | Request::WriteMany(_) => {
            tracing::trace!(%hfi, "{request:x?}")
        }
        Request::Map(map) => tracing::debug!(%hfi, rights = ?map.rights, "DMA map {:x?}", map.addresses),
        Request::Unmap { addresses, .. } => tracing::debug!(%hfi, "DMA unmap {addresses:x?}"),
        Request::Version(_)
        | Request::DeviceInfo
        | Request::RegionInfo { .. }
        | Request::IrqInfo { .. }
        | Request::SetIrqs { .. }
        | Request::Reset => tracing::debug!(%hfi, "{request:?}"),
    }
}

/// The JSON of the reply to VERSION. QEMU has no room for a longer text than its own, which has about 190 bytes.
fn capabilities(proposal: Proposal) -> String {
    let offers = [
        proposal.max_msg_fds.then_some(("max_msg_fds", json!(MAX_FDS))),
        proposal.max_data_xfer_size.then_some(("max_data_xfer_size", json!(MAX_DATA_BYTES))),
        proposal.write_multiple.then_some(("write_multiple", json!(true))),
    ];
    format!("{}\0", json!({ "capabilities": Value::from_iter(offers.into_iter().flatten()) }))
}

const DEVICE_INFO: DeviceInfo = DeviceInfo {
    argsz: size_of::<DeviceInfo>() as u32,
    flags: VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
    regions: VFIO_PCI_NUM_REGIONS,
    irqs: VFIO_PCI_NUM_IRQS,
};

#[inline]
fn space(region: u32) -> Result<Space, Refusal> {
    match region {
        VFIO_PCI_BAR0_REGION_INDEX => Ok(Space::Bar),
        VFIO_PCI_CONFIG_REGION_INDEX => Ok(Space::Config),
        _ => Err(Refusal::OutOfRange),
    }
}

/// Describes a region. None can be mapped: with even one, QEMU stops posting writes to the whole device.
fn region_info(index: u32) -> Result<RegionInfo, Refusal> {
    let size = match space(index) {
        Ok(Space::Bar) => BAR_BYTES,
        Ok(Space::Config) => CONFIG_BYTES,
        Err(_) if index < VFIO_PCI_NUM_REGIONS => 0,
        Err(refusal) => return Err(refusal),
    };
    let flags = if size == 0 { 0 } else { VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE };
    Ok(RegionInfo { argsz: size_of::<RegionInfo>() as u32, flags, index, size, ..RegionInfo::default() })
}

fn irq_info(index: u32) -> Result<IrqInfo, Refusal> {
    let (flags, count) = match index {
        VFIO_PCI_INTX_IRQ_INDEX => {
            (VFIO_IRQ_INFO_EVENTFD | VFIO_IRQ_INFO_MASKABLE | VFIO_IRQ_INFO_AUTOMASKED, 1)
        }
        // With NORESIZE, QEMU would send all vectors again for each new one.
        VFIO_PCI_MSIX_IRQ_INDEX => (VFIO_IRQ_INFO_EVENTFD, Vector::COUNT as u32),
        // As Linux's vfio-pci has for any PCI Express function. QEMU warns about a count of 0.
        VFIO_PCI_ERR_IRQ_INDEX => (VFIO_IRQ_INFO_EVENTFD, 1),
        VFIO_PCI_NUM_IRQS.. => return Err(Refusal::OutOfRange),
        _ => (0, 0),
    };
    Ok(IrqInfo { argsz: size_of::<IrqInfo>() as u32, flags, index, count })
}
