//! Files that are never closed, that reach their limit, or that cannot be written.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use hfi1_model::Setup;
use hfi1_report::capture::{CAPTURE_FILE, Capture, Losses, TIMELINE_FILE, Timeline};

use crate::perfetto::Trace;
use crate::rig::Rig;
use crate::tshark::Tshark;

#[test]
fn the_files_are_valid_without_a_flush() {
    let mut rig = Rig::new();
    let frames = |rig: &Rig| Tshark::reading(rig.path(CAPTURE_FILE)).fields("opa", "frame.number").len();
    let arrows = |rig: &Rig| Trace::read(&rig.path(TIMELINE_FILE)).arrows().len();
    assert_eq!((frames(&rig), arrows(&rig)), (0, 0));

    rig.stream(1000);
    assert!((1000..2000).contains(&frames(&rig)) && (500..1000).contains(&arrows(&rig)), "both stream");

    rig.capture.flush().and(rig.timeline.flush()).unwrap();
    assert_eq!((frames(&rig), arrows(&rig)), (2000, 1000));
    assert_eq!([rig.capture.losses(), rig.timeline.losses()], [Losses::default(); 2]);
}

#[test]
fn a_file_ends_at_its_limit_and_says_so() {
    const LIMIT: u64 = 100_000;
    let mut rig =
        Rig::with(Setup::new(2), |capture, timeline| (capture.with_limit(LIMIT), timeline.with_limit(LIMIT)));
    rig.stream(1000);

    let (trace, losses) = (rig.trace(), rig.timeline.losses());
    let [mark] = trace.marks("timeline")[..] else { panic!("no mark") };
    assert_eq!(mark.name, "size limit reached");
    assert_eq!(losses.limit_reached.map(|time| time.elapsed().as_picos() / 1000), Some(mark.time));
    assert!(losses.over_limit >= 1000 - trace.arrows().len() as u64 && losses.unwritten == 0);

    let frames = rig.tshark().fields("opa", "frame.number").len() as u64;
    assert_eq!(frames + rig.capture.losses().over_limit, 2000);
    for name in [CAPTURE_FILE, TIMELINE_FILE] {
        assert!((LIMIT - 1000..=LIMIT).contains(&rig.path(name).metadata().unwrap().len()));
    }
}

/// Takes so many writes.
struct Filling(usize);

impl Write for Filling {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self.0.checked_sub(1).ok_or(ErrorKind::StorageFull)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_full_disk_is_counted_and_stops_no_packet() {
    let full = Timeline::create(Path::new("/dev/full")).unwrap();
    let mut rig = Rig::with(Setup::new(2), |_, _| (Capture::new(Filling(2)), full));
    rig.stream(10);
    rig.capture.flush().unwrap();
    rig.stream(1000);
    for result in [rig.capture.flush(), rig.timeline.flush()] {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::StorageFull);
    }
    assert_eq!(rig.capture.losses(), Losses { unwritten: 2000, ..Losses::default() });
    assert!(rig.timeline.losses().unwritten > 2020);
}
