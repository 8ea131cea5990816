//! QEMU's monitor, through the few commands and events of QMP that a run needs.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::clock::Clock;
use crate::error::{IoContext, Result};

/// The name of the console's character device.
pub(super) const CONSOLE: &str = "console";
const REPLY_LIMIT: Duration = Duration::from_secs(5);

pub(crate) struct Monitor {
    socket: UnixStream,
    /// Gets a value for each reply to [`Self::execute`].
    replies: Receiver<()>,
}

impl Monitor {
    /// If there is a `clock`, it runs only while the guest does.
    pub(super) fn start(socket: UnixStream, clock: Option<Clock>) -> Result<Self> {
        let messages = BufReader::new(socket.try_clone().trying_to("duplicate a socket")?);
        let (sender, replies) = mpsc::channel();
        thread::spawn(move || {
            for line in messages.lines().map_while(Result::ok) {
                let message: Value = serde_json::from_str(&line).unwrap_or_default();
                match (&clock, is_running(&message)) {
                    (Some(clock), Some(true)) => clock.resume(),
                    (Some(clock), Some(false)) => clock.pause(),
                    (None, _) | (_, None) => {}
                }
                if message.get("id").is_some() {
                    // The guest may have been given up meanwhile.
                    let _ = sender.send(());
                }
            }
            clock.iter().for_each(Clock::resume);
        });
        let mut monitor = Self { socket, replies };
        monitor.send(&json!({ "execute": "qmp_capabilities" }));
        monitor.send(&json!({ "execute": "query-status" }));
        Ok(monitor)
    }

    /// Sends a break to the console, after which the kernel takes the next character as a SysRq key.
    pub(crate) fn send_break(&mut self) {
        self.execute("chardev-send-break", &json!({ "id": CONSOLE }));
    }

    /// Sends an NMI to every CPU.
    pub(crate) fn inject_nmi(&mut self) {
        self.execute("inject-nmi", &json!({}));
    }

    /// Waits for the reply. A failure shows in that the guest does not answer.
    fn execute(&mut self, command: &str, arguments: &Value) {
        self.send(&json!({ "execute": command, "arguments": arguments, "id": 0 }));
        let _ = self.replies.recv_timeout(REPLY_LIMIT);
    }

    fn send(&mut self, command: &Value) {
        // The write fails only if QEMU has ended, which the control port tells.
        let _ = self.socket.write_all(format!("{command}\n").as_bytes());
    }
}

/// What `message` says of whether the guest runs.
fn is_running(message: &Value) -> Option<bool> {
    match message["event"].as_str() {
        Some("STOP") => Some(false),
        Some("RESUME") => Some(true),
        _ => message["return"]["running"].as_bool(),
    }
}
