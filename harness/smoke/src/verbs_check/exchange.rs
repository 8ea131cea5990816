//! Performing one operation, and checking its completions and the memory of both sides.

use std::fmt::Debug;

use rand::Rng;

use crate::verbs_check::case::{Case, Layout};
use crate::verbs_check::compare::compare;
use crate::verbs_check::endpoint::Endpoint;
use crate::verbs_check::error::{Failure, Result};
use crate::verbs_check::operation::{Operation, Transport};
use crate::verbs_check::verbs::WorkRequest;
use crate::verbs_check::verbs::abi::{self, Wc};

const REQUESTER: &str = "requester";
const RESPONDER: &str = "responder";

pub(crate) struct Exchange<'a, 'device> {
    pub(crate) requester: &'a mut Endpoint<'device>,
    pub(crate) responder: &'a mut Endpoint<'device>,
    pub(crate) case: &'a Case,
}

/// The contents of both sides' memory.
struct Images {
    local: Vec<u8>,
    remote: Vec<u8>,
}

impl Exchange<'_, '_> {
    pub(crate) fn perform(&mut self, random: &mut impl Rng) -> Result<()> {
        let Case { check, local, remote, .. } = self.case;
        // Guards are random too, so neither a stale message nor a stray zero can pass for the right bytes.
        let mut images = Images { local: random_image(local, random), remote: random_image(remote, random) };
        self.requester.queue_pair.fill(&images.local);
        self.responder.queue_pair.fill(&images.remote);

        let request = self.request(&images, random);
        if check.operation.is_send() || check.operation.has_immediate() {
            self.transfer_to_receive(&request)?;
        } else {
            self.transfer_one_sided(&request)?;
        }

        images.apply(self.case, &request);
        check_memory(RESPONDER, self.responder, remote, images.remote)?;
        check_memory(REQUESTER, self.requester, local, images.local)
    }

    fn request(&self, images: &Images, random: &mut impl Rng) -> WorkRequest {
        let operation = self.case.check.operation;
        // Half of the comparisons succeed.
        let matches = operation == Operation::CompareAndSwap && random.random();
        WorkRequest {
            id: random.random(),
            opcode: opcodes(operation).0,
            pieces: self.case.local.pieces.clone(),
            immediate: random.random(),
            target: self.responder.queue_pair.target(self.case.remote.pieces[0].start),
            compare_or_add: if matches {
                word_in(&self.case.remote, &images.remote)
            } else {
                random.random()
            },
            swap: random.random(),
        }
    }

    /// Runs an operation that completes at both ends.
    fn transfer_to_receive(&mut self, request: &WorkRequest) -> Result<()> {
        let Case { check, size, remote, .. } = self.case;
        let (pieces, opcode) = match check.operation.is_send() {
            true => (&remote.pieces[..], abi::WC_RECV),
            false => (&[][..], abi::WC_RECV_RDMA_WITH_IMM),
        };
        self.responder.queue_pair.post_receive(request.id, pieces)?;
        self.send(request, opcodes(check.operation).1)?;

        let completion = self.receive(request.id, opcode)?;
        let immediate = (completion.wc_flags & abi::WC_WITH_IMM != 0).then_some(completion.imm_data);
        expect(
            RESPONDER,
            "immediate",
            check.operation.has_immediate().then_some(request.immediate),
            immediate,
        )?;
        expect(RESPONDER, "length", remote.header_room + size, completion.byte_len as usize)?;
        if check.transport == Transport::Ud {
            expect(RESPONDER, "source QP", self.requester.queue_pair.number(), completion.src_qp)?;
        }
        Ok(())
    }

    /// Runs an operation that the responder's program is not told of.
    fn transfer_one_sided(&mut self, request: &WorkRequest) -> Result<()> {
        let Case { check, size, .. } = self.case;
        let completion = self.send(request, opcodes(check.operation).1)?;
        match (check.operation, check.transport) {
            (Operation::Write, Transport::Uc) => self.await_arrival(!request.id),
            (Operation::Write, _) => Ok(()),
            _ => expect(REQUESTER, "length", *size, completion.byte_len as usize),
        }
    }

