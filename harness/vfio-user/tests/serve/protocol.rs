//! Requests and their replies, good and bad.

use std::os::fd::AsFd;

use hfi1_model::{BAR_BYTES, CONFIG_BYTES};
use rustix::io::Errno;

use crate::raw::*;
use crate::rig::{Rig, new_eventfd, scratch};

/// What QEMU 11.1 offers.
const QEMU_OFFER: &str = concat!(
    r#"{"capabilities": {"migration": {"pgsize": 4096, "max_bitmap_size": 268435456}, "max_msg_fds": 16, "#,
    r#""max_data_xfer_size": 1048576, "pgsizes": 4096, "max_dma_maps": 65535, "write_multiple": true}}"#,
    "\0"
);

#[test]
fn qemus_start_up_is_answered_without_trouble() {
    let rig = Rig::start();
    let mut client = Raw::connect(&rig.sockets[0]);
    let offer = [&[0; 4], QEMU_OFFER.as_bytes()].concat();
    let version = client.ask(VERSION, &offer).unwrap();
    assert!(version.len() <= offer.len() && version.starts_with(&[0; 4]));
    let json: serde_json::Value = serde_json::from_slice(version[4..].strip_suffix(&[0]).unwrap()).unwrap();
    assert_eq!(json["capabilities"]["write_multiple"], true);
    assert_eq!(json["capabilities"]["max_msg_fds"], 16);

    assert_eq!(client.map(0xfffc_0000, 0x4_0000, &[]), Ok(vec![]));
    assert_eq!(client.ask(GET_INFO, &body(&[16, 0, 0, 0], &[])), Ok(body(&[16, 3, 9, 5], &[])));
    for (index, flags, size) in [(BAR, 3, BAR_BYTES), (1, 0, 0), (6, 0, 0), (CONFIG, 3, CONFIG_BYTES)] {
        let info = client.ask(GET_REGION_INFO, &body(&[32, 0, index, 0], &[0, 0]));
        assert_eq!(info, Ok(body(&[32, flags, index, 0], &[size, 0])));
    }
    assert_eq!(client.ask(GET_IRQ_INFO, &body(&[16, 0, 3, 0], &[])), Ok(body(&[16, 1, 3, 1], &[])));
    assert_eq!(client.set_irqs(ASSIGN, 3, 0, 1, &[new_eventfd().as_fd()]), Ok(vec![]));
    assert_eq!(client.ask(GET_IRQ_INFO, &body(&[16, 0, MSIX, 0], &[])), Ok(body(&[16, 1, MSIX, 256], &[])));
    let config = client.ask(READ, &access(CONFIG, 0, 4096, &[])).unwrap();
    assert_eq!((config.len(), &config[16..20]), (16 + 4096, &[0x86, 0x80, 0xf0, 0x24][..]));

    // INTx: assign, mask, unmask, disable.
    assert_eq!(client.set_irqs(ASSIGN, 0, 0, 1, &[new_eventfd().as_fd()]), Ok(vec![]));
    for (flags, count) in [(0x09, 1), (0x11, 1), (0x21, 0)] {
        assert_eq!(client.set_irqs(flags, 0, 0, count, &[]), Ok(vec![]));
    }
    assert_eq!(client.ask(RESET, &[]), Ok(vec![]));
    for migration in [14, 16, 17, 18] {
        assert_eq!(client.ask(migration, &body(&[16, 0], &[0])), Err(Errno::NOTSUP));
    }
    rig.stop().assert_troubles(&[]);
}

#[test]
fn only_what_was_proposed_is_offered() {
    for (proposed, offered) in [
        ("", "{}"),
        ("{}\0", "{}"),
        ("{\"capabilities\":{\"max_msg_fds\":1,\"write_multiple\":false}}\0", "{\"max_msg_fds\":16}"),
        ("{\"capabilities\":{\"max_data_xfer_size\":4096}}\0", "{\"max_data_xfer_size\":65536}"),
    ] {
        let rig = Rig::start();
        let reply =
            Raw::connect(&rig.sockets[0]).ask(VERSION, &[&[0; 4], proposed.as_bytes()].concat()).unwrap();
        assert_eq!(String::from_utf8_lossy(&reply[4..]), format!("{{\"capabilities\":{offered}}}\0"));
    }
}

#[test]
fn the_version_comes_first_and_once() {
    let rig = Rig::start();
    let mut client = Raw::connect(&rig.sockets[0]);
    assert_eq!(client.ask(RESET, &[]), Err(Errno::INVAL));
    assert_eq!(client.ask(VERSION, &[1, 1, 0, 0]), Err(Errno::NOTSUP));
    for broken in [&b"\0\0"[..], b"\0\0\0\0{}", b"\0\0\0\0{\0", b"\0\0\0\0[]\0"] {
        assert_eq!(client.ask(VERSION, broken), Err(Errno::INVAL));
    }
    assert!(client.ask(VERSION, &[0; 4]).is_ok());
    assert_eq!(client.ask(VERSION, &[0; 4]), Err(Errno::INVAL));
    rig.stop().assert_troubles(&["must come first", "only version 0", "do not fit"]);
}

