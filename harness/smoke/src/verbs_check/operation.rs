//! The kinds of operation that are checked, and at what sizes.

use std::fmt;

pub(crate) const LARGEST_MESSAGE: usize = 1 << 20;

/// A kind of queue pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Transport {
    /// Reliable connection
    Rc,
    /// Unreliable connection
    Uc,
    /// Unreliable datagram
    Ud,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Send,
    SendWithImmediate,
    Write,
    WriteWithImmediate,
    Read,
    FetchAndAdd,
    CompareAndSwap,
}

impl Operation {
    pub(crate) fn is_send(self) -> bool {
        matches!(self, Self::Send | Self::SendWithImmediate)
    }

    pub(crate) fn is_atomic(self) -> bool {
        matches!(self, Self::FetchAndAdd | Self::CompareAndSwap)
    }

    pub(crate) fn has_immediate(self) -> bool {
        matches!(self, Self::SendWithImmediate | Self::WriteWithImmediate)
    }
}

/// One operation on one transport: a line of the report.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Check {
    pub(crate) transport: Transport,
    pub(crate) operation: Operation,
}

pub(crate) const CHECKS: [Check; 13] = {
    use Operation::*;
    use Transport::*;
    const fn check(transport: Transport, operation: Operation) -> Check {
        Check { transport, operation }
    }
    [
        check(Rc, Send),
        check(Rc, SendWithImmediate),
        check(Rc, Write),
        check(Rc, WriteWithImmediate),
        check(Rc, Read),
        check(Rc, FetchAndAdd),
        check(Rc, CompareAndSwap),
        check(Uc, Send),
        check(Uc, SendWithImmediate),
        check(Uc, Write),
        check(Uc, WriteWithImmediate),
        check(Ud, Send),
        check(Ud, SendWithImmediate),
    ]
};

impl Check {
    /// The message sizes of one round.
    pub(crate) fn sizes(self, mtu: usize) -> Vec<usize> {
        if self.operation.is_atomic() {
            return vec![size_of::<u64>(); 16];
        }
        // A dword, a qword, a PIO block, the driver's switch from PIO to SDMA, a packet, and hfi1's own MTU.
        let boundaries = [4, 8, 64, 256, mtu, 8192].into_iter().flat_map(|size| [size - 1, size, size + 1]);
        let mut sizes: Vec<_> =
            boundaries.chain([1, 2, 65537, LARGEST_MESSAGE - 1, LARGEST_MESSAGE]).collect();
        sizes.retain(|&size| self.transport != Transport::Ud || size <= mtu);
        sizes.sort_unstable();
        sizes.dedup();
        sizes
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let transport = match self.transport {
            Transport::Rc => "RC",
            Transport::Uc => "UC",
            Transport::Ud => "UD",
        };
        let operation = match self.operation {
            Operation::Send => "send",
            Operation::SendWithImmediate => "send with immediate",
            Operation::Write => "RDMA write",
            Operation::WriteWithImmediate => "RDMA write with immediate",
            Operation::Read => "RDMA read",
            Operation::FetchAndAdd => "fetch-and-add",
            Operation::CompareAndSwap => "compare-and-swap",
        };
        write!(f, "{transport} {operation}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_run_from_one_byte_to_what_the_transport_carries() {
        for (transport, largest) in
            [(Transport::Rc, 1 << 20), (Transport::Uc, 1 << 20), (Transport::Ud, 2048)]
        {
            let sizes = Check { transport, operation: Operation::Send }.sizes(2048);
            assert_eq!((sizes[0], sizes[sizes.len() - 1]), (1, largest));
            assert!(sizes.contains(&2047));
        }
    }
}
