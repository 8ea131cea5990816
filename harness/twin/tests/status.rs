//! Jams made on purpose, and what the status says of them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use hfi1_csr::fields::{CceCtrl, SendCtrl, VlWeight};
use hfi1_model::lab::{
    self, Header, Lab, PioContext, PioOptions, ReceiveOptions, Receiver, SdmaOptions, reg,
};
use hfi1_model::{HfiId, Input, Instance, Setup, Space, Span};
use hfi1_twin::control::{Answer, Error, Request, SocketFolder};
use hfi1_twin::status::{LastHeaders, Status, show_registers};

struct Rig {
    lab: Lab,
    headers: LastHeaders,
    sender: PioContext,
    receiver: Receiver,
}

const HERE: usize = 0;

fn hfi(number: usize) -> HfiId {
    HfiId::wrapping(number)
}

impl Rig {
    fn new(options: ReceiveOptions) -> Self {
        let mut lab = lab::start(Setup::new(2)).unwrap();
        let headers = LastHeaders::attach(lab.backend_mut());
        let sender = lab.open_pio(hfi(HERE), PioOptions::default().number(Some(7))).unwrap();
        let receiver = lab.open_receiver(hfi(1), options.number(Some(3)).headers(32)).unwrap();
        Self { lab, headers, sender, receiver }
    }

    /// Sends until it has sent `packets` or has no credits.
    fn send(&mut self, packets: u32) {
        for psn in 0..packets {
            let _ =
                self.sender.send(&mut self.lab, &Header::ud(hfi(HERE), &self.receiver).psn(psn), &[0; 2000]);
            self.lab.wait(Span::micros(2));
        }
    }

    #[track_caller]
    fn assert_says(&self, texts: &[&str]) {
        let status = Status::of(self.lab.backend(), &self.headers).to_string();
        texts.iter().for_each(|text| assert!(status.contains(text), "{text:?} is not in:\n{status}"));
    }
}

#[test]
fn a_quiet_twin_waits_for_nothing_and_shows_the_last_headers() {
    let mut rig = Rig::new(ReceiveOptions::default());
    rig.send(3);
    rig.assert_says(&[
        "hfi1_1: LID 3, the port is Active",
        "Send context 7: 256 of 256",
        "headers head 0 tail 3 of 32",
    ]);
    let status = Status::of(rig.lab.backend(), &rig.headers).to_string();
    assert_eq!(
        (status.matches("psn:0x00000002").count(), status.matches("waits for").count()),
        (2, 0),
        "{status}"
    );
}

#[test]
fn a_context_with_no_threshold_waits_for_a_request_once_its_sender_is_out_of_credits() {
    let mut rig = Rig::new(ReceiveOptions::default());
    rig.sender = rig.lab.open_pio(hfi(HERE), PioOptions::default().threshold(0)).unwrap();
    let waits = |rig: &Rig| Status::of(rig.lab.backend(), &rig.headers).to_string().contains("waits for");
    rig.send(7);
    assert!(!waits(&rig));
    rig.send(1);
    rig.assert_says(&["256 unreported, threshold 0", "waits for software to ask for a credit return"]);
    rig.sender.force_return(&mut rig.lab);
    rig.lab.wait(Span::micros(2));
    rig.send(1);
    assert!(!waits(&rig));
}

#[test]
fn a_receiver_that_holds_is_traced_back_to_its_senders() {
    let mut rig = Rig::new(ReceiveOptions::default().hold_headers(true));
    rig.send(400);
    let mut engine = rig.lab.open_sdma(hfi(HERE), SdmaOptions::default()).unwrap();
    let payload = rig.lab.allocate(hfi(HERE), 4096).unwrap();
    engine.send(&mut rig.lab, &Header::ud(hfi(HERE), &rig.receiver), payload).unwrap();
    rig.lab.wait(Span::micros(10));
    rig.assert_says(&[
        "Send context 7: 0 of 256 credits free, 0 unreported, threshold 1\n      waits for link credits on VL0: it needs 32",
        "waits for link credits on VL0: it needs 65",
        "head 0 tail 31 of 32",
        "full header queue; until then it holds up the whole port",
    ]);
}

