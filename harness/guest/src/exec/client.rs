//! The user's end of `exec`.

use std::ffi::OsString;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread;

use super::frame::{Frame, Message, Sender, Stream};
use crate::error::{Error, IoContext, Result};
use crate::process::POLL_INTERVAL;
use crate::terminal::Terminal;

/// The exit code of a process that SIGPIPE has ended.
const BROKEN_PIPE_CODE: u8 = 141;

/// Runs `command`, or else a shell, in the guest behind `socket`, on this process's standard streams. Returns its exit
/// code.
pub fn exec(socket: UnixStream, command: Vec<OsString>) -> Result<u8> {
    let terminal = Terminal::on_stdin().filter(|_| io::stdout().is_terminal());
    // A command whose output is piped must not take the keys that are meant for a pager.
    let has_input = terminal.is_some() || command.is_empty() || !io::stdin().is_terminal();
    let agent = Sender::new(socket.try_clone().trying_to("duplicate a socket")?);
    let folder = std::env::current_dir().unwrap_or_default().into();
    let settings = terminal.as_ref().map(|terminal| (terminal.kind.clone(), terminal.window()));
    agent.send(Message::Start { command, folder, terminal: settings }).map_err(|_| Error::ExecLost)?;

    let (note_taken, taken) = mpsc::channel();
    let input: Box<dyn Read + Send> = if has_input { Box::new(io::stdin()) } else { Box::new(io::empty()) };
    let feeder = agent.clone();
    thread::spawn(move || feeder.send_stream(Stream::Stdin, input, &taken));
    // Until the guest answers, which may be after a boot, Ctrl-C still ends this process.
    let mut frame = Frame::read(&socket);
    let _raw_mode = terminal.as_ref().map(Terminal::make_raw).transpose()?;
    if let Some(terminal) = terminal {
        let agent = agent.clone();
        thread::spawn(move || follow_window(&terminal, &agent));
    }
    loop {
        let Frame { message, data, .. } = frame.map_err(|_| Error::ExecLost)?;
        match message {
            Message::Exited(code) => return Ok(code),
            // The input may have ended meanwhile.
            Message::Taken(_) => drop(note_taken.send(())),
            Message::Data(stream) => {
                match write_out(stream, &data) {
                    Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(BROKEN_PIPE_CODE),
                    Err(error) => {
                        return Err(Error::OutputLost { stream: "output", cause: error.to_string() });
                    }
                    Ok(()) => {}
                }
                // If the guest has gone, the next read tells.
                let _ = agent.send(Message::Taken(stream));
            }
            Message::Start { .. } | Message::Started | Message::Resize(_) | Message::Hangup => {}
        }
        frame = Frame::read(&socket);
    }
}

fn write_out(stream: Stream, data: &[u8]) -> io::Result<()> {
    match stream {
        Stream::Stderr => io::stderr().write_all(data),
        Stream::Stdin | Stream::Stdout => io::stdout().write_all(data).and_then(|()| io::stdout().flush()),
    }
}

fn follow_window(terminal: &Terminal, agent: &Sender) -> io::Result<()> {
    let mut sent = None;
    loop {
        let window = terminal.window();
        if sent.replace(window) != Some(window) {
            agent.send(Message::Resize(window))?;
        }
        thread::sleep(POLL_INTERVAL);
    }
}
