//! Published measurements of real cards. They are shown beside predictions, and take no part in making them.

use crate::{Benchmark, Size};

/// Rows of a published table.
#[derive(Debug)]
pub struct Measurements {
    /// Who measured, and when.
    pub credit: &'static str,
    /// Bytes, and the figure in the benchmark's unit.
    pub rows: &'static [(usize, f64)],
}

/// <https://github.com/jyohukuchan/omni-path-100-linux>
const PING_PONG: Measurements =
    Measurements { credit: "jyohukuchan, 2026", rows: &[(8, 1.31), (512, 1.45), (16384, 5.49)] };

/// <https://gist.github.com/hppritcha/8da4436a216c9d96bf10ad9d403da03f>
const OSU_MBW_MR: Measurements = Measurements {
    credit: "hppritcha at LANL, 2016",
    rows: &[
        (8, 25.69),
        (128, 386.23),
        (512, 1381.45),
        (8192, 7755.74),
        (16384, 9374.84),
        (32768, 11535.49),
        (65536, 11689.81),
        (4194304, 12380.57),
    ],
};

impl Measurements {
    /// The published rows of `benchmark`.
    pub fn of(benchmark: Benchmark) -> &'static Self {
        match benchmark {
            Benchmark::Latency => &PING_PONG,
            Benchmark::Bandwidth => &OSU_MBW_MR,
        }
    }

    /// The figure for `size`, if there is a row for it.
    pub fn at(&self, size: Size) -> Option<f64> {
        self.rows.iter().find(|&&(bytes, _)| bytes == size.bytes()).map(|&(_, figure)| figure)
    }
}
