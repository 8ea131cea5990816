//! Faults and the checker, on a twin that scenarios drive through its sockets.

use std::fs;

use crate::hfi1_sim;
use crate::running::{start, stop};

const SERVE: &str = "serve --sm none --socket a --socket b --out .";

#[test]
fn faults_are_set_counted_and_cleared_and_one_that_never_fired_is_told() {
    let folder = tempfile::tempdir().unwrap();
    let ask = |arguments: &str| hfi1_sim(folder.path(), arguments);
    let first_packet = || ask("scenario first-packet --socket a --socket b").0;
    let twin = start(folder.path(), &format!("{SERVE} --trace fault --fault freeze,after-packets=1000000"));

    assert_eq!(ask("fault drop,hfi=1").1, "fault 2 (drop,hfi=1) is in force; times fired: 0\n");
    assert_eq!(first_packet(), 1);
    assert!(ask("status").1.contains("fault 2 (drop,hfi=1) is in force; times fired: 1"));
    for wrong in ["fault clear 3", "fault fecn drop,hfi=2"] {
        assert_eq!(ask(wrong).0, 2, "{wrong}");
    }
    assert_eq!((ask("fault clear 2").0, first_packet()), (0, 0));
    assert_eq!(ask("fault show").1.lines().count(), 2, "a refused request sets nothing");

    let (code, messages) = stop(twin);
    assert!(
        code == 0 && messages.contains("fault 1 (freeze,after-packets=1000000) never fired"),
        "{messages}"
    );
    assert!(!messages.contains("fault 2"), "{messages}");
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    let counters: serde_json::Value = serde_json::from_str(&read("counters.json")).unwrap();
    assert_eq!(counters["faults"], serde_json::json!({ "drop": 1, "freeze": 0 }));
    assert_eq!(read("device.trace").matches(": fault: [hfi1_1] drop (fault 2): ").count(), 1);
}

#[test]
fn a_twin_takes_only_so_many_faults() {
    let folder = tempfile::tempdir().unwrap();
    let _twin = start(folder.path(), SERVE);
    let (code, _, message) = hfi1_sim(folder.path(), &format!("fault{}", " drop".repeat(65)));
    assert!(code == 2 && message.contains("64 faults that are not over; clear some"), "{message}");
}

#[test]
fn the_seed_decides_which_packets_are_lost() {
    let folder = tempfile::tempdir().unwrap();
    let trace =
        |seed: u64| hfi1_sim(folder.path(), &format!("scenario fault-wire --trace fault --seed {seed}")).2;
    assert!(trace(1) == trace(1) && trace(1) != trace(2));
}

#[test]
fn only_strict_makes_a_report_of_the_checker_fail_a_run() {
    let folder = tempfile::tempdir().unwrap();
    let ask = |arguments: &str| hfi1_sim(folder.path(), arguments).0;
    let codes = ["pio-overflow", "pio-overflow --strict", "first-packet --strict"]
        .map(|rest| ask(&format!("scenario {rest}")));
    assert_eq!(codes, [0, 1, 0]);

    for (options, expected) in [("--record r", 0), ("--strict", 1)] {
        let twin = start(folder.path(), &format!("{SERVE} {options}"));
        assert_eq!(ask("scenario sdma-wrong-generation --socket a --socket b"), 0);
        let (code, messages) = stop(twin);
        assert!(
            code == expected && messages.contains("(rule engine-halted, SEND_DMA_ENG_ERR_STATUS[0])"),
            "{messages}"
        );
    }
    assert_eq!([ask("replay r"), ask("replay r --strict")], [0, 1]);
}
