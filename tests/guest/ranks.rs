//! `hfi1-sim-mpi`, with each rank in a network namespace of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Once;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::ended::Ended;
use crate::guest::{Guest, HFI1_SIM, PACKAGES, beside_others, children_of, proc_folder, take_turn};

const HFI1_SIM_MPI: &str = env!("CARGO_BIN_EXE_hfi1-sim-mpi");
const MPIRUN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/harness/mpi/scripts/mpirun-in-namespaces.sh");

/// `hfi1-sim-mpi` on so many machines. They reach no mirror, so this fills the cache first.
pub(crate) fn mpirun(ranks: usize) -> Command {
    static CACHE: Once = Once::new();
    CACHE.call_once(|| {
        let options = format!("run --hfis 0 --timeout 60 {PACKAGES} -- true");
        Ended::of(beside_others().args(options.split_whitespace())).assert(0, &[]);
    });
    let mut command = Command::new(MPIRUN);
    command.args([&ranks.to_string(), HFI1_SIM_MPI]);
    command
}

/// The processes of a rank that has a guest.
struct RankProcesses {
    twin: Pid,
    /// The folders under `/proc` of the twin and its QEMU.
    folders: [PathBuf; 2],
}

impl RankProcesses {
    /// Those of each rank of `guest`'s run, in order.
    fn of(guest: &Guest) -> Vec<Self> {
        let mut ranks = Vec::new();
        let mut folders = vec![proc_folder(guest.run.id())];
        while let Some(folder) = folders.pop() {
            for child in children_of(&folder) {
                if fs::read_to_string(child.join("cmdline")).unwrap().contains("-initrd") {
                    let twin = Pid::from_raw(folder.file_name().unwrap().to_str().unwrap().parse().unwrap())
                        .unwrap();
                    ranks.push(Self { twin, folders: [folder.clone(), child] });
                } else {
                    folders.push(child);
                }
            }
        }
        ranks.sort_by_key(|rank| run_beside(rank.twin, "hostname"));
        ranks
    }

    /// A process that has ended has no command line, even while nobody has collected it.
    fn await_end(&self) {
        let is_gone = |folder: &PathBuf| fs::read(folder.join("cmdline")).unwrap_or_default().is_empty();
        for _ in 0..1200 {
            if self.folders.iter().all(is_gone) {
                return;
            }
            thread::sleep(Duration::from_millis(100));
        }
        panic!("{:?} are still there", self.folders);
    }
}

/// Runs a script in the namespaces of `process`, and returns its output.
fn run_beside(process: Pid, script: &str) -> String {
    let mut nsenter = Command::new("nsenter");
    nsenter.args(["--preserve-credentials", "--user", "--mount", "--uts", "--target", &process.to_string()]);
    Ended::of(nsenter.args(["sh", "-c", &format!("PATH=$PATH:/usr/sbin:/sbin; {script}")]))
        .assert(0, &[])
        .output
}

#[test]
fn guests_of_two_ranks_talk_over_a_cable_that_a_fault_cuts_and_a_crash_of_either_gives_123() {
    let (mpirun, _turn) = (mpirun(2), take_turn());
    let mut guest = Guest::boot_with(mpirun, &format!("{PACKAGES} --nodes 2 --trace mad --jsonl --pcap"));
    traffic_crosses_and_both_ends_count_it(&mut guest);
    requests_reach_the_other_rank(&mut guest);
    guest.assert_no_complaints();

    guest.send("on n1 'echo c > /proc/sysrq-trigger'; exit 0");
    assert_eq!(guest.exit_code(), 123, "{}", guest.messages());
    assert!(guest.messages().contains("n1: Kernel panic"), "{}", guest.messages());
    assert!(guest.file("console.n1.log").contains("sysrq triggered crash"));
    // Rank 1 numbers its packets from 10^12.
    assert!(guest.file("wire.pcapng").contains("packet 1000000000001 from"));
    assert!(guest.file("timeline.pftrace").contains("hfi1_1"));
    the_traces_are_merged(&guest);
}

