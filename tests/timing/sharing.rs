//! Senders that share something slow each other, and others do not.

use hfi1_model::{Rate, Setup};

use crate::assert_near;
use crate::traffic::stream_time;

fn slowdown(setup: &Setup, streams: &[(usize, usize)]) -> f64 {
    stream_time(setup.clone(), streams) / stream_time(setup.clone(), &streams[..1])
}

#[test]
fn streams_that_share_nothing_keep_their_speed() {
    assert_near(slowdown(&Setup::new(4), &[(0, 1), (2, 3)]), 1.0, 0.001);
}

#[test]
fn streams_that_share_a_link_get_half_each() {
    let mut setup = Setup::new(3);
    setup.timing.pcie_rate = Rate::megabits(1_000_000);
    assert_near(slowdown(&setup, &[(0, 1), (0, 2)]), 2.0, 0.05);
    assert_near(slowdown(&setup, &[(0, 2), (1, 2)]), 2.0, 0.05);
}

#[test]
fn streams_that_share_a_bus_get_half_each() {
    let mut setup = Setup::new(3);
    setup.timing.pcie_rate = Rate::megabits(30_000);
    setup.timing.link_rate = Rate::megabits(1_000_000);
    assert_near(slowdown(&setup, &[(0, 1), (0, 2)]), 2.0, 0.05);
    assert_near(slowdown(&setup, &[(0, 2), (1, 2)]), 2.0, 0.05);
}
