//! Control requests from inside a guest, over a serial line that `hfi1-sim run` provides.
//!
//! The line outlasts its users. One that was killed may have left half a request or an unread answer, so each
//! request starts a fresh line and carries a tag that its answer repeats.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::protocol::{Answer, Error, MAX_REQUEST_BYTES, Request, TIMEOUT};

/// Answers what comes over the line, until that closes.
pub(crate) fn answer_guest(
    line: impl Read + Write,
    answer: impl Fn(Request) -> Option<Answer>,
) -> io::Result<()> {
    let mut line = BufReader::new(line);
    let mut text = Vec::new();
    while (&mut line).take(MAX_REQUEST_BYTES).read_until(b'\n', &mut text)? != 0 {
        if let Ok((tag, request)) = serde_json::from_slice::<(u64, Request)>(&text) {
            let reply = serde_json::to_string(&(tag, answer(request).ok_or(ErrorKind::BrokenPipe)?))?;
            line.get_mut().write_all(format!("\n{reply}\n").as_bytes())?;
        }
        text.clear();
    }
    Ok(())
}

/// Asks the twin that this guest is attached to.
pub(super) fn ask_host(line: &Path, request: &Request) -> Result<Answer, Error> {
    let exchange = || {
        let mut line = open(line)?;
        let tag = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let request = serde_json::to_string(&(tag, request))?;
        if request.len() as u64 >= MAX_REQUEST_BYTES {
            return Err(ErrorKind::InvalidInput.into());
        }
        line.write_all(format!("\n{request}\n").as_bytes())?;
        let mut answers = BufReader::new(line).split(b'\n').map_while(Result::ok);
        let ours = answers.find_map(|text| {
            serde_json::from_slice::<(u64, Answer)>(&text).ok().filter(|&(answered, _)| answered == tag)
        });
        ours.map(|(_, answer)| answer).ok_or(io::Error::from(ErrorKind::UnexpectedEof))
    };
    exchange().map_err(Error::Silent)
}

/// Waits for the line, which only one process at a time can have open.
fn open(line: &Path) -> io::Result<File> {
    let start = Instant::now();
    loop {
        match File::options().read(true).write(true).open(line) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy && start.elapsed() < TIMEOUT => {
                thread::sleep(Duration::from_millis(10))
            }
            opened => return opened,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::Shutdown;
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn half_a_request_and_an_endless_line_do_not_spoil_the_next() {
        let (mut guest, host) = UnixStream::pair().unwrap();
        let twin = thread::spawn(move || answer_guest(host, |_| Some(Answer::Text("here".into()))));
        write!(guest, "\n[1,{{\"Tra{}\n[2,\"ShowFaults\"]\n", "x".repeat(200_000)).unwrap();
        guest.shutdown(Shutdown::Write).unwrap();
        assert_eq!(io::read_to_string(guest).unwrap(), "\n[2,{\"Text\":\"here\"}]\n");
        twin.join().unwrap().unwrap();
    }
}
