//! QEMU's monitor, through the few commands and events of QMP that a run needs.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::clock::Clock;
use crate::error::{Error, IoContext, Result};
use crate::process::{Interrupt, POLL_INTERVAL};

/// The name of the console's character device.
pub(super) const CONSOLE: &str = "console";
const REPLY_LIMIT: Duration = Duration::from_secs(5);
/// How long saving or restoring a guest may take.
const MIGRATION_LIMIT: Duration = Duration::from_secs(120);
const MIGRATION_POLL: Duration = Duration::from_millis(5);

pub(crate) struct Monitor {
    socket: UnixStream,
    /// The replies to [`Self::execute`].
    replies: Receiver<Value>,
    interrupt: Interrupt,
}

impl Monitor {
    /// If there is a `clock`, it runs only while the guest does.
    pub(super) fn start(socket: UnixStream, clock: Option<Clock>, interrupt: Interrupt) -> Result<Self> {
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
                    let _ = sender.send(message);
                }
            }
            clock.iter().for_each(Clock::resume);
        });
        let mut monitor = Self { socket, replies, interrupt };
        monitor.send(&json!({ "execute": "qmp_capabilities" }));
        monitor.send(&json!({ "execute": "query-status" }));
        Ok(monitor)
    }

    /// Sends a break to the console, after which the kernel takes the next character as a SysRq key. A failure shows
    /// in that the guest does not answer.
    pub(crate) fn send_break(&mut self) {
        let _ = self.execute("chardev-send-break", &json!({ "id": CONSOLE }), REPLY_LIMIT);
    }

    /// Sends an NMI to every CPU. A failure shows in that the guest does not answer.
    pub(crate) fn inject_nmi(&mut self) {
        let _ = self.execute("inject-nmi", &json!({}), REPLY_LIMIT);
    }

    /// Gets ready for [`Self::save`] or [`Self::restore`]. Fails if this machine cannot be saved.
    pub(crate) fn prepare_migration(&mut self) -> Result<()> {
        // In this format each page has its place in the file, and the guest's unused memory stays untouched.
        let capabilities = json!({ "capabilities": [{ "capability": "mapped-ram", "state": true }] });
        self.execute("migrate-set-capabilities", &capabilities, MIGRATION_LIMIT)?;
        // After a restore QEMU would announce the network card, with frames that it times by the wall.
        let parameters = json!({ "max-bandwidth": 1_u64 << 40, "announce-rounds": 0 });
        self.execute("migrate-set-parameters", &parameters, MIGRATION_LIMIT)?;
        match self.execute("query-migrate", &json!({}), MIGRATION_LIMIT)?.get("blocked-reasons") {
            Some(reasons) => Err(Error::Qemu(reasons.to_string())),
            None => Ok(()),
        }
    }

    /// Stops the guest, and writes its state to a file that QEMU knows by this path.
    pub(super) fn save(&mut self, state: &Path) -> Result<()> {
        self.execute("stop", &json!({}), MIGRATION_LIMIT)?;
        self.migrate("migrate", state)
    }

    /// Loads a guest's state, and lets it run on.
    pub(super) fn restore(&mut self, state: &Path) -> Result<()> {
        self.prepare_migration()?;
        self.migrate("migrate-incoming", state)?;
        self.execute("cont", &json!({}), MIGRATION_LIMIT).map(drop)
    }

    fn migrate(&mut self, command: &str, state: &Path) -> Result<()> {
        let start = Instant::now();
        self.execute(command, &json!({ "uri": format!("file:{}", state.display()) }), MIGRATION_LIMIT)?;
        loop {
            let progress =
                self.execute("query-migrate", &json!({}), MIGRATION_LIMIT.saturating_sub(start.elapsed()))?;
            match progress["status"].as_str() {
                Some("completed") => return Ok(()),
                Some("failed" | "cancelled") => return Err(Error::Qemu(progress["error-desc"].to_string())),
                _ => thread::sleep(MIGRATION_POLL),
            }
        }
    }

    /// Waits for the command's result, for at most `limit`.
    fn execute(&mut self, command: &str, arguments: &Value, limit: Duration) -> Result<Value> {
        self.send(&json!({ "execute": command, "arguments": arguments, "id": command }));
        let start = Instant::now();
        while start.elapsed() < limit {
            self.interrupt.check()?;
            match self.replies.recv_timeout(POLL_INTERVAL) {
                Ok(mut reply) if reply["id"] == command => {
                    let result = reply.get_mut("return").map(Value::take);
                    return result.ok_or_else(|| Error::Qemu(reply["error"]["desc"].to_string()));
                }
                Ok(_) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        Err(Error::Qemu(format!("it did not answer {command:?}")))
    }

    fn send(&mut self, command: &Value) {
        // The write fails only if QEMU has ended, which the missing reply or the control port tells.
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
