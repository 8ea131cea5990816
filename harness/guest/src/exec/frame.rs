//! The messages between a client of `exec` and the guest's agent.
//!
//! Each stream has at most one frame of data under way, until its receiver answers `Taken`. So a reader that stalls
//! holds up no other session, and nobody buffers without bound.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::terminal::Window;

const DATA_BYTES: usize = 32 << 10;
/// Enough for the longest command line that Linux takes by default.
const MAX_FRAME_BYTES: u32 = 4 << 20;

/// What a frame says. Only `Data` has bytes with it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Message {
    /// Begins a session. Without words, the command is a shell.
    Start {
        command: Vec<OsString>,
        folder: OsString,
        terminal: Option<(String, Window)>,
    },
    /// The command runs.
    Started,
    /// The next bytes of a stream. With none, the stream has ended.
    Data(Stream),
    Taken(Stream),
    Resize(Window),
    /// The client has gone.
    Hangup,
    /// Ends a session, after all its output.
    Exited(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Stream {
    Stdin,
    Stdout,
    Stderr,
}

#[derive(Debug, PartialEq)]
pub(super) struct Frame {
    /// The number that the broker has given the client.
    pub(super) session: u32,
    pub(super) message: Message,
    pub(super) data: Vec<u8>,
}

impl Frame {
    /// On the wire: the session, the lengths of the message and of the data, the message as JSON, and the data.
    pub(super) fn read(mut source: impl Read) -> io::Result<Self> {
        let mut header = [[0; 4]; 3];
        source.read_exact(header.as_flattened_mut())?;
        let [session, message_bytes, data_bytes] = header.map(u32::from_le_bytes);
        if message_bytes.saturating_add(data_bytes) > MAX_FRAME_BYTES {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut message = vec![0; (message_bytes + data_bytes) as usize];
        source.read_exact(&mut message)?;
        let data = message.split_off(message_bytes as usize);
        Ok(Self { session, message: serde_json::from_slice(&message)?, data })
    }

    pub(super) fn write(&self, mut sink: impl Write) -> io::Result<()> {
        let message = serde_json::to_vec(&self.message)?;
        let header = [self.session, message.len() as u32, self.data.len() as u32].map(u32::to_le_bytes);
        sink.write_all(&[header.as_flattened(), &message, &self.data].concat())
    }
}

/// Writes whole frames, from any thread.
#[derive(Clone)]
pub(super) struct Sender {
    writer: Arc<Mutex<dyn Write + Send>>,
    session: u32,
}

impl Sender {
    pub(super) fn new(writer: impl Write + Send + 'static) -> Self {
        Self { writer: Arc::new(Mutex::new(writer)), session: 0 }
    }

    pub(super) fn for_session(&self, session: u32) -> Self {
        Self { session, ..self.clone() }
    }

    pub(super) fn send(&self, message: Message) -> io::Result<()> {
        self.send_with(message, Vec::new())
    }

    pub(super) fn send_with(&self, message: Message, data: Vec<u8>) -> io::Result<()> {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        Frame { session: self.session, message, data }.write(&mut *writer)
    }

    /// Sends `source` as `stream`, until either end has gone. `taken` gets a value for each `Taken` of that stream.
    pub(super) fn send_stream(
        &self,
        stream: Stream,
        mut source: impl Read,
        taken: &Receiver<()>,
    ) -> io::Result<()> {
        loop {
            let mut data = vec![0; DATA_BYTES];
            let length = match source.read(&mut data) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                // A pseudo-terminal ends with an error.
                read => read.unwrap_or_default(),
            };
            data.truncate(length);
            self.send_with(Message::Data(stream), data)?;
            if length == 0 || taken.recv().is_err() {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

    use super::*;

    #[test]
    fn a_frame_keeps_any_bytes_and_an_oversized_one_is_refused_unread() {
        let command = vec![OsString::from_vec(b"\xff\n".to_vec())];
        let message = Message::Start { command, folder: "/".into(), terminal: None };
        let frame = Frame { session: 7, message, data: (0..=255).collect() };
        let mut bytes = Vec::new();
        frame.write(&mut bytes).unwrap();
        assert_eq!(Frame::read(&bytes[..]).unwrap(), frame);
        assert_eq!(Frame::read(&[0xff; 12][..]).unwrap_err().kind(), ErrorKind::InvalidData);
    }
}
