//! One end of a connection: a queue pair, taken through its states until it is ready to send.

use std::thread;
use std::time::{Duration, Instant};

use rand::Rng;

use crate::verbs_check::case::{MAX_PIECES, MEMORY_SIZE};
use crate::verbs_check::error::{Failure, Result};
use crate::verbs_check::operation::Transport;
use crate::verbs_check::verbs::abi::{self, AhAttr, Mtu, QpAttr, Wc, qp_attr_mask as mask};
use crate::verbs_check::verbs::{Device, PORT, Port, QueuePair};

const COMPLETION_LIMIT: Duration = Duration::from_secs(30);
/// Spinning would take a core from the device, when that is a process on the same host.
const POLL_PAUSE: Duration = Duration::from_micros(100);
const QKEY: u32 = 0x1111_1111;
const PSN_LIMIT: u32 = 1 << 24;
const MOST_RETRIES: u8 = 7;
/// The code for 0.64 ms.
const RNR_TIMER: u8 = 12;

pub(crate) struct Endpoint<'a> {
    pub(crate) queue_pair: QueuePair<'a>,
    device: &'a Device<'a>,
    transport: Transport,
    first_psn: u32,
}

impl<'a> Endpoint<'a> {
    pub(crate) fn connected_pair(
        devices: &'a [Device<'a>; 2],
        transport: Transport,
        mtu: Mtu,
        ack_timeout: u8,
        random: &mut impl Rng,
    ) -> Result<[Self; 2]> {
        let mut first = Self::new(&devices[0], transport, random.random_range(0..PSN_LIMIT))?;
        let mut second = Self::new(&devices[1], transport, random.random_range(0..PSN_LIMIT))?;
        first.connect(&second, mtu, ack_timeout)?;
        second.connect(&first, mtu, ack_timeout)?;
        Ok([first, second])
    }

    fn new(device: &'a Device<'a>, transport: Transport, first_psn: u32) -> Result<Self> {
        let qp_type = match transport {
            Transport::Rc => abi::QPT_RC,
            Transport::Uc => abi::QPT_UC,
            Transport::Ud => abi::QPT_UD,
        };
        let queue_pair = QueuePair::new(device, qp_type, MEMORY_SIZE, MAX_PIECES as u32)?;
        Ok(Self { queue_pair, device, transport, first_psn })
    }

    pub(crate) fn device_name(&self) -> &str {
        self.device.name()
    }

    fn connect(&mut self, peer: &Self, mtu: Mtu, ack_timeout: u8) -> Result<()> {
        let route = route(self.device.port(), peer.device.port());
        let attributes = QpAttr {
            path_mtu: mtu,
            qkey: QKEY,
            rq_psn: peer.first_psn,
            sq_psn: self.first_psn,
            dest_qp_num: peer.queue_pair.number(),
            qp_access_flags: abi::ACCESS_ALL,
            ah_attr: route,
            max_rd_atomic: 1,
            max_dest_rd_atomic: 1,
            min_rnr_timer: RNR_TIMER,
            port_num: PORT,
            timeout: ack_timeout,
            retry_cnt: MOST_RETRIES,
            rnr_retry: MOST_RETRIES,
            ..QpAttr::default()
        };
        // What ibv_modify_qp(3) requires on the way to each state.
        let path = mask::AV | mask::PATH_MTU | mask::DEST_QPN | mask::RQ_PSN;
        let (init, ready_to_receive, ready_to_send) = match self.transport {
            Transport::Ud => (mask::QKEY, 0, 0),
            Transport::Uc => (mask::ACCESS_FLAGS, path, 0),
            Transport::Rc => (
                mask::ACCESS_FLAGS,
                path | mask::MAX_DEST_RD_ATOMIC | mask::MIN_RNR_TIMER,
                mask::MAX_QP_RD_ATOMIC | mask::RETRY_CNT | mask::RNR_RETRY | mask::TIMEOUT,
            ),
        };
        for (qp_state, fields) in [
            (abi::QPS_INIT, init | mask::PKEY_INDEX | mask::PORT),
            (abi::QPS_RTR, ready_to_receive),
            (abi::QPS_RTS, ready_to_send | mask::SQ_PSN),
        ] {
            self.queue_pair.modify(QpAttr { qp_state, ..attributes }, fields | mask::STATE)?;
        }
        if self.transport == Transport::Ud {
            self.queue_pair.address_datagrams(route, peer.queue_pair.number(), QKEY)?;
        }
        Ok(())
    }

    /// The next completion, which must be a success. `side` names this end in a failure.
    pub(crate) fn await_completion(&mut self, side: &'static str) -> Result<Wc> {
        let start = Instant::now();
        loop {
            match self.queue_pair.poll()? {
                Some(completion) if completion.status == abi::WC_SUCCESS => return Ok(completion),
                Some(failed) => {
                    return Err(Failure::Status { side, status: self.device.status_text(failed.status) });
                }
                None if start.elapsed() < COMPLETION_LIMIT => thread::sleep(POLL_PAUSE),
                None => return Err(Failure::NoCompletion { side, limit: COMPLETION_LIMIT }),
            }
        }
    }
}

fn route(from: &Port, to: &Port) -> AhAttr {
    let grh =
        abi::GlobalRoute { dgid: to.gid, sgid_index: from.gid_index, hop_limit: 1, ..Default::default() };
    let by_lid = AhAttr { dlid: to.lid, port_num: PORT, ..AhAttr::default() };
    if from.by_gid { AhAttr { grh, is_global: 1, ..by_lid } } else { by_lid }
}
