//! One timeline and one capture from the parts of a fabric.

use std::fs::File;

use hfi1_model::lab::{Driver, Header, PioOptions, ReceiveOptions};
use hfi1_model::{Selection, Setup};
use hfi1_report::capture::{CAPTURE_FILE, TIMELINE_FILE};
use hfi1_report::{Extras, OutFolder, ResultOptions};

use crate::parted_fabric::{LATENCY, Parts};
use crate::perfetto::Trace;
use crate::tshark::Tshark;

#[test]
fn a_packet_that_crosses_parts_has_one_arrow_and_both_its_records_in_order() {
    let home = tempfile::tempdir().unwrap();
    let (out, streams) = (home.path().join("out"), ["first", "second"].map(|name| home.path().join(name)));
    let options = ResultOptions {
        folder: Some(out.clone()),
        traced: Selection::default(),
        extras: Extras { jsonl: false, pcap: true },
        strict: false,
    };
    let (setup, folder) = (Setup::new(2), OutFolder::claim(&out).unwrap());
    let mut parts = Parts::new(setup.clone());
    let [to_first, to_second] = streams.each_ref().map(|path| File::create(path).unwrap());
    let (first, files) =
        options.attach_to_first_part(&mut parts.each[0], &setup, Some(&folder), to_first).unwrap();
    let second = options.attach_to_further_part(&mut parts.each[1], &setup, 1, to_second);
    folder.start().unwrap();

    let mut lab = Driver::new(parts).unwrap();
    // The second part's HFI is the first to send.
    for (from, to) in [(1, 0), (0, 1)] {
        let (from, to) = (lab.hfi(from).unwrap(), lab.hfi(to).unwrap());
        let mut sender = lab.open_pio(from, PioOptions::default()).unwrap();
        let receiver = lab.open_receiver(to, ReceiveOptions::default()).unwrap();
        sender.send(&mut lab, &Header::ud(from, &receiver), b"hello").unwrap();
        lab.wait(LATENCY * 4);
    }
    [first, second].iter().for_each(|results| results.release_events(lab.now()));
    files.merge(streams.iter().map(|path| File::open(path).unwrap()).collect());

    let timeline = Trace::read(&out.join(TIMELINE_FILE));
    let arrows = timeline.arrows().into_iter().map(|(from, to)| format!("{} -> {}", from.track, to.track));
    assert_eq!(
        Vec::from_iter(arrows),
        [
            "hfi1_1/send context 0 -> hfi1_0/receive context 1",
            "hfi1_0/send context 0 -> hfi1_1/receive context 1"
        ]
    );
    assert_eq!(
        Tshark::reading(out.join(CAPTURE_FILE)).fields("frame", "frame.interface_name frame.comment"),
        [
            "hfi1_1 packet 1000000000001 from send context 0",
            "hfi1_0 packet 1000000000001 to context 1",
            "hfi1_0 packet 1 from send context 0",
            "hfi1_1 packet 1 to context 1",
        ]
    );
}
