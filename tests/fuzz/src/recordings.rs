//! Any bytes as a recording.

use std::io::Cursor;

use hfi1_model::{Selection, Simulation};
use hfi1_record::{Recording, ReplayHost};

/// Replays `bytes` as a file, or as what a file has inside its compression, which no mutation would get past.
pub fn recordings(bytes: &[u8]) {
    let mut file = b"hfi1-sim recording 1\n".to_vec();
    zstd::stream::copy_encode(bytes, &mut file, -7).unwrap();
    let Ok(recording) =
        Recording::open(Cursor::new(bytes)).or_else(|_| Recording::open(Cursor::new(&file[..])))
    else {
        return;
    };
    let mut simulation = Simulation::new(recording.setup.clone(), ReplayHost::default()).unwrap();
    simulation.trace(Default::default(), crate::rig::spell_out());
    let _outcome = recording.replay(&mut simulation, &mut |simulation, events| {
        events.parse::<Selection>().into_iter().for_each(|traced| simulation.select(traced.filter()));
    });
}
