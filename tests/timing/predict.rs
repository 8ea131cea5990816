//! Predictions against real cards, and against what a change of a cause must do.

use hfi1_predict::{Benchmark, Breakdown, Measurements, Phase, Profile, Protocol, Size, predict};

use crate::{assert_near, hfi1_sim, predicted};

#[test]
fn every_measured_row_is_met_within_a_tenth() {
    for (name, benchmark) in [("latency", Benchmark::Latency), ("bandwidth", Benchmark::Bandwidth)] {
        for &(size, measured) in Measurements::of(benchmark).rows {
            assert_near(predicted(name, size, ""), measured, 0.1);
        }
    }
}

#[test]
fn bandwidth_has_no_cliff_at_the_mtu_and_is_close_above_it() {
    assert_near(predicted("bandwidth", 8193, ""), predicted("bandwidth", 8192, ""), 0.12);
    for (size, measured) in [(16384, 9374.84), (32768, 11535.49)] {
        assert_near(predicted("bandwidth", size, ""), measured, 0.08);
    }
}

#[test]
fn large_messages_take_as_long_as_simgrids_calibration_says() {
    for size in [65536, 1 << 20] {
        assert_near(predicted("latency", size, ""), 12.9 + size as f64 / 12330.0, 0.1);
    }
}

#[test]
fn the_slower_of_link_and_bus_bounds_large_messages() {
    let rate = |profile| predicted("bandwidth", 1 << 20, profile);
    let usual = rate("");
    assert_near(rate("link.rate_gbps = 50"), usual / 2.0, 0.01);
    assert!((1.05 * usual..126_031.0 / 8.0).contains(&rate("link.rate_gbps = 200")));
    assert_near(
        rate("link.rate_gbps = 200\npcie.rate_gbps = 252\npcie.read_latency_ns = 300"),
        2.0 * usual,
        0.01,
    );
    assert!(rate("pcie.rate_gbps = 63") < 63_000.0 / 8.0);
}

#[test]
fn the_sender_and_not_the_link_bounds_small_messages() {
    let usual = predicted("bandwidth", 8, "");
    assert_near(predicted("bandwidth", 8, "link.rate_gbps = 200"), usual, 0.01);
    assert_near(predicted("bandwidth", 8, "host.bandwidth.send_ns = 530"), usual / 2.0, 0.05);
}

#[test]
fn a_delay_counts_as_often_as_a_message_meets_it() {
    let added = |size, profile| predicted("latency", size, profile) - predicted("latency", size, "");
    assert_near(added(8, "link.switch_hop_ns = 1105"), 1.0, 0.001);
    assert_near(added(8, "link.cable_latency_ns = 1060"), 2.0, 0.001);
    assert_near(added(65536, "link.switch_hop_ns = 305"), 0.6, 0.05);
    assert_eq!(added(8, "pcie.read_latency_ns = 5000"), 0.0, "PIO reads nothing");
}

#[test]
fn each_size_takes_psm2s_path_and_its_phases_add_up() {
    use Protocol::*;
    let run =
        |benchmark, bytes| predict(benchmark, Size::new(bytes).unwrap(), &Profile::default(), 1).unwrap();
    for (bytes, blocking, non_blocking) in [
        (0, Tiny, Tiny),
        (8, Tiny, Tiny),
        (9, Pio, Pio),
        (8193, Pio, Pio),
        (16384, Pio, Pio),
        (16385, Pio, EagerSdma),
        (34001, EagerSdma, EagerSdma),
        (64000, EagerSdma, EagerSdma),
        (64001, Rendezvous, Rendezvous),
        (131_073, Rendezvous, Rendezvous),
        (262_143, Rendezvous, Rendezvous),
    ] {
        let latency = run(Benchmark::Latency, bytes);
        assert_eq!((latency.protocol, run(Benchmark::Bandwidth, bytes).protocol), (blocking, non_blocking));
        let Breakdown::Phases(phases) = latency.breakdown else { panic!("a latency has phases") };
        assert_near(phases.iter().sum(), latency.figure, 1e-9);
        assert_eq!(phases[Phase::Handshake as usize] > 0.0, blocking == Rendezvous, "{bytes}");
        assert_eq!(phases[Phase::Rest as usize] > 0.0, bytes > 8192, "{bytes}");
    }
}

#[test]
fn every_value_works_at_both_ends_of_its_range() {
    for end in [0, 1] {
        let lines = Profile::settings()
            .map(|(key, setting)| format!("{key} = {}\n", [setting.range.start(), setting.range.end()][end]));
        let profile: String = lines.collect();
        for (benchmark, size) in
            [("latency", 8), ("latency", 200_000), ("bandwidth", 16384), ("bandwidth", 64000)]
        {
            assert!(predicted(benchmark, size, &profile).is_normal());
        }
    }
}

#[test]
fn the_seed_decides_the_jitter() {
    let run = |seed| {
        hfi1_sim(
            &format!("predict latency --size 8 --json --timing p.toml --seed {seed}"),
            "pcie.jitter_ns = 200",
        )
        .unwrap()
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}

#[test]
fn a_plot_has_a_point_for_each_measurement() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("latency.svg");
    hfi1_sim(&format!("predict latency --size 0,3K --plot {}", path.display()), "").unwrap();
    let svg = std::fs::read_to_string(path).unwrap();
    let in_legend = 1;
    assert_eq!(svg.matches("<circle").count(), Measurements::of(Benchmark::Latency).rows.len() + in_legend);
    assert!(svg.contains("jyohukuchan"));
}

#[test]
fn wrong_arguments_give_2_and_a_remedy() {
    for (arguments, remedy) in [
        ("predict latency --size 16777217", "0 to 16M"),
        ("predict latency --size -1", "0 to 16M"),
        ("predict latency --size 1.5K", "whole bytes"),
        ("predict latency --plot missing/a.svg", "give --plot a file that you may write to"),
        ("serve --socket a --time-scale 0", "1..=100000"),
    ] {
        let (code, messages) = hfi1_sim(arguments, "").unwrap_err();
        assert!(code == 2 && messages.contains(remedy), "{arguments}: {messages}");
    }
}