fn traffic_crosses_and_both_ends_count_it(guest: &mut Guest) {
    // With no topology, rank 0 has the switch, and n1's HFI is on its port 2.
    let received_by_switch = |guest: &mut Guest| -> u64 {
        let status = guest.sh("opapmaquery -l 1 -o getportstatus -m 2 | awk '/Rcv Pkts/ { print $3; exit }'");
        status.output.trim().parse().unwrap()
    };
    let before = received_by_switch(guest);
    let verbs =
        guest.sh("across ibv_rc_pingpong -c -n 20 -s 8; across ibv_rc_pingpong -c -n 5 -s 4000000 -m 4096");
    assert!(!verbs.output.contains("invalid data"), "{}", verbs.output);
    verbs.counters.assert_each_moved(&["pio_packets", "sdma_packets"]);
    assert!(verbs.counters.each("rx_bytes").iter().all(|&bytes| bytes > 20_000_000), "{:?}", verbs.counters);
    let sent_by_n1 = verbs.counters.each("pio_packets")[1] + verbs.counters.each("sdma_packets")[1];
    // IPoIB and the manager add a few.
    assert!((sent_by_n1..sent_by_n1 + 50).contains(&(received_by_switch(guest) - before)), "{sent_by_n1}");
    assert_eq!(verbs.counters.total("rx_dropped") + verbs.counters.of_switches("dropped"), 0);

    let psm2 = guest.sh("mpi --host n0,n1 NPopenmpi -i -n 1 -p 0 -l 64 -u 262144 -o /tmp/netpipe");
    assert!(psm2.output.matches("Integrity check passed").count() > 20, "{}", psm2.output);
    psm2.counters.assert_each_moved(&["pio_packets", "rx_expected"]);

    guest.sh("ping -c 2 -i 0.2 -s 4000 n1").counters.assert_each_moved(&["rx_rsm_steered"]);
    guest.sh("ssh n1 ping -c 1 n0-mgmt");
}

fn requests_reach_the_other_rank(guest: &mut Guest) {
    let both_active = ["hfi1_0: LID 2, the port is Active", "hfi1_1: LID 3, the port is Active"];
    guest.sh("hfi1-sim status").assert_printed(&both_active);
    guest.sh("hfi1-sim regs DCC_CFG_PORT_CONFIG1 --hfi 1").assert_printed(&["hfi1_1 DCC_CFG_PORT_CONFIG1"]);
    for (number, cut) in
        [(1, "on n1 hfi1-sim fault link-down,switch=0,port=2"), (2, "hfi1-sim fault link-down,hfi=1")]
    {
        let step = guest.sh(&format!(
            "{cut}; on n1 '. {}; await_ports DOWN'; if ping -c 1 -W 1 n1; then false; fi; on n1 hfi1-sim fault show",
            hfi1_smoke::PRELUDE_PATH
        ));
        step.assert_printed(&["is in force; times fired: 1"]);
        assert_eq!(step.counters.fired("link-down"), 1);
        let step = guest.sh(&format!(
            "hfi1-sim fault clear {number}; on n1 '. {}; await_ports'; across ibv_rc_pingpong -c -n 5 -s 65536",
            hfi1_smoke::PRELUDE_PATH
        ));
        step.counters.assert_each_moved(&["sdma_packets", "rx_packets"]);
    }
    guest.sh("on n1 hfi1-sim status").assert_printed(&both_active);
    guest.sh("hfi1-sim trace set mad,input_ibhdr; across ibv_rc_pingpong -n 5 -s 8");

    let leader = RankProcesses::of(guest)[0].twin;
    let from_host = |command| run_beside(leader, &format!("XDG_RUNTIME_DIR=/run '{HFI1_SIM}' {command}"));
    assert!(from_host("status").contains(both_active[1]));
    assert_eq!(from_host("exec -- on n1 hostname"), "n1\n");
}

fn the_traces_are_merged(guest: &Guest) {
    let trace = guest.file("device.trace");
    let events: Vec<_> = trace.lines().filter(|line| !line.starts_with('#')).collect();
    let time = |line: &&str| line.split(':').next().unwrap().trim().parse::<f64>().unwrap();
    assert!(events.iter().map(time).is_sorted(), "{trace}");
    let json = guest.file("device.jsonl");
    assert_eq!(json.lines().count(), events.len());
    // The second event was selected while the guests ran.
    for event in ["mad", "input_ibhdr"] {
        for node in [r#""node":"hfi1_0""#, r#""node":"hfi1_1""#] {
            assert!(json.lines().any(|line| line.contains(node) && line.contains(event)), "{event}: {json}");
        }
    }
}

