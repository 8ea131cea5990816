//! Reading a recording's first lines, and then the frames inside its compression.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use crate::chunks::ChunkReader;
use crate::error::{Error, damaged};
use crate::format::{Format, MAGIC};

/// Four times the history that the recorder's compression keeps, as a power of two.
const MAX_WINDOW_LOG: u32 = 23;
const MAX_LINE_BYTES: u64 = 128;

/// Whether a file starts as a recording of any format does. It may be cut off or damaged further on.
pub fn is_recording(mut file: impl Read) -> bool {
    let mut start = [0; MAGIC.len()];
    file.read_exact(&mut start).is_ok() && start == MAGIC.as_bytes()
}

/// How a recording ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The recording ends where its twin stopped.
    Whole,
    /// The recording ends early, as when the twin was killed.
    Cut,
}

/// The decompressed stream, in which each frame stands behind its length.
pub(crate) struct Frames<'a> {
    pub(crate) format: Format,
    stream: BufReader<zstd::Decoder<'static, Box<dyn BufRead + 'a>>>,
    frame: Vec<u8>,
}

impl<'a> Frames<'a> {
    pub(crate) fn open(mut file: impl BufRead + 'a) -> Result<Self, Error> {
        let mut header = Vec::new();
        (&mut file).take(MAX_LINE_BYTES).read_until(b'\n', &mut header)?;
        let format = format_of(&header)?;
        let compressed: Box<dyn BufRead> = match format {
            Format::One => Box::new(file),
            Format::Two => {
                (&mut file).take(MAX_LINE_BYTES).read_until(b'\n', &mut header)?;
                Box::new(BufReader::new(ChunkReader::new(file, &header)))
            }
        };
        let mut decoder = zstd::Decoder::with_buffer(compressed)?.single_frame();
        decoder.window_log_max(MAX_WINDOW_LOG)?;
        Ok(Self { format, stream: BufReader::new(decoder), frame: Vec::new() })
    }

    /// `None` if no whole frame is left.
    pub(crate) fn next(&mut self, max_bytes: usize) -> Result<Option<&[u8]>, Error> {
        let mut length = [0; 4];
        if unless_cut(self.stream.read_exact(&mut length))?.is_none() {
            return Ok(None);
        }
        let length = u32::from_le_bytes(length) as usize;
        if length > max_bytes {
            return Err(damaged(format_args!("a record claims {length} bytes")));
        }
        self.frame.resize(length, 0);
        Ok(unless_cut(self.stream.read_exact(&mut self.frame))?.map(|()| &self.frame[..]))
    }

    /// Tells how the compressed stream ends. Nothing may be left in it, or follow it.
    pub(crate) fn finish(&mut self) -> Result<Ending, Error> {
        let Some(rest) = unless_cut(self.stream.fill_buf())? else { return Ok(Ending::Cut) };
        let at_end = rest.is_empty()
            && unless_cut(self.stream.get_mut().get_mut().fill_buf())?.is_some_and(<[u8]>::is_empty);
        if at_end { Ok(Ending::Whole) } else { Err(damaged("more follows its end")) }
    }
}

fn format_of(first_line: &[u8]) -> Result<Format, Error> {
    let rest = first_line.strip_prefix(MAGIC.as_bytes()).ok_or(Error::NotARecording)?;
    let number = str::from_utf8(rest).ok().and_then(|rest| rest.strip_suffix('\n')?.parse().ok());
    match number {
        Some(1) => Ok(Format::One),
        Some(2) => Ok(Format::Two),
        Some(newer @ 3..) => Err(Error::Newer(newer)),
        Some(0) | None => Err(damaged("its first line names no format")),
    }
}

fn unless_cut<T>(read: io::Result<T>) -> Result<Option<T>, Error> {
    match read {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
        Err(error) => Err(error.into()),
    }
}