#[test]
fn a_bad_request_gets_an_error_unless_it_is_posted() {
    let rig = Rig::start();
    let mut client = Raw::attach(&rig.sockets[0]);
    client.post(scratch(0), 77);
    for (command, body) in [
        (READ, access(BAR, BAR_BYTES - 4, 8, &[])),
        (READ, access(BAR, u64::MAX, 8, &[])),
        (READ, access(CONFIG, CONFIG_BYTES, 1, &[])),
        (READ, access(3, 0, 4, &[])),
        (GET_REGION_INFO, body(&[32, 0, 9, 0], &[0, 0])),
        (GET_IRQ_INFO, body(&[16, 0, 5, 0], &[])),
        (SET_IRQS, body(&[20, ASSIGN, MSIX, 256, 1], &[])),
        (SET_IRQS, body(&[20, ASSIGN, MSIX, u32::MAX, 2], &[])),
        (READ, access(BAR, 0, u32::MAX, &[])),
        (READ, vec![0; 15]),
        (WRITE, access(BAR, scratch(0), 8, &[1; 4])),
        (WRITE_MULTI, body(&[], &[u64::MAX])),
        (GET_INFO, body(&[4, 0, 0, 0], &[])),
        (DMA_MAP, body(&[32, 3], &[0, 0x1000, 0])),
        (DMA_MAP, body(&[32, 3], &[0, u64::MAX, 2])),
        (DMA_UNMAP, body(&[24, 2], &[0x1000, 0x1000])),
    ] {
        assert_eq!(client.ask(command, &body), Err(Errno::INVAL), "command {command}: {body:?}");
        client.send(&message(command, NO_REPLY, &body));
        assert_eq!(client.read(scratch(0)), 77);
    }
    rig.stop().assert_troubles(&["no such region", "do not fit"]);
}

#[test]
fn broken_framing_ends_only_that_connection() {
    let rig = Rig::start();
    let mut bystander = Raw::attach(&rig.sockets[1]);
    let eventfd = new_eventfd();
    for (bytes, fds) in [
        (vec![0; 16], 0),
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), 0),
        (message(READ, 1, &[]), 0),
        (message(SET_IRQS, 0, &body(&[20, ASSIGN, MSIX, 0, 40], &[])), 40),
    ] {
        let mut client = Raw::attach(&rig.sockets[0]);
        client.send_with(&bytes, &vec![eventfd.as_fd(); fds]);
        assert!(client.is_closed());
        bystander.post(scratch(0), 5);
        assert_eq!(bystander.read(scratch(0)), 5);
    }
    rig.stop().assert_troubles(&["to have 0 bytes", "claims to have", "not a command", "descriptors"]);
}

#[test]
fn posted_writes_keep_their_order_and_their_hfi() {
    let rig = Rig::start();
    let [mut first, mut second] = rig.sockets.each_ref().map(|socket| Raw::attach(socket));
    let writes: Vec<u8> =
        (0..20_000).flat_map(|value| posted_write(scratch(value % 4), value as u64)).collect();
    // An odd size cuts messages at every place.
    writes.chunks(997).for_each(|chunk| first.send(chunk));
    assert_eq!([0, 1, 2, 3].map(|index| first.read(scratch(index))), [19_996, 19_997, 19_998, 19_999]);
    assert_eq!(second.read(scratch(3)), 0);
    rig.stop().assert_troubles(&[]);
}

#[test]
fn write_multi_does_each_good_write_at_its_own_width() {
    let rig = Rig::start();
    let mut client = Raw::attach(&rig.sockets[0]);
    let list = |writes: &[(usize, u32, u64)]| {
        let each =
            |&(index, count, value): &(_, _, u64)| access(BAR, scratch(index), count, &value.to_le_bytes());
        [body(&[], &[writes.len() as u64]), writes.iter().flat_map(each).collect()].concat()
    };
    client.send(&message(WRITE_MULTI, NO_REPLY, &list(&[(0, 8, 1), (0, 8, 2), (1, 4, u64::MAX)])));
    assert_eq!([client.read(scratch(0)), client.read(scratch(1))], [2, 0xffff_ffff]);

    assert_eq!(client.ask(WRITE_MULTI, &list(&[(2, 8, 3); 200])), Ok(body(&[], &[200])));
    assert_eq!(client.ask(WRITE_MULTI, &list(&[(2, 9, 4), (3, 8, 5)])), Err(Errno::INVAL));
    assert_eq!([client.read(scratch(2)), client.read(scratch(3))], [3, 5]);
    rig.stop().assert_troubles(&["command 15"]);
}
