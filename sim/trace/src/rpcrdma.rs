//! The parts of an RPC-over-RDMA message (RFC 8166) that events carry.

/// The list that a segment is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The Read list.
    Read {
        /// Where the segment's bytes belong in the call.
        position: u32,
    },
    /// The Write list.
    Write {
        /// The chunk's number in the list, from 0.
        chunk: u32,
    },
    /// The Reply chunk.
    Reply,
}

impl Role {
    /// The position of a segment of the Read list. The other lists have none.
    pub fn position(self) -> Option<u32> {
        if let Self::Read { position } = self { Some(position) } else { None }
    }
}

/// A piece of the client's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The XID of the call that the segment belongs to.
    pub xid: u32,
    /// The list that the segment is in.
    pub role: Role,
    /// The segment's place in its chunk, from 0.
    pub number: u32,
    /// The segment's R_Key.
    pub handle: u32,
    /// The segment's length in bytes.
    pub length: u32,
    /// The segment's address.
    pub offset: u64,
}

/// The server has asked for all of a call's Read list, or has filled a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PostedChunk {
    /// The XID of the call.
    pub xid: u32,
    /// The list that the chunk is in.
    pub role: Role,
    /// The number of RDMA reads or writes that the chunk took.
    pub operations: u32,
}
