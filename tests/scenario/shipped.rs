//! The scenarios inside the binary, and those in the manual.

use serde_json::Value;

use crate::Folder;

fn names(folder: &Folder) -> Vec<String> {
    folder.scenario("--list").passed().lines().map(|line| line.split(' ').next().unwrap().into()).collect()
}

#[test]
fn all_pass_and_only_those_about_mistakes_make_one() {
    let folder = Folder::new();
    let output = folder.scenario("--all --out results").passed();
    let names = names(&folder);
    assert!(
        names.len() >= 15 && output.ends_with(&format!("\n{} passed, 0 failed, 0 skipped\n", names.len()))
    );
    assert!(!output.contains("(assertions: 0)"), "{output}");

    for name in names {
        let counters: Value =
            serde_json::from_str(&folder.read(&format!("results/{name}/counters.json"))).unwrap();
        let total = |key: &str| -> u64 {
            counters["hfis"].as_array().unwrap().iter().map(|hfi| hfi[key].as_u64().unwrap()).sum()
        };
        let (mistakes, failed_dmas) = match name.as_str() {
            "send-check-halt" | "pio-overflow" | "sdma-wrong-generation" => (1, 0),
            "fault-engines" => (0, 2),
            "checker" => (16, 2),
            _ => (0, 0),
        };
        let troubles = ["driver_mistakes", "dma_faults", "not_modelled"].map(total);
        assert_eq!(troubles, [mistakes, failed_dmas, 0], "{name}");
        assert!(total("rx_packets") > 0 || name == "fault-probe", "{name}");
    }
}

#[test]
fn they_follow_from_the_chips_rules_and_not_from_its_speed() {
    let folder = Folder::new();
    for rate in [25, 400] {
        folder.write("profile.toml", format!("[link]\nrate_gbps = {rate}"));
        folder.scenario(&format!("--all --timing profile.toml --seed {rate}")).passed();
    }
}

#[test]
fn a_shown_script_runs_as_its_name_does() {
    let folder = Folder::new();
    let text = folder.scenario("--show rsm-spread").passed();
    folder.script(text, "--trace * --out file").passed();
    folder.scenario("rsm-spread --trace * --out name").passed();
    let trace = folder.read("file/device.trace");
    assert!(trace.contains("ctxt_rsm_hist: packet[63]") && trace == folder.read("name/device.trace"));
}

#[test]
fn the_manuals_examples_pass() {
    let blocks = include_str!("../../docs/scenarios.md").split("```rhai\n").skip(1);
    let examples: Vec<_> = blocks.map(|block| block.split("```").next().unwrap()).collect();
    assert!(examples.len() >= 4);
    for example in examples {
        let output = Folder::new().script(example, "").passed();
        assert!(output.contains("ok    test") && !output.contains("(assertions: 0)"), "{example}");
    }
}
