//! A QEMU without a guest, whose buses are reached through its test protocol (`system/qtest.c`).

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use hfi1_ring::Ring;

use super::command_line::CommandLine;
use super::plugin::Plugin;
use super::program::Qemu;
use crate::error::{Error, IoContext, Result};
use crate::process::{self, Child, Interrupt, POLL_INTERVAL};

const REPLY_LIMIT: Duration = Duration::from_secs(30);

/// A stopped machine that has the ring's plugin. Dropping it kills QEMU.
pub struct Qtest {
    /// The plugin, as this QEMU has taken it.
    pub plugin: Plugin,
    qemu: Child,
    socket: UnixStream,
    replies: Receiver<String>,
    interrupt: Interrupt,
}

impl Qtest {
    pub(crate) fn start(qemu: &Qemu, machine: &[String], ring: &Ring, interrupt: &Interrupt) -> Result<Self> {
        let start = |plugin: Plugin| {
            let mut line = CommandLine::new(qemu);
            line.command.args(["-accel", "tcg", "-S"]).args(machine);
            plugin.add_to(&mut line, ring, None)?;
            let socket = line.add_socket("test")?;
            line.command.args(["-qtest", "chardev:test", "-qtest-log", "none"]);
            let replies = process::lines_of(socket.try_clone().trying_to("duplicate a socket")?);
            let mut qtest =
                Self { plugin, qemu: line.spawn()?, socket, replies, interrupt: interrupt.clone() };
            qtest.ask("endianness").map(|_| qtest)
        };
        match start(Plugin::FIRST_GUESS) {
            Err(Error::NoRing(message)) => {
                start(Plugin::demanded_by(&message).ok_or(Error::NoRing(message))?)
            }
            started => started,
        }
    }

    /// Sends a command such as `readq 0x1000`, and returns what follows the `OK` of its reply. If QEMU refuses it or
    /// ends, that is an [`Error::NoRing`].
    pub fn ask(&mut self, command: &str) -> Result<String> {
        // The write fails only if QEMU has ended, which shows below.
        let _ = self.socket.write_all(format!("{command}\n").as_bytes());
        let start = Instant::now();
        while start.elapsed() < REPLY_LIMIT {
            self.interrupt.check()?;
            match self.replies.recv_timeout(POLL_INTERVAL) {
                Ok(reply) => {
                    let value = reply.strip_prefix("OK").map(|value| value.trim().to_owned());
                    return value
                        .ok_or_else(|| Error::NoRing(format!("it answered {command:?} with {reply:?}")));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => match self.qemu.try_wait()? {
                    Some(status) => return Err(Error::NoRing(self.qemu.failure_message(status)?)),
                    None => thread::sleep(POLL_INTERVAL),
                },
            }
        }
        Err(Error::Qemu(format!("it did not answer {command:?} in {} s", REPLY_LIMIT.as_secs())))
    }
}
