//! Reading a recording, record by record.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use hfi1_model::Setup;

use crate::error::{Error, damaged};
use crate::format::{MAGIC, MAX_RECORD_BYTES, VERSION};
use crate::preamble::Preamble;

/// Four times the history that the recorder's compression keeps, as a power of two.
const MAX_WINDOW_LOG: u32 = 23;

/// Whether a file starts as a recording of any format does. It may be cut off or damaged further on.
pub fn is_recording(mut file: impl Read) -> bool {
    let mut start = [0; MAGIC.len()];
    file.read_exact(&mut start).is_ok() && start == MAGIC.as_bytes()
}

/// A recording that has been opened.
pub struct Recording<R> {
    /// What was simulated.
    pub setup: Setup,
    /// The release of hfi1-sim that made it.
    pub release: String,
    pub(crate) records: Records<R>,
}

pub(crate) struct Records<R>(BufReader<zstd::Decoder<'static, R>>);

impl<R: BufRead> Recording<R> {
    /// Reads as far as what was simulated.
    pub fn open(mut file: R) -> Result<Self, Error> {
        let mut first_line = Vec::new();
        (&mut file).take(32).read_until(b'\n', &mut first_line).map_err(Error::Read)?;
        let version =
            str::from_utf8(&first_line).ok().and_then(|line| line.strip_prefix(MAGIC)?.trim().parse().ok());
        match version.ok_or(Error::NotARecording)? {
            ..=VERSION => {}
            newer => return Err(Error::Newer(newer)),
        }
        let mut decoder = zstd::Decoder::with_buffer(file).map_err(Error::Read)?.single_frame();
        decoder.window_log_max(MAX_WINDOW_LOG).map_err(Error::Read)?;
        let (mut records, mut json) =
            (Records(BufReader::with_capacity(MAX_RECORD_BYTES, decoder)), Vec::new());
        if !records.append_next(&mut json)? {
            return Err(Error::Empty);
        }
        let preamble: Preamble = serde_json::from_slice(&json).map_err(damaged)?;
        Ok(Self { setup: preamble.setup()?, release: preamble.release, records })
    }
}

impl<R: BufRead> Records<R> {
    /// Tells whether there was a whole record.
    pub(crate) fn append_next(&mut self, bytes: &mut Vec<u8>) -> Result<bool, Error> {
        let mut length = [0; 4];
        if !unless_cut(self.0.read_exact(&mut length))? {
            return Ok(false);
        }
        let (start, length) = (bytes.len(), u32::from_le_bytes(length) as usize);
        if length > MAX_RECORD_BYTES {
            return Err(damaged(format_args!("a record claims {length} bytes")));
        }
        bytes.resize(start + length, 0);
        unless_cut(self.0.read_exact(&mut bytes[start..]))
    }

    /// Reads on to the checksum, which is at the very end.
    pub(crate) fn verify_rest(&mut self) -> Result<(), Error> {
        unless_cut(io::copy(&mut self.0, &mut io::sink()).map(drop)).map(drop)
    }
}

fn unless_cut(read: io::Result<()>) -> Result<bool, Error> {
    match read {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
        Err(error) if error.raw_os_error().is_some() => Err(Error::Read(error)),
        Err(error) => Err(damaged(error)),
    }
}
