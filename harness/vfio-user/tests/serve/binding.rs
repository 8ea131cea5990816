//! Socket files, and starting and stopping.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use hfi1_model::{Setup, Simulation};
use hfi1_vfio_user::{Clients, Error, Notice, Server};
use tempfile::TempDir;

use crate::raw::Raw;
use crate::rig::{Rig, hfi, scratch};

fn refusal(sockets: &[PathBuf]) -> Error {
    Server::bind(sockets).err().expect("binding must fail")
}

#[test]
fn a_live_socket_is_refused_and_its_server_notices_nothing() {
    let rig = Rig::start();
    let mut client = Raw::attach(&rig.sockets[0]);
    for socket in rig.sockets.clone() {
        assert!(matches!(refusal(&[socket]), Error::InUse(_)));
    }
    assert_eq!(client.read(scratch(0)), 0);
    assert_eq!(rig.stop().notices, [Notice::Connected(hfi(0))]);
}

#[test]
fn a_stale_socket_is_replaced_and_ours_is_removed() {
    let folder = TempDir::new().unwrap();
    let sockets = [folder.path().join("hfi.sock")];
    drop(UnixListener::bind(&sockets[0]).unwrap());
    let server = Server::bind(&sockets).unwrap();
    assert!(UnixStream::connect(&sockets[0]).is_ok());
    drop(server);
    assert!(!sockets[0].exists());
}

#[test]
fn a_socket_is_its_owners_alone() {
    let folder = TempDir::new().unwrap();
    let sockets = [folder.path().join("hfi.sock")];
    let _server = Server::bind(&sockets).unwrap();
    assert_eq!(fs::metadata(&sockets[0]).unwrap().mode() & 0o7777, 0o600);
}

#[test]
fn a_link_is_not_replaced_wherever_it_leads() {
    let folder = TempDir::new().unwrap();
    drop(UnixListener::bind(folder.path().join("dead")).unwrap());
    for target in ["dead", "missing"] {
        let link = folder.path().join(format!("to-{target}"));
        symlink(target, &link).unwrap();
        assert!(matches!(refusal(std::slice::from_ref(&link)), Error::NotASocket(_)));
        assert!(link.is_symlink());
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[test]
fn a_file_that_took_our_name_is_left_alone() {
    let folder = TempDir::new().unwrap();
    let sockets = [folder.path().join("hfi.sock")];
    let server = Server::bind(&sockets).unwrap();
    fs::remove_file(&sockets[0]).unwrap();
    fs::write(&sockets[0], "notes").unwrap();
    drop(server);
    assert_eq!(fs::read(&sockets[0]).unwrap(), b"notes");
}

#[test]
fn each_bad_path_has_its_own_error_and_leaves_nothing_behind() {
    let folder = TempDir::new().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::write(at("notes"), "notes").unwrap();
    fs::create_dir(at("sub")).unwrap();
    let after_a_good_one = |name: &str| refusal(&[at("good"), at(name)]);

    assert!(matches!(after_a_good_one(&"x".repeat(108)), Error::PathTooLong(_)));
    assert!(matches!(after_a_good_one("missing/hfi"), Error::NoFolder(_)));
    assert!(matches!(after_a_good_one("notes/hfi"), Error::NoFolder(_)));
    assert!(matches!(after_a_good_one("notes"), Error::NotASocket(_)));
    assert!(matches!(after_a_good_one("sub"), Error::NotASocket(_)));
    assert!(matches!(after_a_good_one("sub/../good"), Error::NamedTwice(_)));
    assert!(matches!(refusal(&[PathBuf::new()]), Error::NotASocket(_)));
    assert_eq!(fs::read(at("notes")).unwrap(), b"notes");
    assert!(!at("good").exists());
}

#[test]
fn every_socket_needs_an_hfi_and_an_early_stop_is_not_lost() {
    let folder = TempDir::new().unwrap();
    let sockets = ["0", "1", "2"].map(|name| folder.path().join(name));
    let mut server = Server::bind(&sockets).unwrap();
    let mut serve = |hfis| {
        server.waker().wake();
        server.serve(&mut Simulation::new(Setup::new(hfis), Clients::default()).unwrap(), |_, _| {})
    };
    assert!(matches!(serve(2), Err(Error::TooManySockets { sockets: 3, hfis: 2 })));
    assert!(serve(3).is_ok());
}
