//! Two switches from a file: under the built-in manager, under stock opa-fm, and under opa-fm with QoS.

use std::fs;

use tempfile::TempDir;

use crate::guest::{Guest, PACKAGES, Step};

const TOPOLOGY: &str = include_str!("../../docs/examples/two-switches.xml");
const COMPLAINTS: &str = "grep -E 'WARN|ERROR' /var/log/syslog /var/log/opa-fm.out || true";

#[test]
fn opa_fm_runs_the_switches_and_the_built_in_manager_sets_what_it_sets() {
    let folder = TempDir::new().unwrap();
    let [topology, settings] = ["fabric.xml", "opafm.xml"].map(|name| folder.path().join(name));
    fs::write(&topology, TOPOLOGY).unwrap();
    let boot = |options: &str| {
        Guest::boot(&format!("{PACKAGES} --hfis 3 --topology {} {options}", topology.display()))
    };

    let mut guest = boot("");
    let built_in = what_the_manager_has_set(&mut guest);
    traffic_goes_round_a_cut_link(&mut guest);
    guest.assert_no_complaints();
    let refused = guest.sh("opasaquery || true; opasmaquery -l 1 -o sminfo || true");
    assert_eq!(refused.assert_printed(&["Unsupported"]).counters.of_switches("refused_queries"), 2);
    guest.power_off();
    assert!(guest.messages().contains("add --sm opa-fm"), "{}", guest.messages());
    assert!(guest.file("fabric.dot").contains("from right port 42: "));
    drop(guest);

    let mut guest = boot("--sm opa-fm");
    the_tools_see_the_fabric(&mut guest);
    the_switchs_counters_agree_with_the_traffic(&mut guest);
    assert_eq!(guest.sh(COMPLAINTS).output.trim(), "");
    let by_opa_fm = what_the_manager_has_set(&mut guest);
    let differences: Vec<_> =
        built_in.lines().zip(by_opa_fm.lines()).filter(|(ours, theirs)| ours != theirs).collect();
    assert_eq!((differences, built_in.lines().count()), (vec![], by_opa_fm.lines().count()));
    traffic_goes_round_a_cut_link(&mut guest);
    guest.assert_no_complaints();
    fs::write(&settings, with_qos(&guest.sh("cat /etc/opa-fm/opafm.xml").output)).unwrap();
    guest.power_off();
    drop(guest);

    // The link is slower than the guest, and its time is exact.
    let mut guest = boot(&format!(
        "--sm opa-fm --opa-fm-config {} --clock virtual --time-scale 1000",
        settings.display()
    ));
    guest.put("/tmp/streams.sh", include_str!("jobs/streams.sh"));
    partitions_and_vls_act_on_the_traffic(&mut guest);
    becns_slow_the_senders(&mut guest);
    guest.assert_no_complaints();
    guest.power_off();
}

fn what_the_manager_has_set(guest: &mut Guest) -> String {
    guest.put("/tmp/port-attributes.sh", include_str!("jobs/port-attributes.sh"));
    guest.put("/tmp/ask_administrator.py", include_str!("jobs/ask_administrator.py"));
    let step = guest.sh("sh /tmp/port-attributes.sh; python3 /tmp/ask_administrator.py");
    step.assert_printed(&[
        "port of the other switch portinfo",
        "verbs on SL 14: 1\n",
        "mtu:2044",
        "leave that: 0000",
    ]);
    assert!(
        step.output.contains("PSM2 on SL 1") && !step.output.contains("SL 1: 136"),
        "SIGFPE:\n{}",
        step.output
    );
    assert!(step.counters.of_switches("between_switches") > 100);
    step.output
}

