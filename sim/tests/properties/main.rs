//! Properties of the assembled chip, on a fabric of two HFIs.
//!
//! `docs/contributing.md` lists the invariants that the numbers in comments refer to.

mod abuse;
mod cards;
mod determinism;
mod heap;
mod invariants;
mod machine;
mod model;
mod parted_fabric;
mod parts;
mod plan;
mod regressions;
mod resets;

use proptest::test_runner::Config;

/// A seeded configuration, with so many cases unless `PROPTEST_CASES` asks for another number.
fn cases(count: u32) -> Config {
    let seeded = hfi1_bus::testbench::seeded();
    if std::env::var_os("PROPTEST_CASES").is_some() { seeded } else { Config { cases: count, ..seeded } }
}
