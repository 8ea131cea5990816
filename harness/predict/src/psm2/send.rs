//! The sending half of a process.

use hfi1_model::lab::{Ahg, Header};
use hfi1_wire::BLOCK_BYTES;

use super::protocol::{MTU, Psm2Message, packets};
use super::{Call, Endpoint, Protocol};
use crate::stopwatch::Awaited;
use crate::{Error, Phase};

const PAGE_BYTES: usize = 4096;

impl Endpoint<'_> {
    /// Sends `count` messages, and then waits until their buffers may be used again.
    pub(crate) async fn send(&mut self, count: usize, bytes: usize, call: Call) -> Result<(), Error> {
        let protocol = Protocol::of(bytes, call);
        for _ in 0..count {
            self.start_message(bytes, protocol, call).await?;
        }
        while protocol != Protocol::Tiny && self.progress.messages_acknowledged < self.progress.messages_sent
        {
            self.await_packets().await?;
        }
        Ok(())
    }

    async fn start_message(&mut self, bytes: usize, protocol: Protocol, call: Call) -> Result<(), Error> {
        self.progress.messages_sent += 1;
        self.work(self.processor.send).await;
        // `ips_proto_mq_isend` has a request at every size, and so no step here.
        if bytes > MTU && call == Call::Blocking {
            self.work(self.costs.latency_long_send).await;
        }
        let eager = self.peer.eager;
        let part = |offset, length| Psm2Message::Eager { last: offset + length == bytes };
        match protocol {
            Protocol::Tiny => self.send_by_pio(Psm2Message::Tiny, 0).await?,
            // The bytes beyond the last whole dword ride in the header.
            Protocol::Pio if bytes <= MTU => self.send_by_pio(part(0, bytes), bytes & !3).await?,
            Protocol::Pio => {
                for (offset, length) in packets(bytes) {
                    self.send_by_pio(part(offset, length), length).await?;
                }
            }
            Protocol::EagerSdma => {
                self.send_by_sdma(bytes, |offset, length| eager.words(part(offset, length).to_words()))
                    .await?
            }
            Protocol::Rendezvous => {
                self.send_by_pio(Psm2Message::RequestToSend { bytes }, 0).await?;
                self.executor.advance(Phase::Send, Phase::Handshake);
                // `ips_ptl_mq_rndv` polls, so that early windows flow while later messages are posted.
                self.take_packets(None).await?;
            }
        }
        Ok(())
    }

    /// Answers a grant. Only the last packet's header reaches the receiver's CPU.
    pub(super) async fn send_window(&mut self, flow: usize, psn: u32, bytes: usize) -> Result<(), Error> {
        self.executor.advance(Phase::Handshake, Phase::Send);
        let header = self.peer.flows[flow].words(Psm2Message::WindowEnd { flow }.to_words());
        self.send_by_sdma(bytes, |offset, length| {
            header.offset(offset).psn(psn + (offset / MTU) as u32).suppress(offset + length < bytes)
        })
        .await
    }

    pub(super) async fn send_by_pio(&mut self, message: Psm2Message, bytes: usize) -> Result<(), Error> {
        let header = self.peer.eager.words(message.to_words()).encode(bytes)?;
        let blocks = (header.len() + bytes).div_ceil(BLOCK_BYTES);
        self.work(self.costs.packet_send).await;
        self.executor.until(|lab| self.queues.ring.has_room(lab, blocks).then_some(())).await;
        for block in 0..blocks {
            self.work(self.processor.pio_block).await;
            self.queues.ring.store(&mut self.executor.lab(), (block == 0).then_some(&header));
        }
        if matches!(message, Psm2Message::Tiny | Psm2Message::Eager { .. }) {
            self.time_next_packet();
        }
        self.progress.packets_sent += 1;
        Ok(())
    }

    /// One system call, which queues a descriptor for each header and page and then moves the tail.
    async fn send_by_sdma(
        &mut self,
        bytes: usize,
        header: impl Fn(usize, usize) -> Header,
    ) -> Result<(), Error> {
        let count = packets(bytes).count() as u64;
        self.work(self.costs.sdma_request + self.costs.sdma_packet * count).await;
        for (offset, length) in packets(bytes) {
            let payload = self.queues.source.slice(offset, length);
            let pages: [_; MTU / PAGE_BYTES] =
                std::array::from_fn(|page| payload.slice(page * PAGE_BYTES, PAGE_BYTES));
            self.queues.engine.queue(&mut self.executor.lab(), &header(offset, length), &pages, Ahg::Off)?;
        }
        self.queues.engine.submit(&mut self.executor.lab());
        self.time_next_packet();
        self.progress.packets_sent += count;
        Ok(())
    }

    fn time_next_packet(&self) {
        let packet = Awaited { from: self.hfi(), to: self.peer.hfi, ordinal: self.progress.packets_sent + 1 };
        self.executor.stopwatch.borrow_mut().handed_over(self.executor.now(), packet);
    }
}
