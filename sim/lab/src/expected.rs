//! Expected receive: buffers that a sender names, and the flows that keep its packets in order.

use hfi1_csr::fields::{RcvArrayEntry, TidFlow};
use hfi1_csr::reg::{RCV_ARRAY, RCV_TID_FLOW_TABLE};
use hfi1_csr::{Flow, Instance, Slot};

use crate::error::{invalid, require};
use crate::receive::array_entry;
use crate::{Backend, Buffer, Driver, Error, Receiver};

const SEQUENCE_BITS: u32 = 11;

/// The name by which a sender reaches an expected buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tid {
    /// The index among the context's expected entries of the RcvArray.
    pub(crate) entry: usize,
}

/// The state of a TID flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FlowState {
    /// The PSN that the flow expects next.
    pub psn: u32,
    /// Whether a packet came out of sequence.
    pub sequence_error: bool,
    /// Whether a packet of another generation came.
    pub generation_error: bool,
}

fn flow_numbered(number: usize) -> Result<Flow, Error> {
    Flow::new(number).ok_or_else(|| invalid("the flow", number, "0 to 31"))
}

impl Receiver {
    /// Programs `buffer` into expected entry `entry`. The buffer's size is a power of two from 4 KiB to 2 MiB.
    pub fn expect(
        &self,
        driver: &mut Driver<impl Backend>,
        entry: usize,
        buffer: Buffer,
    ) -> Result<Tid, Error> {
        let tids = self.options.tids;
        require(
            entry < tids,
            "the TID",
            entry,
            format_args!("a number below {tids}, or open with more tids"),
        )?;
        let hfi = self.hfi();
        require(buffer.hfi == hfi, "the buffer's HFI", buffer.hfi, format_args!("memory of {hfi}"))?;
        driver.write(self.hfi(), RCV_ARRAY, Slot::at(self.first_tid + entry), array_entry(buffer)?);
        Ok(Tid { entry })
    }

    /// Invalidates the expected buffer of `tid`.
    pub fn withdraw(&self, driver: &mut Driver<impl Backend>, tid: Tid) {
        let invalid = RcvArrayEntry::new().with_write_enable(true);
        driver.write(self.hfi(), RCV_ARRAY, Slot::at(self.first_tid + tid.entry), invalid);
    }

    /// Makes a flow expect `psn` next, with PSM2's rules: headers may be suppressed, a payload out of sequence is
    /// kept, and another generation is dropped.
    pub fn start_flow(&self, driver: &mut Driver<impl Backend>, flow: usize, psn: u32) -> Result<(), Error> {
        require(psn < 1 << 31, "psn", psn, "31 bits")?;
        let entry = TidFlow::new()
            .with_valid(true)
            .with_generation(psn >> SEQUENCE_BITS)
            .with_sequence(psn % (1 << SEQUENCE_BITS))
            .with_allow_suppression(true)
            .with_keep_after_sequence_error(true)
            .with_sequence_error_seen(true)
            .with_generation_error_seen(true);
        driver.write(self.hfi(), RCV_TID_FLOW_TABLE, (self.context(), flow_numbered(flow)?), entry);
        Ok(())
    }

    /// Reads the state of a flow.
    pub fn flow(&self, driver: &mut Driver<impl Backend>, flow: usize) -> Result<FlowState, Error> {
        let entry = driver.read(self.hfi(), RCV_TID_FLOW_TABLE, (self.context(), flow_numbered(flow)?));
        Ok(FlowState {
            psn: entry.generation() << SEQUENCE_BITS | entry.sequence(),
            sequence_error: entry.sequence_error_seen(),
            generation_error: entry.generation_error_seen(),
        })
    }
}
