//! Packets as pcapng, with an interface for each HFI.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};
use std::mem;
use std::time::Duration;

use hfi1_csr::Sparse;
use hfi1_model::{Event, EventKind, HfiId, Node, Time};
use hfi1_trace::{Fate, Received, Sent};
use hfi1_wire::{Packet, ReceiveType, Rhf};
use pcap_file::DataLink;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};
use pcap_file::pcapng::blocks::opt_common::CommonOption;
use pcap_file::pcapng::{Block, PcapNgWriter};

use crate::capture::Format;
use crate::capture::erf::{self, Direction};

const NO_SNAP_LENGTH: u32 = 0;
const ALWAYS_VALID: &str = "a short block of a known interface can be written to memory";

/// The format of a [`Capture`](crate::capture::Capture).
pub struct Pcapng {
    writer: PcapNgWriter<Vec<u8>>,
    interfaces: Sparse<HfiId, Option<u32>>,
    /// The last packet's block, kept for its buffers so that a packet allocates nothing.
    packet_block: Block<'static>,
}

impl Default for Pcapng {
    fn default() -> Self {
        let options = vec![EnhancedPacketOption::Common(CommonOption::Comment(Cow::default()))];
        Self {
            writer: PcapNgWriter::new(Vec::new()).expect(ALWAYS_VALID),
            interfaces: Sparse::default(),
            packet_block: Block::EnhancedPacket(EnhancedPacketBlock { options, ..Default::default() }),
        }
    }
}

impl Format for Pcapng {
    const EVENTS: &[EventKind] = &[EventKind::PacketSent, EventKind::PacketReceived];
    const LIMIT: u64 = u64::MAX;

    fn begin(&mut self, out: &mut Vec<u8>) {
        out.append(self.writer.get_mut());
    }

    /// Every part gives an HFI's interface the same number.
    fn share(&mut self, _part: usize, hfis: &[HfiId], out: &mut Vec<u8>) {
        hfis.iter().for_each(|&hfi| _ = self.interface(hfi));
        out.append(self.writer.get_mut());
    }

    fn encode(&mut self, time: Time, node: Node, event: &Event, out: &mut Vec<u8>) {
        let Node::Hfi(hfi) = node else { return };
        mem::swap(out, self.writer.get_mut());
        match *event {
            Event::PacketSent(Sent { serial, sender, packet }) => {
                let comment = format_args!("packet {serial} from {sender}");
                self.add(time, hfi, Direction::Out(packet.pbc()), packet, comment);
            }
            Event::PacketReceived(received @ Received { fate, packet, .. }) => {
                let rhf = fate.delivery().map_or_else(|| stand_in_rhf(packet), |(_, rhf)| rhf);
                self.add(time, hfi, Direction::In(rhf), packet, arrival(received));
            }
            _ => {}
        }
        mem::swap(out, self.writer.get_mut());
    }
}

impl Pcapng {
    fn add(&mut self, time: Time, hfi: HfiId, direction: Direction, packet: &Packet, comment: impl Display) {
        let interface = self.interface(hfi);
        if let Block::EnhancedPacket(block) = &mut self.packet_block {
            block.interface_id = interface;
            // Rounded down, as in a trace.
            block.timestamp = Duration::from_nanos(time.elapsed().as_picos() / 1000);
            erf::wrap(block.timestamp, direction, packet, block.data.to_mut());
            block.original_len = block.data.len() as u32;
            if let [EnhancedPacketOption::Common(CommonOption::Comment(text))] = &mut block.options[..] {
                text.to_mut().clear();
                write!(text.to_mut(), "{comment}").ok();
            }
        }
        self.writer.write_block(&self.packet_block).expect(ALWAYS_VALID);
    }

    /// Describes an HFI's interface when it is first needed.
    fn interface(&mut self, hfi: HfiId) -> u32 {
        *self.interfaces[hfi].get_or_insert_with(|| {
            let options = vec![
                InterfaceDescriptionOption::IfName(hfi.to_string().into()),
                InterfaceDescriptionOption::IfTsResol(InterfaceTsResolution::NANO),
            ];
            let number = self.writer.interfaces().len() as u32;
            let block =
                InterfaceDescriptionBlock { linktype: DataLink::ERF, snaplen: NO_SNAP_LENGTH, options };
            self.writer.write_pcapng_block(block).expect(ALWAYS_VALID);
            number
        })
    }
}

/// A dropped packet gets no RHF, but Wireshark needs one to tell 9B from 16B.
fn stand_in_rhf(packet: &Packet) -> Rhf {
    let receive_type = if packet.pbc().bypass() { ReceiveType::Bypass } else { ReceiveType::Ib };
    Rhf::new()
        .with_receive_type(receive_type)
        .with_dwords(packet.wire_bytes() / 4)
        .with_sc4(packet.pbc().sc4())
}

fn arrival(Received { serial, fate, .. }: Received) -> impl Display {
    fmt::from_fn(move |f| {
        match serial {
            Some(serial) => write!(f, "packet {serial}")?,
            None => f.write_str("the manager's packet")?,
        }
        match fate {
            Fate::Posted(context, _) => write!(f, " to context {context}"),
            Fate::Suppressed(context, _) => write!(f, " to context {context}, header suppressed"),
            Fate::Dropped(reason) => write!(f, " dropped: {reason}"),
        }
    })
}
