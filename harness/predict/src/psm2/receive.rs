//! The receiving half of a process: PSM2's progress loop.

use hfi1_model::lab::Received;

use super::protocol::{Psm2Message, next_window};
use super::{Endpoint, Window};
use crate::{Error, Phase};

/// The number of entries after which PSM2 moves the header queue's head.
const RELEASE_INTERVAL: usize = 64;
/// A PSN's generation lies above its sequence.
const SEQUENCE_BITS: u32 = 11;

impl Endpoint<'_> {
    /// Waits for `count` more messages. Their receives are posted in time, so none is copied twice.
    pub(crate) async fn receive(&mut self, count: usize) -> Result<(), Error> {
        self.progress.messages_awaited += count;
        while self.progress.messages_received < self.progress.messages_awaited {
            self.await_packets().await?;
        }
        self.executor.advance(Phase::Receive, Phase::Send);
        Ok(())
    }

    pub(super) async fn await_packets(&mut self) -> Result<(), Error> {
        let first = self.executor.until(|lab| self.queues.receiver.poll(lab)).await;
        self.take_packets(Some(first)).await
    }

    /// Empties the header queue, and only then sends one acknowledgement for all that was in it.
    pub(super) async fn take_packets(&mut self, mut first: Option<Received>) -> Result<(), Error> {
        while let Some(packet) = first.take().or_else(|| self.queues.receiver.poll(&self.executor.lab())) {
            self.take_packet(packet).await?;
            self.progress.packets_taken += 1;
            if self.progress.packets_taken.is_multiple_of(RELEASE_INTERVAL) {
                self.queues.receiver.release(&mut self.executor.lab());
            }
        }
        if std::mem::take(&mut self.progress.ack_due) {
            self.send_by_pio(Psm2Message::Ack { messages: self.progress.messages_received }, 0).await?;
        }
        Ok(())
    }

    async fn take_packet(&mut self, packet: Received) -> Result<(), Error> {
        let message = Psm2Message::from_words(packet.words())
            .filter(|_| !packet.rhf().has_errors())
            .ok_or(Error::Lost)?;
        self.work(self.costs.packet_receive + self.processor.copy.time_for(packet.payload().bytes())).await;
        match message {
            Psm2Message::Tiny => self.complete_message().await,
            Psm2Message::Eager { last: false } => {}
            Psm2Message::Eager { last: true } => self.complete_and_acknowledge().await,
            Psm2Message::RequestToSend { bytes } => {
                self.progress.ungranted.push_back(bytes);
                self.grant_windows().await?;
            }
            Psm2Message::Grant { flow, psn, bytes } => self.send_window(flow, psn, bytes).await?,
            Psm2Message::WindowEnd { flow } => {
                if self.progress.flows[flow].take().is_some_and(|window| window.is_last) {
                    self.complete_and_acknowledge().await;
                }
                self.grant_windows().await?;
            }
            Psm2Message::Ack { messages } => self.progress.messages_acknowledged = messages,
        }
        Ok(())
    }

    async fn complete_message(&mut self) {
        self.work(self.processor.receive).await;
        self.progress.messages_received += 1;
    }

    async fn complete_and_acknowledge(&mut self) {
        self.complete_message().await;
        self.progress.ack_due = true;
    }

    /// Grants as many windows as there are free flows, so that the link need not wait for a handshake.
    async fn grant_windows(&mut self) -> Result<(), Error> {
        while let Some(flow) = self.progress.flows.iter().position(Option::is_none)
            && let Some(left) = self.progress.ungranted.pop_front()
        {
            let bytes = next_window(left);
            if bytes < left {
                self.progress.ungranted.push_front(left - bytes);
            }
            self.progress.flows[flow] = Some(Window { is_last: bytes == left });
            self.progress.windows_granted += 1;
            let psn = self.progress.windows_granted << SEQUENCE_BITS;
            self.work(self.costs.tid_window).await;
            self.queues.receiver.start_flow(&mut self.executor.lab(), flow, psn)?;
            self.send_by_pio(Psm2Message::Grant { flow, psn, bytes }, 0).await?;
        }
        Ok(())
    }
}
