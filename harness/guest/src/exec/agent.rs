//! The guest's end of `exec`. This runs in the guest.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::mpsc;
use std::thread;

use rustix::process::{Pid, Signal, kill_process_group};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use super::frame::{Frame, Message, Sender, Stream};
use crate::error::{IoContext, Result};
use crate::exit_code::TWIN_FAILED;
use crate::scripts::{BUSYBOX, GuestScript, PORTS};
use crate::terminal::Window;

/// A command that has been started.
struct Session {
    /// The command's process group.
    group: Pid,
    input: mpsc::Sender<Vec<u8>>,
    /// Where to note that the client has taken the latest data of each output.
    outputs: Vec<(Stream, mpsc::Sender<()>)>,
    terminal: Option<File>,
    waiter: thread::JoinHandle<io::Result<()>>,
}

/// The agent's ends of a command's standard streams.
struct Ends {
    input: File,
    outputs: Vec<(Stream, File)>,
    terminal: Option<File>,
}

/// Serves the guest's port until the host closes it.
pub fn serve_as_agent() -> Result<()> {
    let path = format!("{PORTS}/exec");
    let port = File::options().read(true).write(true).open(&path).on_file("open", &path)?;
    let host = Sender::new(port.try_clone().on_file("open", &path)?);
    let mut port = BufReader::new(port);
    let mut sessions = BTreeMap::new();
    loop {
        let Frame { session: number, message, data } = Frame::read(&mut port).on_file("read", &path)?;
        let client = host.for_session(number);
        // A send to a session's thread fails only if that has finished its work.
        match (message, sessions.get(&number)) {
            (Message::Start { command, folder, terminal }, None) => {
                match Session::start(command, &folder, terminal, &client) {
                    Ok(session) => drop(sessions.insert(number, session)),
                    Err(error) => {
                        let complaint = format!("hfi1-sim: cannot start the command: {error}\n");
                        let told = client.send_with(Message::Data(Stream::Stderr), complaint.into_bytes());
                        told.and_then(|()| client.send(Message::Exited(TWIN_FAILED)))
                            .on_file("write", &path)?;
                    }
                }
            }
            (Message::Data(_), Some(session)) => drop(session.input.send(data)),
            (Message::Taken(stream), Some(session)) => {
                let output = session.outputs.iter().find(|(kind, _)| *kind == stream);
                output.map(|(_, taken)| taken.send(()));
            }
            (Message::Resize(window), Some(Session { terminal: Some(terminal), .. })) => {
                drop(resize(terminal, window))
            }
            (Message::Hangup, Some(_)) => sessions.remove(&number).into_iter().for_each(Session::hang_up),
            (Message::Start { .. } | Message::Data(_) | Message::Taken(_) | Message::Resize(_), _)
            | (Message::Started | Message::Hangup | Message::Exited(_), _) => {}
        }
    }
}

impl Session {
    fn start(
        mut words: Vec<OsString>,
        folder: &OsStr,
        terminal: Option<(String, Window)>,
        client: &Sender,
    ) -> io::Result<Self> {
        if words.is_empty() {
            words.push(if terminal.is_some() { "bash" } else { "sh" }.into());
        }
        let mut command = Command::new(BUSYBOX);
        command.arg("setsid").args(terminal.as_ref().map(|_| "-c")).arg(GuestScript::ENTER_JOB.path());
        command.arg(folder);
        command.arg(terminal.as_ref().map_or("dumb", |(kind, _)| kind)).args(words);
        let ends = match terminal {
            Some((_, window)) => attach_terminal(&mut command, window)?,
            None => attach_pipes(&mut command)?,
        };
        let child = command.spawn()?;
        // The command has the child's ends of the streams, which must close with the child.
        drop(command);

        client.send(Message::Started)?;
        let group = Pid::from_child(&child);
        let (input, chunks) = mpsc::channel();
        let feeder = client.clone();
        thread::spawn(move || feed(ends.input, &chunks, &feeder));
        let mut outputs = Vec::new();
        let mut readers = Vec::new();
        for (stream, source) in ends.outputs {
            let (note_taken, taken) = mpsc::channel();
            outputs.push((stream, note_taken));
            let client = client.clone();
            readers.push(thread::spawn(move || client.send_stream(stream, source, &taken)));
        }
        let client = client.clone();
        let waiter = thread::spawn(move || {
            readers.into_iter().for_each(|reader| drop(reader.join()));
            client.send(Message::Exited(exit_code(child)))
        });
        Ok(Self { group, input, outputs, terminal: ends.terminal, waiter })
    }

    /// What a command that has ended left in the background stays.
    fn hang_up(self) {
        if !self.waiter.is_finished() {
            // The group may have ended just now.
            let _ = kill_process_group(self.group, Signal::HUP);
        }
    }
}

fn attach_pipes(command: &mut Command) -> io::Result<Ends> {
    let file = |pipe: OwnedFd| File::from(pipe);
    let (stdin, input) = io::pipe()?;
    let (output, stdout) = io::pipe()?;
    let (errors, stderr) = io::pipe()?;
    command.stdin(stdin).stdout(stdout).stderr(stderr);
    let outputs = vec![(Stream::Stdout, file(output.into())), (Stream::Stderr, file(errors.into()))];
    Ok(Ends { input: file(input.into()), outputs, terminal: None })
}

fn attach_terminal(command: &mut Command, window: Window) -> io::Result<Ends> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = File::from(openpt(flags)?);
    unlockpt(&master)?;
    resize(&master, window)?;
    let peer = ioctl_tiocgptpeer(&master, flags)?;
    command.stdin(peer.try_clone()?).stdout(peer.try_clone()?).stderr(peer);
    Ok(Ends {
        input: master.try_clone()?,
        outputs: vec![(Stream::Stdout, master.try_clone()?)],
        terminal: Some(master),
    })
}

fn resize(terminal: &File, window: Window) -> io::Result<()> {
    Ok(tcsetwinsize(
        terminal,
        Winsize { ws_row: window.rows, ws_col: window.columns, ws_xpixel: 0, ws_ypixel: 0 },
    )?)
}

/// Writes the client's input to the command, until either has ended.
fn feed(mut input: File, chunks: &mpsc::Receiver<Vec<u8>>, client: &Sender) -> io::Result<()> {
    for chunk in chunks.iter().take_while(|chunk| !chunk.is_empty()) {
        input.write_all(&chunk)?;
        client.send(Message::Taken(Stream::Stdin))?;
    }
    Ok(())
}

/// The code that a shell would give.
fn exit_code(mut child: Child) -> u8 {
    let code =
        child.wait().ok().and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
    code.map_or(TWIN_FAILED, |code| code as u8)
}
