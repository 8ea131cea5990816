//! Traces, folders and reports.

use crate::Folder;

#[test]
fn the_seed_alone_decides_the_trace() {
    let folder = Folder::new();
    let traces = [("a", 5), ("b", 5), ("c", 6)].map(|(out, seed)| {
        folder.scenario(&format!("credit-counter-wrap --trace * --seed {seed} --out {out}")).passed();
        folder.read(&format!("{out}/device.trace"))
    });
    assert!(traces[0].contains("credit_return") && traces[0] == traces[1] && traces[0] != traces[2]);
}

#[test]
fn without_a_folder_the_trace_goes_to_standard_error() {
    let ran = Folder::new().scenario("first-packet --trace input_ibhdr");
    assert_eq!((ran.code, ran.messages.matches("input_ibhdr: [hfi1_1]").count()), (0, 2), "{ran:?}");
}

#[test]
fn a_failure_keeps_its_results_and_does_not_stop_the_others() {
    let folder = Folder::new();
    let script = "let hfi = fabric(2); hfi[0].pio().send(ud(hfi[1].receiver())); settle();\n\
                  print(\"a < b\");\nassert(false, \"1 & 2\");";
    folder.write("bad.rhai", script);
    folder.write("idle.rhai", "skip(\"not today\");");
    let ran = folder.scenario("bad.rhai first-packet first-packet idle.rhai --out out --junit ci/report.xml");
    assert_eq!(ran.code, 1);
    assert!(ran.messages.ends_with("2 passed, 1 failed, 1 skipped\n"), "{ran:?}");
    assert!(folder.read("out/bad/counters.json").contains("\"rx_packets\": 1"));
    assert_eq!(
        folder.read("out/first-packet/counters.json"),
        folder.read("out/first-packet-2/counters.json")
    );

    let report = folder.read("ci/report.xml");
    for part in [
        "tests=\"4\"",
        "failures=\"1\"",
        "<failure message=\"bad.rhai:3: assertion failed: 1 &amp; 2\"",
        "<system-out>a &lt; b",
        "<skipped message=\"not today\"",
    ] {
        assert!(report.contains(part), "{part}: {report}");
    }
}

#[test]
fn a_fault_that_never_fired_shows_in_junit_and_fails_under_strict() {
    let folder = Folder::new();
    folder.write("idle.rhai", "let hfi = fabric(2); fault(\"drop,after-packets=9\"); assert(true);");
    for (options, code) in [("", 0), (" --strict", 1)] {
        let ran = folder.scenario(&format!("idle.rhai --junit report.xml{options}"));
        assert_eq!(ran.code, code, "{ran:?}");
        let report = folder.read("report.xml");
        assert!(
            report.contains("never fired") && report.contains(&format!("failures=\"{code}\"")),
            "{report}"
        );
    }
}

#[test]
fn junit_is_well_formed_whatever_a_message_holds() {
    let folder = Folder::new();
    let text = r#""a\x00\x07\x1b[31m\x1b ]]> <&\" \uFFFE\uFFFF z""#;
    folder.write("\u{ffff}\u{1}.rhai", format!("print({text}); assert(false, {text});"));
    assert_eq!(folder.scenario("\u{ffff}\u{1}.rhai --junit report.xml").code, 1);
    let report = folder.read("report.xml");
    let document = roxmltree::Document::parse(&report).unwrap();
    let failure = document.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert!(failure.attribute("message").unwrap().ends_with("<&\" \u{fffd}\u{fffd} z"), "{report}");
}
