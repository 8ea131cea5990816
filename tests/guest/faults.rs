//! Every fault against the stock driver, in one guest that is recorded and then replayed.

use std::fs;
use std::process::Command;

use hfi1_fault::{Kind, Words};

use crate::guest::{Counters, Guest, HFI1_SIM, Step};

const PING_PONG: &str = "pair ibv_rc_pingpong -c -n 4 -s 32768";

/// Sets a fault from inside the guest, runs the script and clears all faults. Asserts that it fired, and that the
/// kernel logged what `fault list` says.
#[track_caller]
fn provoke(guest: &mut Guest, fault: &str, script: &str) -> Step {
    let name = fault.split(',').next().unwrap();
    let message = Kind::words().find(|kind| kind.name() == name).unwrap().kernel_message();
    let logged = guest.file("console.log").len();
    let step = guest.sh(&format!("hfi1-sim fault {fault}\n{script}\nhfi1-sim fault clear"));
    assert_ne!(step.counters.fired(name), 0, "{fault}");
    assert!(!step.output.contains("invalid data"), "{}", step.output);
    let log = guest.file("console.log").split_off(logged);
    assert!(message.is_none_or(|message| log.contains(message)), "{fault}: {message:?} is not in:\n{log}");
    step
}

#[test]
fn the_driver_meets_every_fault_and_a_replay_gives_the_same_trace() {
    let mut guest = Guest::boot("--fault probe,hfi=1 --record run.rec --trace link,mad");
    a_probe_fails_and_the_next_succeeds(&mut guest);
    traffic_survives_the_wire(&mut guest);
    guest.sh("hfi1-sim trace set 'error,link,*_ibhdr'");
    senders_wait_and_go_on(&mut guest);
    the_driver_recovers_from_errors(&mut guest);
    the_link_comes_back(&mut guest);
    a_lost_interrupt_stalls_its_context(&mut guest);
    guest.power_off();

    let counters = Counters::read(guest.folder());
    // `--strict` would also object that only one of the two lost interrupts has fired.
    assert_eq!(counters.total("driver_mistakes"), 0);
    for name in Kind::words().map(Kind::name) {
        let events =
            guest.events("fault").iter().filter(|event| event.contains(&format!("] {name} ("))).count();
        assert!(
            events != 0 && events as u64 == counters.fired(name),
            "{name}: {events} events, {counters:?}"
        );
    }
    let mut replay = Command::new(HFI1_SIM);
    assert!(
        replay
            .args(["replay", "run.rec", "--out", "again"])
            .current_dir(guest.folder())
            .status()
            .unwrap()
            .success()
    );
    assert!(guest.file("again/device.trace") == guest.file("device.trace"), "the traces differ");
    assert_eq!(Counters::read(&guest.folder().join("again")), counters);
    println!("the recording has {} bytes", fs::metadata(guest.folder().join("run.rec")).unwrap().len());
}

fn a_probe_fails_and_the_next_succeeds(guest: &mut Guest) {
    assert!(guest.file("console.log").contains(Kind::Probe.kernel_message().unwrap()));
    guest.sh("test ! -e /sys/class/infiniband/hfi1_1; hfi1-sim fault clear 1");
    provoke(guest, "all-ones,hfi=1", "probe 2");
    provoke(guest, "cable-mute,hfi=1", "probe 2; await_message 'QSFP not responding'");
    guest.sh("await_ports");
}

fn traffic_survives_the_wire(guest: &mut Guest) {
    let checked = "rises RcResend 1 hfi1-sim verbs-check --transport rc --ack-timeout 15";
    let counters = provoke(guest, "drop,rate=3%", checked).counters;
    let share =
        counters.fired("drop") as f64 / (counters.total("rx_packets") + counters.total("rx_dropped")) as f64;
    assert!((0.02..0.04).contains(&share), "{counters:?}");
    provoke(guest, "drop,rate=3%", "psm2 -I 50 -S 1000; psm2 -I 1 -S 1048576")
        .counters
        .assert_each_moved(&["rx_expected"]);

    for (fault, counter) in [
        ("corrupt,opcode=RC_SEND_MIDDLE,count=2", "RcResend"),
        ("delay,opcode=RC_SEND_MIDDLE,count=2", "RcSeqNak"),
        ("reorder,opcode=RC_SEND_MIDDLE,count=2,by=1s", "RcSeqNak"),
        ("duplicate,opcode=RC_SEND_*", "RcDupRew"),
    ] {
        provoke(guest, fault, &format!("rises {counter} 1 {PING_PONG}"));
    }
    provoke(guest, "fecn,hfi=0", &format!("hfi1-sim trace set error,input_ibhdr; {PING_PONG}"));
    assert!(
        guest.events("input_ibhdr").iter().any(|line| line.starts_with("[hfi1_1]") && line.contains(" b:1 "))
    );
}