    /// UC has no acknowledgements, but keeps order: once an empty send has arrived, so has all before it.
    fn await_arrival(&mut self, id: u64) -> Result<()> {
        self.responder.queue_pair.post_receive(id, &[])?;
        let empty = WorkRequest { id, opcode: abi::WR_SEND, ..WorkRequest::default() };
        self.send(&empty, abi::WC_SEND)?;
        self.receive(id, abi::WC_RECV).map(drop)
    }

    fn send(&mut self, request: &WorkRequest, opcode: u32) -> Result<Wc> {
        self.requester.queue_pair.post_send(request)?;
        completion(REQUESTER, self.requester, request.id, opcode)
    }

    fn receive(&mut self, id: u64, opcode: u32) -> Result<Wc> {
        completion(RESPONDER, self.responder, id, opcode)
    }
}

impl Images {
    /// Does to the images what the operation should have done to the memory.
    fn apply(&mut self, case: &Case, request: &WorkRequest) {
        let Case { check, local, remote, .. } = case;
        match check.operation {
            Operation::Send
            | Operation::SendWithImmediate
            | Operation::Write
            | Operation::WriteWithImmediate => {
                let bytes = [vec![0; remote.header_room], local.gather(&self.local)].concat();
                remote.scatter(&bytes, &mut self.remote);
            }
            Operation::Read => local.scatter(&remote.gather(&self.remote), &mut self.local),
            Operation::FetchAndAdd => self.update_word(case, |old| old.wrapping_add(request.compare_or_add)),
            Operation::CompareAndSwap => {
                self.update_word(case, |old| if old == request.compare_or_add { request.swap } else { old });
            }
        }
    }

    fn update_word(&mut self, case: &Case, update: impl FnOnce(u64) -> u64) {
        let old = word_in(&case.remote, &self.remote);
        case.local.scatter(&old.to_ne_bytes(), &mut self.local);
        case.remote.scatter(&update(old).to_ne_bytes(), &mut self.remote);
    }
}

/// The opcodes of the work request, and of its completion at the requester.
fn opcodes(operation: Operation) -> (u32, u32) {
    match operation {
        Operation::Send => (abi::WR_SEND, abi::WC_SEND),
        Operation::SendWithImmediate => (abi::WR_SEND_WITH_IMM, abi::WC_SEND),
        Operation::Write => (abi::WR_RDMA_WRITE, abi::WC_RDMA_WRITE),
        Operation::WriteWithImmediate => (abi::WR_RDMA_WRITE_WITH_IMM, abi::WC_RDMA_WRITE),
        Operation::Read => (abi::WR_RDMA_READ, abi::WC_RDMA_READ),
        Operation::FetchAndAdd => (abi::WR_ATOMIC_FETCH_AND_ADD, abi::WC_FETCH_ADD),
        Operation::CompareAndSwap => (abi::WR_ATOMIC_CMP_AND_SWP, abi::WC_COMP_SWAP),
    }
}

fn random_image(layout: &Layout, random: &mut impl Rng) -> Vec<u8> {
    let mut image = vec![0; layout.extent()];
    random.fill_bytes(&mut image);
    image
}

fn word_in(layout: &Layout, image: &[u8]) -> u64 {
    u64::from_ne_bytes(layout.gather(image).try_into().expect("an atomic's operand has eight bytes"))
}

fn completion(side: &'static str, endpoint: &mut Endpoint, id: u64, opcode: u32) -> Result<Wc> {
    let completion = endpoint.await_completion(side)?;
    expect(side, "work request ID", id, completion.wr_id)?;
    expect(side, "opcode", opcode, completion.opcode)?;
    Ok(completion)
}

fn check_memory(side: &'static str, endpoint: &Endpoint, layout: &Layout, expected: Vec<u8>) -> Result<()> {
    let actual = endpoint.queue_pair.snapshot(expected.len());
    compare(layout, expected, &actual).map_err(|mismatch| Failure::Memory { side, mismatch })
}

fn expect<T: PartialEq + Debug>(
    side: &'static str,
    field: &'static str,
    expected: T,
    actual: T,
) -> Result<()> {
    if expected == actual {
        return Ok(());
    }
    Err(Failure::Completion { side, field, expected: format!("{expected:?}"), actual: format!("{actual:?}") })
}
