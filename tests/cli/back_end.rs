//! `serve` as a vfio-user back-end program, started by a manager.

use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use command_fds::{CommandFdExt, FdMapping};
use rustix::process::{Pid, Signal, kill_process};

use crate::common::KilledOnDrop;
use crate::{command, hfi1_sim};

fn serve_on(folder: &Path, sockets: Vec<OwnedFd>) -> KilledOnDrop {
    let options: String = (3..).take(sockets.len()).map(|number| format!(" --fd={number}")).collect();
    let mappings =
        sockets.into_iter().zip(3..).map(|(parent_fd, child_fd)| FdMapping { parent_fd, child_fd });
    let mut serve = command(folder, &format!("serve --sm none{options}"));
    KilledOnDrop(serve.fd_mappings(mappings.collect()).unwrap().spawn().unwrap())
}

#[test]
fn sockets_that_listen_are_served_until_sigterm_and_then_left_to_their_owner() {
    let folder = tempfile::tempdir().unwrap();
    let sockets = ["a", "b"].map(|name| UnixListener::bind(folder.path().join(name)).unwrap().into());
    let mut twin = serve_on(folder.path(), sockets.into());
    for _ in 0..2 {
        assert_eq!(hfi1_sim(folder.path(), "scenario first-packet --socket a --socket b").0, 0);
    }
    kill_process(Pid::from_child(&twin.0), Signal::TERM).unwrap();
    assert!(twin.0.wait().unwrap().success() && folder.path().join("a").exists());
}

#[test]
fn a_connected_socket_is_served_until_its_client_goes() {
    use std::io::{Read, Write};

    let (folder, (mut client, socket)) = (tempfile::tempdir().unwrap(), UnixStream::pair().unwrap());
    let mut twin = serve_on(folder.path(), vec![socket.into()]);
    // Message 7 is VERSION, of 20 bytes, and proposes 0.0.
    client.write_all([7 | 1 << 16, 20, 0, 0, 0].map(u32::to_le_bytes).as_flattened()).unwrap();
    client.shutdown(std::net::Shutdown::Write).unwrap();
    let mut reply = Vec::new();
    client.read_to_end(&mut reply).unwrap();
    assert!(String::from_utf8_lossy(&reply).contains("capabilities"), "{reply:?}");
    assert!(twin.0.wait().unwrap().success());
}