fn senders_wait_and_go_on(guest: &mut Guest) {
    let small = "pair ib_write_bw -F -n 100 -s 128";
    provoke(guest, "withhold-credits,hfi=1,after-packets=20,for=200ms", &format!("rises PioWait 1 {small}"));
    // The ring holds half of these packets, so it fills if the guest is twice as fast as the engine.
    provoke(guest, "slow-engine,hfi=1,by=1ms", "rises DmaWait 1 pair ib_write_bw -F -u 20 -n 128 -s 65536");

    // Each socket has room for only so many packets.
    let flood = "for _ in 1 2 3; do timeout 3 ping -q -i 0.001 10.0.0.2 & done; wait
        await_message 'NETDEV WATCHDOG'; hfi1-sim status";
    guest.sh("ipoib_up");
    provoke(guest, "pause-engine,hfi=0", flood).assert_printed(&["waits for the end of fault"]);
    guest.sh("ping -c 1 -w 20 10.0.0.2; ip link set ib0 down; far ip link set ib1 down");
}

fn the_driver_recovers_from_errors(guest: &mut Guest) {
    for (fault, freezes) in [
        ("engine-error,hfi=0,bit=15", 0),
        ("context-error,hfi=0,bit=3", 0),
        ("sdma-error,hfi=0,bit=3", 0),
        ("send-error,hfi=0", 0),
        ("cce-error,hfi=0", 0),
        ("misc-error,hfi=0,bit=12", 0),
        ("dcc-error,hfi=0,bit=55,code=4", 0),
        ("8051-error,hfi=0,bit=3", 0),
        ("pio-error,hfi=0,bit=11", 1),
        ("egress-error,hfi=0,bit=15", 1),
        ("receive-error,hfi=0,bit=55", 1),
        ("freeze,hfi=1", 1),
    ] {
        let counters = provoke(guest, &format!("{fault},after-packets=40"), PING_PONG).counters;
        counters.assert_each_moved(&["sdma_packets", "pio_packets"]);
        assert_eq!(counters.total("freezes"), freezes, "{fault}");
    }
    provoke(guest, "dma-fail,hfi=0", PING_PONG);
    provoke(
        guest,
        "bad-sequence,hfi=1,vl=15,slid=2,count=1",
        "rises SeqDrop0 1 eval '! opasmaquery -l 3 -o nodeinfo'",
    );

    provoke(guest, "overheat,hfi=1", "await_message 'Critical temperature'");
    guest.sh("probe 2; await_ports");
    guest.assert_traffic_flows();
}

fn the_link_comes_back(guest: &mut Guest) {
    // The circumstances of CVE-2022-49931.
    let waiters = "hfi1-sim fault withhold-credits,hfi=1
        ib_write_bw -F -s 128 -d hfi1_0 > /dev/null & await_listener 18515
        ib_write_bw -F -s 128 -d hfi1_1 127.0.0.1 > /dev/null 2>&1 &
        await_message 'Unexpected link down'; killall ib_write_bw || true; wait";
    provoke(guest, "link-down,hfi=1,when=credit-wait,for=300ms", waiters);
    guest.sh("await_ports");
    provoke(guest, "cable-pull,hfi=0,insert=optical", "await_message 'QSFP module removed'; sleep 0.5");
    guest.sh("await_message 'Applying RX AMP'; await_ports");
    provoke(guest, "cable-alarm,hfi=0,bit=7", "await_message 'cable temperature too high'");
    provoke(guest, "lane-loss,hfi=1", "await_message 'Link width downgrade'; opainfo -h 2")
        .assert_printed(&["DnGrd ActTx: 3"]);
    provoke(guest, "training-failure,hfi=1", "bounce 1");
    // No width is allowed at both ends.
    guest.sh("opaportconfig -h 2 -w 2 bounce; await_message 'Negotiated link width is mutually exclusive'
        grep -v ACTIVE /sys/class/infiniband/hfi1_1/ports/1/state
        opaportconfig -h 2 -w 8 bounce; await_ports");
    provoke(guest, "silent-8051,hfi=1", "await_ports; bounce 1; await_message ' timeout'");
    guest.sh("await_ports");
    guest.assert_traffic_flows();
}

fn a_lost_interrupt_stalls_its_context(guest: &mut Guest) {
    // The QP's number decides which of the two kernel contexts it gets.
    let stall = "hfi1-sim fault lose-interrupt,hfi=0,source=257 lose-interrupt,hfi=0,source=258
        ibv_rc_pingpong -d hfi1_0 > /dev/null & await_listener 18515
        timeout 2 ibv_rc_pingpong -d hfi1_1 127.0.0.1 || killall ibv_rc_pingpong; hfi1-sim status";
    guest.sh(stall).assert_printed(&["waits for the driver to handle and clear interrupt source 25"]);
}
