//! Streams of packets through the model, with no host costs.

use hfi1_model::lab::{self, Header, Lab, ReceiveOptions, SdmaOptions};
use hfi1_model::{Setup, Span};

const PACKETS: usize = 100;
const PAYLOAD_BYTES: usize = 8192;

/// Starts a stream by SDMA for each pair of HFI numbers, all at once. Gives the microseconds until all have arrived.
pub(crate) fn stream_time(setup: Setup, streams: &[(usize, usize)]) -> f64 {
    let mut lab = lab::start(setup).unwrap();
    let mut ends = Vec::new();
    for &(from, to) in streams {
        let from = lab.hfi(from).unwrap();
        let to = lab.hfi(to).unwrap();
        let receiver = lab.open_receiver(to, ReceiveOptions::default().eager_buffers(16)).unwrap();
        let engine = lab.open_sdma(from, SdmaOptions::default()).unwrap();
        ends.push((engine, Header::eager(from, &receiver), lab.allocate(from, PAYLOAD_BYTES).unwrap()));
    }
    let start = lab.now();
    for (engine, header, payload) in &mut ends {
        for _ in 0..PACKETS {
            engine.send(&mut lab, header, *payload).unwrap();
        }
    }
    await_packets(&mut lab, PACKETS * streams.len());
    (lab.now() - start).as_picos() as f64 / 1e6
}

/// Lets time pass until so many packets have landed in all.
pub(crate) fn await_packets(lab: &mut Lab, count: usize) {
    let landed = |lab: &Lab| lab.hfis().map(|hfi| lab.backend().counters(hfi).rx_packets).sum::<u64>();
    lab.wait_for(Span::millis(60_000), |lab| (landed(lab) == count as u64).then_some(()))
        .expect("all packets");
}
