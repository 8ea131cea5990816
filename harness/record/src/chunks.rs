//! The chunks of format 2, which let a reader tell damage from a cut.
//!
//! A chunk is a length, a checksum, that many bytes and another checksum. Each checksum is the CRC-32 of the file up
//! to there, without the checksums. The length has its own, so a damaged one cannot seem to reach past the file's end.

use std::io::{self, BufRead, Cursor, ErrorKind, Read, Write};

use crc32fast::Hasher;

const MAX_CHUNK_BYTES: usize = 32 << 10;

fn checksum_of(header: &[u8]) -> Hasher {
    let mut checksum = Hasher::new();
    checksum.update(header);
    checksum
}

/// Makes a chunk of each write.
pub(crate) struct ChunkWriter<W> {
    file: W,
    checksum: Hasher,
    chunk: Vec<u8>,
}

impl<W> ChunkWriter<W> {
    /// Continues a file that holds `header`.
    pub(crate) fn new(file: W, header: &[u8]) -> Self {
        Self { file, checksum: checksum_of(header), chunk: Vec::new() }
    }
}

impl<W: Write> Write for ChunkWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(MAX_CHUNK_BYTES)];
        self.chunk.clear();
        for part in [&(bytes.len() as u32).to_le_bytes(), bytes] {
            self.checksum.update(part);
            self.chunk.extend(part);
            self.chunk.extend(self.checksum.clone().finalize().to_le_bytes());
        }
        self.file.write_all(&self.chunk)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// A reader of the bytes whose checksum is right. A chunk that is cut off gives [`ErrorKind::UnexpectedEof`].
pub(crate) struct ChunkReader<R> {
    file: R,
    checksum: Hasher,
    chunk: Cursor<Vec<u8>>,
}

impl<R: BufRead> ChunkReader<R> {
    /// Continues in a file from which `header` has been read.
    pub(crate) fn new(file: R, header: &[u8]) -> Self {
        Self { file, checksum: checksum_of(header), chunk: Cursor::default() }
    }

    fn read_checked(&mut self, part: &mut [u8]) -> io::Result<()> {
        let mut stored = [0; 4];
        self.file.read_exact(part)?;
        self.file.read_exact(&mut stored)?;
        self.checksum.update(part);
        if self.checksum.clone().finalize().to_le_bytes() != stored {
            return Err(io::Error::new(ErrorKind::InvalidData, "a checksum is wrong"));
        }
        Ok(())
    }

    fn read_chunk(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.read_checked(&mut length)?;
        let length = u32::from_le_bytes(length) as usize;
        if !(1..=MAX_CHUNK_BYTES).contains(&length) {
            return Err(io::Error::new(ErrorKind::InvalidData, format!("a chunk claims {length} bytes")));
        }
        let mut chunk = vec![0; length];
        self.read_checked(&mut chunk)?;
        Ok(chunk)
    }
}

impl<R: BufRead> Read for ChunkReader<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let used_up = self.chunk.position() == self.chunk.get_ref().len() as u64;
        if used_up && !self.file.fill_buf()?.is_empty() {
            self.chunk = Cursor::new(self.read_chunk()?);
        }
        self.chunk.read(into)
    }
}
