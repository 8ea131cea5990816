//! 8-byte messages through a model that has the sinks of `run --out`.

use std::time::Instant;

use hfi1_model::lab::{self, Lab};
use hfi1_model::{Selection, Setup};
use hfi1_report::{Extras, OutFolder, ResultOptions};

use crate::Error;
use crate::small::{Shape, Traffic};

/// Moves so many packets, and gives the nanoseconds that each took until the results were written.
///
/// Each call has results of its own. The timeline has a limit, beyond which a packet would cost less.
pub(crate) fn packet_ns(packets: u64) -> Result<f64, Error> {
    let path = tempfile::tempdir()?;
    let folder = OutFolder::claim(path.path())?;
    let options = ResultOptions {
        folder: Some(path.path().to_owned()),
        traced: Selection::default(),
        extras: Extras::default(),
        strict: false,
    };
    let setup = Setup::new(Shape::PLAIN.hfis);
    let mut simulation = lab::simulation(setup.clone())?;
    let (results, _) = hfi1_twin::attach_sinks(&mut simulation, &options, &setup, Some(&folder))?;
    folder.start()?;
    let mut traffic = Traffic::on(Lab::new(simulation)?, Shape::PLAIN)?;
    let moving = traffic.run(packets)?;
    let start = Instant::now();
    results.save(traffic.lab().backend())?;
    Ok(moving + start.elapsed().as_nanos() as f64 / packets as f64)
}
