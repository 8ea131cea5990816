//! What the plugin and the server agree on. Both come from one build, so none of it has a version.

use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};

use crate::grant::SharedGrant;

/// The variable that gives the plugin three numbers: the descriptors of the memory and of the doorbell, and the
/// version of QEMU's plugin API to claim. A fourth asks for the virtual clock, and is the time that the guest has
/// behind it, in nanoseconds.
pub const VARIABLE: &str = "HFI1_SIM_RING";

/// A vfio-user region that no PCI function has. For an HFI on a ring, eight bytes of it read as [`HANDSHAKE`] and the
/// HFI's number. So the plugin tells its devices apart without looking into QEMU's structures.
pub const HANDSHAKE_REGION: u8 = 0xfe;
/// The bytes before the HFI's number in [`HANDSHAKE_REGION`].
pub const HANDSHAKE: [u8; 7] = *b"on-ring";

/// How many accesses can wait. It divides 2^32, at which the counts wrap.
pub(crate) const SLOTS: u32 = 1024;

/// The shared memory. Any bytes make a valid value, and zeros an empty ring.
#[repr(C)]
pub(crate) struct Shared {
    pub(crate) guest: GuestSide,
    pub(crate) server: ServerSide,
    pub(crate) sleepers: Sleepers,
    pub(crate) grant: SharedGrant,
    slots: [Slot; SLOTS as usize],
}

/// What the plugin writes. Each of these parts has a pair of cache lines to itself.
#[repr(C, align(128))]
pub(crate) struct GuestSide {
    pub(crate) produced: AtomicU32,
    /// The host's core on which the last access was made.
    pub(crate) core: AtomicI32,
}

/// What the server writes.
#[repr(C, align(128))]
pub(crate) struct ServerSide {
    /// The futex on which the plugin sleeps.
    pub(crate) consumed: AtomicU32,
    pub(crate) core: AtomicI32,
    /// The value of the last read.
    pub(crate) answer: AtomicU64,
    /// Not 0 while another guest runs in this one's place, so that an answer is not worth spinning for.
    pub(crate) is_passed_over: AtomicU32,
}

/// Who must be woken.
#[repr(C, align(128))]
pub(crate) struct Sleepers {
    /// A [`Doorbell`].
    pub(crate) server: AtomicU32,
    /// Not 0 while the plugin sleeps.
    pub(crate) guest: AtomicU32,
}

/// For which accesses the plugin must ring the server's doorbell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doorbell {
    /// The server is awake.
    Never = 0,
    /// The server will look again soon, which suffices for posted writes.
    ForReads = 1,
    /// The server sleeps.
    Always = 2,
}

#[repr(C, align(32))]
pub(crate) struct Slot {
    /// A [`Message`].
    pub(crate) message: AtomicU64,
    pub(crate) data: AtomicU64,
    /// Under the virtual clock, the model time of the message in picoseconds.
    pub(crate) time: AtomicU64,
}

impl Shared {
    /// The slot of the access with this number.
    pub(crate) fn slot(&self, number: u32) -> &Slot {
        &self.slots[(number % SLOTS) as usize]
    }
}

/// An access to BAR 0, without its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The HFI's number in its twin.
    pub hfi: u8,
    /// The offset of the first byte.
    pub offset: u32,
    /// The number of bytes, up to eight.
    pub bytes: u8,
    /// Whether it is a read or a write.
    pub is_read: bool,
}

/// What a slot says. Under the wall's clock there are only accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message {
    /// A read, which waits for its answer, or a posted write.
    Access(Access),
    /// The guest stands in the middle of an instruction until the model has reached its time.
    CatchUp,
    /// The guest has nothing to do before its time, unless an interrupt comes.
    Yield,
    /// The guest has nothing to do until a disk or a share answers. Like a write, this is posted.
    NeedsHost,
}

impl From<Message> for u64 {
    fn from(message: Message) -> Self {
        match message {
            Message::Access(Access { hfi, offset, bytes, is_read }) => {
                Self::from(offset)
                    | Self::from(hfi) << 32
                    | Self::from(bytes) << 40
                    | Self::from(is_read) << 48
            }
            Message::CatchUp => 1 << 56,
            Message::Yield => 2 << 56,
            Message::NeedsHost => 3 << 56,
        }
    }
}

impl From<u64> for Message {
    fn from(word: u64) -> Self {
        match word.to_le_bytes() {
            [.., 1] => Self::CatchUp,
            [.., 2] => Self::Yield,
            [.., 3] => Self::NeedsHost,
            [.., hfi, bytes, is_read, _] => {
                Self::Access(Access { hfi, offset: word as u32, bytes: bytes.min(8), is_read: is_read != 0 })
            }
        }
    }
}
