//! `predict fabric`.

use serde_json::Value;

use crate::{assert_near, hfi1_sim};

/// The payload that a link of 100 Gb/s carries, in MB/s: 10240 bytes in every 10304.
const LINK: f64 = 12_500.0 * 10240.0 / 10304.0;

fn predicted(options: &str, profile: &str) -> Value {
    let json = hfi1_sim(&format!("predict fabric --json --timing p.toml {options}"), profile).unwrap();
    let figures: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(figures["packets_sent"], figures["packets_received"]);
    figures
}

fn number(figure: &Value) -> f64 {
    figure.as_f64().unwrap()
}

#[test]
fn a_shift_over_the_largest_fat_tree_has_the_links_rate_and_waits_nowhere() {
    let shift = predicted("--topology fat-tree:1152 --packets 40", "");
    assert_eq!(
        [&shift["hfis"], &shift["packets_sent"], &shift["switch_hops"]],
        [1152, 1152 * 40, 3 * 1152 * 40]
    );
    assert!((11_000.0..LINK).contains(&number(&shift["mb_per_s_per_hfi"])), "{shift}");
    assert_eq!(shift["longest_waits"], Value::Array(Vec::new()));
}

#[test]
fn an_incast_shares_one_link_and_waits_on_the_way_to_it() {
    let incast = predicted("--topology fat-tree:101 --pattern incast --packets 40", "");
    assert_near(100.0 * number(&incast["mb_per_s_per_hfi"]), LINK, 0.01);
    assert!(
        number(&incast["longest_waits"][0]["wait_us"]) > number(&incast["duration_us"]) / 2.0,
        "{incast}"
    );
}

#[test]
fn an_all_to_all_has_whole_rounds_and_each_switch_adds_its_hop() {
    let all = predicted("--topology fat-tree:6 --pattern all-to-all", "");
    assert_eq!(all["packets_sent"], 6 * 260);
    let least = |options, profile| number(&predicted(options, profile)["latency_us"]["least"]);
    for (options, switches) in [("--hfis 2", 1.0), ("--topology fat-tree:2", 3.0)] {
        assert_near(least(options, "link.switch_hop_ns = 1105") - least(options, ""), switches, 0.001);
    }
}

#[test]
fn a_drawing_has_each_links_load_and_a_files_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let [topology, drawing] = ["fabric.xml", "fabric.dot"].map(|name| folder.path().join(name));
    let xml = include_str!("../../docs/examples/two-switches.xml").replace("left", r#"a"]\N&amp;"#);
    std::fs::write(&topology, xml).unwrap();
    let options = format!("--topology {} --draw {} --pattern incast", topology.display(), drawing.display());
    assert!(hfi1_sim(&format!("predict fabric {options}"), "").unwrap().contains("µs  right port 41 to a"));
    let dot = std::fs::read_to_string(drawing).unwrap();
    for text in [
        r#"[label="a\"]\\N&amp;\nswitch 0"]"#,
        "from right port 41: 256 packets, 2.638 MB, waited ",
        "color=red",
    ] {
        assert!(dot.contains(text), "{text} is not in {dot}");
    }
}
