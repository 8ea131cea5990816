//! Any bytes as packets, for a chip's receive side and for two switches with their agents and their manager.

use arbitrary::Unstructured;
use hfi1_bus::{Tracer, World};
use hfi1_csr::flags::SendChecks;
use hfi1_fabric::{LidRange, Network, Topology, lid_of};
use hfi1_model::lab::{self, reg};
use hfi1_model::{HfiId, Span, Time};
use hfi1_time::Wakeup;
use hfi1_wire::mad::Envelope;
use hfi1_wire::{ICRC_BYTES, Line, Pbc, Signal};

use crate::rig::{Rig, all_events, run, setup, spell_out};

const TWO_SWITCHES: &str = include_str!("../../../docs/examples/two-switches.xml");

/// Sends packets, each a length in dwords, the low half of a PBC's flags, and its bytes. None may cause a panic.
pub fn packets(bytes: &[u8]) {
    let mut rig = Rig::new(lab::simulation(setup(true)).unwrap());
    let [here, there] = rig.hfis;
    rig.lab.write(here, reg::SEND_CTXT_CHECK_ENABLE, rig.pio.context(), SendChecks::empty());
    let control = rig.lab.read(there, reg::RCV_CTRL, ());
    rig.lab.write(there, reg::RCV_CTRL, (), control.with_bypass(true));
    let mut world = World { tracer: Tracer::new(all_events(), spell_out()), ..World::default() };
    world.timing.polling = Span::millis(1);
    let topology = Topology::from_xml(TWO_SWITCHES.as_bytes()).unwrap();
    let mut network = Network::new(&mut world, topology, 2, Some(LidRange::Standard));
    rig.hfis.iter().for_each(|&hfi| run_network(&mut network, &mut world, hfi, Signal::from(Line::Up)));

    let mut source = Unstructured::new(bytes);
    while let Ok([dwords, lane, test, format]) = source.arbitrary::<[u8; 4]>()
        && let Ok(contents) = source.bytes(4 * usize::from(dwords))
        && !contents.is_empty()
    {
        let pbc = Pbc::from_bits(u32::from_le_bytes([0, lane, test, format]).into());
        let mut packet = world.pool.filled(pbc, contents);
        // Mostly with the right length and LID, or hardly any would get past the port.
        packet.edit(|bytes| {
            if let [_, _, lid_high, lid_low, length_high, length_low, ..] = bytes
                && !pbc.bypass()
                && test & 1 == 0
            {
                [*length_high, *length_low] = (((contents.len() + ICRC_BYTES) / 4) as u16).to_be_bytes();
                [*lid_high, *lid_low] = [0, if test & 2 == 0 { 3 } else { 1 }];
            }
        });
        rig.pio.send_unchecked(&mut rig.lab, &packet.pbc().into_bits().to_le_bytes(), packet.contents());
        run(rig.lab.backend_mut(), Span::micros(20));
        rig.consume();
        // Few packets would have the headers that lead to an agent.
        let mad = Envelope { slid: lid_of(here), ..Envelope::DIRECTED }.seal(contents, &mut world.pool);
        for packet in [packet, mad] {
            run_network(&mut network, &mut world, here, Signal::Packet(packet));
        }
    }
}

fn run_network(network: &mut Network, world: &mut World, from: HfiId, signal: Signal) {
    let limit: Time = world.scheduler.now() + Span::millis(30);
    network.receive(world, from, signal);
    while let Some(wakeup) = world.scheduler.pop(limit) {
        match wakeup {
            Wakeup::Switch(switch, timer) => network.wake(world, switch, timer),
            Wakeup::Manager(timer) => network.wake_manager(world, timer),
            Wakeup::Hfi(..) => unreachable!("this world has no chip"),
        }
        while let Some((to, signal)) = network.next_transmitted(world) {
            if let Signal::Packet(packet) = signal {
                network.receive(world, to, Signal::credits(packet.vl(), packet.credits()));
            }
        }
    }
    world.scheduler.idle_until(limit);
}
