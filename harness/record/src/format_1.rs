//! Finding the flipped bits that the one checksum of format 1, at the end of its Zstandard frame, misses.
//!
//! RFC 8878, section 3.1.1, describes the frame.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom};

use crate::error::{Error, damaged};
use crate::reader::Ending;

/// Behind the file's first line.
const FRAME_START: u64 = "hfi1-sim recording 1\n".len() as u64;
/// The frame header that the recorder wrote: the magic number, a flag for the checksum, and a window of 2 MiB.
const FRAME_HEADER: [u8; 6] = [0x28, 0xb5, 0x2f, 0xfd, 0x04, 0x58];
/// The frame header without the checksum's flag, as Zstandard's library writes it by default.
const PLAIN_FRAME_HEADER: [u8; 6] = [0x28, 0xb5, 0x2f, 0xfd, 0x00, 0x58];
const CHECKSUM_BYTES: u64 = 4;
const MAX_BLOCK_BYTES: u64 = 128 << 10;
/// The headers that may be the damaged one. Those behind it are random bytes, and 15 in 16 of those are invalid.
const SUSPECTS: usize = 8;

#[derive(Clone, Copy)]
struct BlockHeader {
    offset: u64,
    bits: u32,
}

impl BlockHeader {
    const BYTES: usize = 3;

    fn is_last(self) -> bool {
        self.bits & 1 != 0
    }

    /// The offset behind the block. `None` if the header is invalid.
    fn end(self) -> Option<u64> {
        const RUN_LENGTH: u32 = 1;
        const RESERVED: u32 = 3;
        let kind = self.bits >> 1 & 3;
        let size = u64::from(self.bits >> 3);
        let stored = if kind == RUN_LENGTH { 1 } else { size };
        (kind != RESERVED && size <= MAX_BLOCK_BYTES).then_some(self.offset + Self::BYTES as u64 + stored)
    }
}

struct Frame<'a, R> {
    file: &'a mut R,
    file_bytes: u64,
}

/// Refuses a file whose records have all been read without an error, if it has a flipped bit nonetheless.
pub(crate) fn check(file: &mut (impl Read + Seek), file_bytes: u64, ending: Ending) -> Result<(), Error> {
    let mut header = [0; FRAME_HEADER.len()];
    file.seek(SeekFrom::Start(FRAME_START))?;
    file.read_exact(&mut header)?;
    let flipped_bits: u32 =
        header.iter().zip(FRAME_HEADER).map(|(byte, right)| (byte ^ right).count_ones()).sum();
    // A header that differs more belongs to a recording that was compressed anew, which is no damage.
    if flipped_bits == 1 && header != PLAIN_FRAME_HEADER {
        return Err(damaged("the header of its compression has a flipped bit"));
    }
    if header == FRAME_HEADER && ending == Ending::Cut && (Frame { file, file_bytes }).only_seems_cut()? {
        return Err(damaged("the header of a block has a flipped bit"));
    }
    Ok(())
}

impl<R: Read + Seek> Frame<'_, R> {
    /// A flipped bit in a block's header can send the decoder past the end of the file. If flipping it back gives a
    /// whole frame with the right checksum, that is what happened.
    fn only_seems_cut(&mut self) -> io::Result<bool> {
        let Some(first) = self.header_at(FRAME_START + FRAME_HEADER.len() as u64)? else { return Ok(false) };
        for suspect in self.last_headers(first)? {
            for bit in 0..8 * BlockHeader::BYTES {
                let mended = BlockHeader { bits: suspect.bits ^ 1 << bit, ..suspect };
                if self.leads_to_checksum(mended)? && self.decodes_with(mended)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn header_at(&mut self, offset: u64) -> io::Result<Option<BlockHeader>> {
        if offset + BlockHeader::BYTES as u64 > self.file_bytes {
            return Ok(None);
        }
        let mut bytes = [0; 4];
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_exact(&mut bytes[..BlockHeader::BYTES])?;
        Ok(Some(BlockHeader { offset, bits: u32::from_le_bytes(bytes) }))
    }

    /// Follows the blocks from `header` on as far as they lead.
    fn last_headers(&mut self, mut header: BlockHeader) -> io::Result<VecDeque<BlockHeader>> {
        let mut headers = VecDeque::from([header]);
        while let Some(end) = header.end().filter(|_| !header.is_last())
            && let Some(next) = self.header_at(end)?
        {
            if headers.len() == SUSPECTS {
                headers.pop_front();
            }
            headers.push_back(next);
            header = next;
        }
        Ok(headers)
    }

    fn leads_to_checksum(&mut self, header: BlockHeader) -> io::Result<bool> {
        let last = self.last_headers(header)?.pop_back();
        Ok(last.is_some_and(|last| last.is_last() && last.end() == Some(self.file_bytes - CHECKSUM_BYTES)))
    }

    fn decodes_with(&mut self, mended: BlockHeader) -> io::Result<bool> {
        self.file.seek(SeekFrom::Start(FRAME_START))?;
        let mut decoder = zstd::stream::write::Decoder::new(io::sink())?;
        io::copy(&mut self.file.take(mended.offset - FRAME_START), &mut decoder)?;
        self.file.seek_relative(BlockHeader::BYTES as i64)?;
        let header = mended.bits.to_le_bytes();
        let mut rest = header[..BlockHeader::BYTES].chain(&mut *self.file);
        Ok(io::copy(&mut rest, &mut decoder).is_ok())
    }
}