#[test]
fn a_receiver_that_drops_counts_its_overflows() {
    let mut rig = Rig::new(ReceiveOptions::default());
    rig.send(40);
    rig.assert_says(&["9 overflows", "until then it drops its packets"]);
    let json = serde_json::to_value(Status::of(rig.lab.backend(), &rig.headers)).unwrap();
    assert_eq!(json["hfis"][1]["receive_contexts"][0]["waits_for_kind"], "header_queue_room_dropping");
}

#[test]
fn an_unfinished_packet_a_halt_and_a_freeze_are_named() {
    let mut rig = Rig::new(ReceiveOptions::default());
    let store = |rig: &mut Rig, offset: u64| {
        let input =
            Input::Write { space: Space::Bar, offset: (48 << 20) + (7 << 16) + offset, data: &[1; 8] };
        let now = rig.lab.now();
        rig.lab.backend_mut().apply(now, hfi(HERE), input).unwrap();
    };
    store(&mut rig, 0);
    rig.assert_says(&["255 of 256", "waits for the rest of a packet's stores"]);
    store(&mut rig, 0xff00);
    rig.assert_says(&["restart it after a halt (WRITE_OUT_OF_BOUNDS)"]);
    rig.lab.write(hfi(HERE), reg::CCE_CTRL, (), CceCtrl::new().with_freeze(true));
    rig.assert_says(&["The chip is frozen", "waits for the driver to unfreeze"]);
}

#[test]
fn the_ports_own_obstacles_are_named() {
    for (control, cause) in [
        (SendCtrl::new(), "enable sending in SEND_CTRL"),
        (SendCtrl::new().with_enable(true).with_arbiter(true), "give VL0 a weight"),
    ] {
        let mut rig = Rig::new(ReceiveOptions::default());
        rig.lab.write(hfi(HERE), reg::SEND_LOW_PRIORITY_LIST, Instance::wrapping(0), VlWeight::new());
        rig.lab.write(hfi(HERE), reg::SEND_CTRL, (), control);
        rig.send(1);
        rig.assert_says(&[cause]);
    }
}

#[test]
fn registers_are_found_by_any_spelling_and_split_into_fields() {
    let rig = Rig::new(ReceiveOptions::default());
    let show =
        |name| show_registers(rig.lab.backend(), &[hfi(HERE)], name).map_err(|error| error.to_string());
    let context = show("SendCtxtCtrl").unwrap();
    assert!(
        context.ends_with(
            "hfi1_0 SEND_CTXT_CTRL[7] at 0x1900700 = 0x0100000000000001  enable: true, base: 0, depth: 256"
        ),
        "{context}"
    );
    assert!(show("send_ctxt_check_e*[7]").unwrap().contains("  ENABLE | VL | "));
    assert!(show("SEND_DMA_TAIL").unwrap().ends_with("hfi1_0 all 16 are 0x0"));
    assert!(show("SEND_CTXT_CRTL").unwrap_err().ends_with("the nearest is SEND_CTXT_CTRL"));
    assert!(show("SEND_DMA_TAIL[16]").unwrap_err().ends_with("below 16"));
}

#[test]
fn the_control_socket_is_private_and_goes_with_its_twin() {
    let parent = tempfile::tempdir().unwrap();
    let folder = SocketFolder::within(parent.path()).unwrap();
    let listening = folder.listen(|request| Some(Answer::Text(format!("{request:?}")))).unwrap();
    assert!(matches!(folder.ask(None, &Request::Status), Ok(Answer::Text(text)) if text == "Status"));
    assert!(matches!(folder.ask(Some(1), &Request::Status), Err(Error::Ambiguous(_))));
    drop(listening);
    assert!(matches!(folder.ask(None, &Request::Status), Err(Error::NoTwin)));

    let path = fs::read_dir(&parent).unwrap().next().unwrap().unwrap().path();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o700);
    fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
    assert!(matches!(SocketFolder::within(parent.path()), Err(Error::NotPrivate(_))));
}