/// Each of the two links is cut in turn, so one of them was in use.
fn traffic_goes_round_a_cut_link(guest: &mut Guest) {
    for port in [47, 48] {
        let step = guest.sh(&format!(
            "hfi1-sim fault link-down,switch=left,port={port}
            for _ in $(seq 60); do ping -c 1 -W 1 10.0.0.2 && break; done
            pair ibv_rc_pingpong -c -n 5 -s 65536
            hfi1-sim fault clear
            for _ in $(seq 100); do opasmaquery -m {port} -o portinfo 1 | grep 'PortState: *Active' && break; sleep 0.3; done"
        ));
        assert_eq!(step.assert_printed(&["Active"]).counters.fired("link-down"), 1);
        assert!(step.counters.of_switches("between_switches") >= 2 * 5 * 65536 / 4096);
    }
}

fn the_tools_see_the_fabric(guest: &mut Guest) {
    guest.put("/tmp/fabric.xml", TOPOLOGY);
    let verified = guest.sh("opareport -q -T /tmp/fabric.xml -o verifyall");
    verified.assert_printed(&["3 of 3 Input FIs", "2 of 2 Input SWs", "5 of 5 Input Links"]);
    assert_eq!(verified.output.matches("Total of 0 Incorrect").count(), 4, "{}", verified.output);
    let tools: &[(&str, &[&str])] = &[
        ("opafabricinfo", &["Number of HFIs: 3", "Number of Switches: 2", "Number of ISLs: 2"]),
        (
            "opasaquery; opasaquery -o swinfo; opasaquery -o link",
            &["Type: FI", "gamma hfi1_0", "LinearFDBTop"],
        ),
        ("opasmaquery -o sminfo; opasmaquery -o nodedesc 1 48", &["Master", "right"]),
        (
            "opareport -q -o validateroutes -o validatecreditloops",
            &["\n0 Incomplete Route", "Routes are deadlock free"],
        ),
        ("opareport -q -m -M -o errors -o slowlinks", &["5 of 5 Links Checked, 0 Errors found"]),
        (
            "opareport -q -o snapshot -s -r -V > /tmp/snapshot; opareport -q -X /tmp/snapshot -o links",
            &["5 Links in Fabric"],
        ),
        (
            "opagetvf -d Default; opashowmc; opaextractsellinks -q; opaextractperf -q",
            &["Default:", "0xff12401b8001", "41;SW;right"],
        ),
        ("opapaquery -o imageInfo", &["HFI Ports: 3", "NoResp Ports: 0"]),
    ];
    for (command, texts) in tools {
        guest.sh(command).assert_printed(texts);
    }

    let written = guest.sh("opareport -q -o topology").output;
    let [read, again] =
        [TOPOLOGY, &written].map(|xml| hfi1_model::Topology::from_xml(xml.as_bytes()).unwrap());
    let names = |topology: &hfi1_model::Topology| {
        topology.switches().map(|switch| topology.switch_name(switch).to_owned()).collect::<Vec<_>>()
    };
    assert_eq!((names(&read), read.hfi_ports()), (names(&again), again.hfi_ports()));
}

/// The values of a counter in the output of `opapmaquery`: the port's, and then each VL's.
fn values(step: &Step, name: &str) -> Vec<u64> {
    let value = |line: &str| line.trim().strip_prefix(name)?.split_whitespace().next()?.parse().ok();
    step.output.lines().filter_map(value).collect()
}

fn the_switchs_counters_agree_with_the_traffic(guest: &mut Guest) {
    guest.sh("opaextractlids -q -F node:right | cut -d ';' -f 5 > /tmp/right");
    let show = "opapmaquery -l $(cat /tmp/right) -m 5 -w 1 -o getportstatus";
    let step = guest.sh(&format!("{show}; pair ib_write_bw -F -n 100 -s 65536 > /dev/null; {show}"));
    let [before, _, after, _] = values(&step, "Rcv Pkts")[..] else { panic!("{}", step.output) };
    let sent = step.counters.each("pio_packets")[1] + step.counters.each("sdma_packets")[1];
    // The performance manager may poll the HFI between the twin's count and the switch's.
    assert!(sent >= 1600 && sent.abs_diff(after - before) <= 4, "{sent}, {before}, {after}");
}

