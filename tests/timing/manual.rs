//! The manual's tables are what the program gives.

use hfi1_predict::{Benchmark, Measurements, Profile};

use crate::{hfi1_sim, predicted};

const MANUAL: &str = include_str!("../../docs/timing.md");

#[track_caller]
fn assert_in_manual(text: &str) {
    assert!(MANUAL.contains(text), "docs/timing.md should have:\n{text}");
}

#[test]
fn it_shows_each_prediction_beside_its_measurement() {
    for (name, benchmark) in [("latency", Benchmark::Latency), ("bandwidth", Benchmark::Bandwidth)] {
        let rows = Measurements::of(benchmark).rows.iter().map(|&(size, measured)| {
            let figure = predicted(name, size, "");
            format!(
                "| {size} | {measured:.2} | {figure:.2} | {:+.1} % |\n",
                100.0 * (figure / measured - 1.0)
            )
        });
        assert_in_manual(&rows.collect::<String>());
    }
}

#[test]
fn its_examples_are_real_output() {
    for arguments in ["predict latency --size 8 16K 1M", "predict bandwidth --size 8 32K 1M"] {
        let output = hfi1_sim(arguments, "").unwrap();
        let (table, _legend) = output.split_once("\n\n").unwrap();
        assert_in_manual(&format!("$ hfi1-sim {arguments}\n{table}\n"));
    }
}

#[test]
fn it_lists_every_value_of_the_profile() {
    let rows = Profile::settings().map(|(key, setting)| {
        format!("| `{key}` | {} | {} | {} |\n", setting.default, setting.basis, setting.meaning)
    });
    assert_in_manual(&rows.collect::<String>());
}