#[test]
fn a_killed_rank_ends_the_run_with_125_and_the_results_so_far() {
    let (mpirun, _turn) = (mpirun(2), take_turn());
    let mut guest = Guest::boot_with(mpirun, &format!("{PACKAGES} --nodes 2 --topology fat-tree:4"));
    let step = guest.sh("across ibv_rc_pingpong -c -n 5 -s 65536");
    assert!(step.counters.of_switches("between_switches") > 2 * step.counters.each("sdma_packets")[0]);
    let [leader, other] = &RankProcesses::of(&guest)[..] else { panic!("not two ranks") };

    kill_process(other.twin, Signal::KILL).unwrap();
    assert_eq!(guest.exit_code(), 125, "{}", guest.messages());
    assert!(guest.messages().contains("the rank on m1 has died"), "{}", guest.messages());
    leader.await_end();
    other.await_end();
    guest.counters().assert_each_moved(&["sdma_packets"]);
    assert!(guest.file("console.n1.log").contains("PORT_ACTIVE"));
    assert!(guest.file("fabric.dot").contains("from edge1 port 1: "));
}

#[test]
fn an_interrupt_and_a_cut_network_end_all_ranks() {
    let boot = || {
        let guest = Guest::boot_with(mpirun(2), &format!("{PACKAGES} --nodes 2 --cpus 1"));
        guest.counters().assert_each_moved(&["mad_packets"]);
        (RankProcesses::of(&guest), guest)
    };
    let (ranks, mut guest) = boot();
    kill_process(ranks[1].twin, Signal::INT).unwrap();
    assert_eq!(guest.exit_code(), 130, "{}", guest.messages());
    ranks.iter().for_each(RankProcesses::await_end);

    let (ranks, mut guest) = boot();
    let set_link =
        |state| run_beside(Pid::from_child(&guest.run), &format!("ip -n bridge link set m1 {state}"));
    set_link("down");
    ranks.iter().for_each(RankProcesses::await_end);
    assert!(guest.file("console.n1.log").contains("PORT_ACTIVE"));
    // mpirun waits for its daemon.
    set_link("up");
    assert_eq!(guest.exit_code(), 125, "{}", guest.messages());
    assert!(guest.messages().contains("has not heard from rank 1 for 20 s"), "{}", guest.messages());
}

#[test]
fn what_cannot_run_on_all_ranks_is_refused_before_any_boot() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("m0/only-here")).unwrap();
    fs::create_dir(folder.path().join("m1")).unwrap();
    fs::create_dir(folder.path().join("alone")).unwrap();
    fs::copy(HFI1_SIM_MPI, folder.path().join("alone/hfi1-sim-mpi")).unwrap();
    drop(mpirun(2));
    let on_m1 = "$([ $(hostname) = m0 ] || echo --module-param sdma_descq_cnt=64)";
    for (program, options, message) in [
        (HFI1_SIM_MPI, "--nodes 2 --clock virtual", "--clock virtual cannot cross machines, because"),
        (HFI1_SIM_MPI, "--nodes 2 --record a.rec", "--record cannot cross machines"),
        (HFI1_SIM_MPI, "--nodes 2 --gdb", "--gdb cannot cross machines"),
        (HFI1_SIM_MPI, "", "each of the 2 ranks needs a guest"),
        (HFI1_SIM_MPI, "--nodes 2 --share only-here", "rank 1 on m1: cannot share \"only-here\""),
        (HFI1_SIM_MPI, &format!("--nodes 2 {on_m1}"), "ranks 0 and 1 have different options for the kernel"),
        ("../alone/hfi1-sim-mpi", "--nodes 2", "install both programs together"),
    ] {
        let script =
            format!("cd $(hostname); exec \"$0\" run --timeout 1 --out results {PACKAGES} {options} -- true");
        let mut mpirun = Command::new(MPIRUN);
        let ended = Ended::of(mpirun.args(["2", "sh", "-c", &script, program]).current_dir(&folder))
            .assert(2, &[message]);
        assert_eq!(ended.messages.matches("hfi1-sim: ").count(), 1, "{}", ended.messages);
        assert!(
            !ended.messages.contains("Booting") && !folder.path().join("m0/results").exists(),
            "{options}"
        );
    }
}

#[test]
fn hfi1_sim_itself_needs_no_mpi() {
    let needs_mpi =
        |program| Ended::of(Command::new("ldd").arg(program)).assert(0, &[]).output.contains("libmpi");
    assert_eq!([HFI1_SIM, HFI1_SIM_MPI].map(needs_mpi), [false, true]);
}