/// Adds two partitions to the stock settings: 2 for IPoIB, with SL 0, a tenth of a link and a short lifetime, and 3 with SL 2 and 70 %,
/// which beta is not in.
fn with_qos(stock: &str) -> String {
    let (head, fabrics) = stock.split_once("\n  <VirtualFabrics>").unwrap();
    let mut fabrics = fabrics.to_owned();
    for (name, old, new) in [
        ("Networking", "<Enable>0", "<HoqLife>256us</HoqLife><Enable>1"),
        ("Compute", "<Enable>0", "<Enable>1"),
        ("Compute", "<Member>All", "<Member>Some"),
    ] {
        let (before, after) = fabrics.split_once(&format!("<Name>{name}</Name>")).unwrap();
        fabrics = format!("{before}<Name>{name}</Name>{}", after.replacen(old, new, 1));
    }
    let some =
        "<DeviceGroup><Name>Some</Name><NodeDesc>alpha*</NodeDesc><NodeDesc>gamma*</NodeDesc></DeviceGroup>";
    format!(
        "{}\n  <VirtualFabrics>{fabrics}",
        head.replacen("</DeviceGroups>", &format!("{some}</DeviceGroups>"), 1)
    )
}

fn partitions_and_vls_act_on_the_traffic(guest: &mut Guest) {
    let keys = guest.sh("cd /sys/class/infiniband; grep -l 0x8003 */ports/1/pkeys/* | cut -d / -f 1");
    assert_eq!(keys.output.split_whitespace().collect::<Vec<_>>(), ["hfi1_0", "hfi1_2"]);
    guest.sh("ipoib_up; cat /sys/class/net/ib0/pkey").assert_printed(&["0x8002"]);

    let both = ". /tmp/streams.sh; stream 1 -S 0; stream 2 -S 2 --pkey_index 4";
    let step = guest.sh(&format!("{both}; count_for 0.5; end_streams"));
    let [_, slow, _, fast] = values(&step, "Xmit Pkts")[..] else { panic!("{}", step.output) };
    assert!(slow > 100 && (5 * slow..8 * slow).contains(&fast), "{slow} and {fast}");

    // Packets that are held back keep their credits, so VL0 jams until its packets' lifetimes run out.
    let step = guest.sh(&format!(
        "{both}; sleep 0.3; hfi1-sim fault delay,hfi=0,vl=0,by=100s; count_for 0.5; hfi1-sim fault clear; end_streams"
    ));
    let [_, jammed, _, free] = values(&step, "Xmit Pkts")[..] else { panic!("{}", step.output) };
    assert!(jammed == 0 && free > fast, "{jammed} and {free}");
    assert!(values(&step, "Congestion Discards")[1] > 0, "{}", step.output);
    assert!(guest.events("packet_dropped").iter().any(|line| line.contains("lifetime on VL0")));
}

fn becns_slow_the_senders(guest: &mut Guest) {
    let incast = ". /tmp/streams.sh; stream 1 -S 0; stream 2 -S 0; count_for 0.5; end_streams";
    let free = guest.sh(incast);
    assert_eq!(free.counters.of_switches("marked"), 0);
    // The senders' recovery is slowed as much as their packets are.
    guest.sh("killall sm; while pidof sm; do sleep 1; done
        sed -i '/<CongestionControl>/,/<.CongestionControl>/{s/<Enable>0</<Enable>1</; s/<Timer>10</<Timer>10000</; s/<Increase>5</<Increase>64</}' /etc/opa-fm/opafm.xml
        start_opa_fm
        for _ in $(seq 60); do opasmaquery -h 2 -o hficongset | grep -q 'Increase: *64' && break; sleep 1; done; sleep 2");
    let slowed = guest.sh(incast);
    assert!(slowed.counters.of_switches("marked") > 0);
    let [free, slowed] = [free, slowed].map(|step| values(&step, "Xmit Pkts")[0]);
    assert!(free > 1400 && (1..free / 2).contains(&slowed), "{free} and {slowed}");
}
