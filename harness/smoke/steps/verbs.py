"""Pairs of connected queue pairs, with memory whose contents can be checked."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import pyverbs.enums as e
from checks import eventually, expect, lid_of
from pyverbs.addr import AH, AHAttr, GlobalRoute
from pyverbs.cq import CQ, WC
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.srq import SRQ
from pyverbs.wr import SGE, RecvWR, SendWR

RC, UC, UD = e.IBV_QPT_RC, e.IBV_QPT_UC, e.IBV_QPT_UD
SEND, WRITE, READ = e.IBV_WR_SEND, e.IBV_WR_RDMA_WRITE, e.IBV_WR_RDMA_READ
ADD, SWAP = e.IBV_WR_ATOMIC_FETCH_AND_ADD, e.IBV_WR_ATOMIC_CMP_AND_SWP
SEND_WITH_IMM, WRITE_WITH_IMM = e.IBV_WR_SEND_WITH_IMM, e.IBV_WR_RDMA_WRITE_WITH_IMM
ALL_ACCESS = 0xF
QKEY = 0x11111111
GRH_BYTES = 40
QUEUE_DEPTH = 64
# RC sends a packet again after 4.096 µs times 2 to this power.
ACK_TIMEOUT = 18
FIRST_EXTENDED_LID = 0xC000


@cache
def domain(unit: int) -> tuple[Context, PD]:
    context = Context(name=f"hfi1_{unit}")
    return context, PD(context)


def route(unit: int, with_grh: bool = False) -> AHAttr:
    """The way to the port of `unit`. An extended LID fits only into a GID."""
    is_extended = lid_of(unit) >= FIRST_EXTENDED_LID
    grh = GlobalRoute(dgid=domain(unit)[0].query_gid(1, int(is_extended)), sgid_index=int(is_extended))
    return AHAttr(dlid=lid_of(unit) & 0xFFFF, port_num=1, is_global=int(with_grh or is_extended), gr=grh)


class End:
    """A queue pair, with its own completion queue and memory."""

    peer: "End"

    def __init__(self, unit: int, kind: int, size: int, access: int = ALL_ACCESS, srq: SRQ | None = None) -> None:
        self.unit, self.kind = unit, kind
        self.context, self.pd = domain(unit)
        self.cq = CQ(self.context, 2 * QUEUE_DEPTH)
        self.mr = MR(self.pd, size, access)
        capacity = QPCap(max_send_wr=QUEUE_DEPTH, max_recv_wr=QUEUE_DEPTH, max_send_sge=2, max_recv_sge=2)
        self.qp = QP(self.pd, QPInitAttr(qp_type=kind, scq=self.cq, rcq=self.cq, srq=srq, cap=capacity))

    def connect(self, peer: "End", with_grh: bool = False, **changes: int) -> None:
        self.peer = peer
        attributes = QPAttr(port_num=1, path_mtu=e.IBV_MTU_4096)
        usual = dict(
            qkey=QKEY, qp_access_flags=ALL_ACCESS, dest_qp_num=peer.qp.qp_num, max_rd_atomic=16, max_dest_rd_atomic=16,
            min_rnr_timer=12, timeout=ACK_TIMEOUT, retry_cnt=7, rnr_retry=7, ah_attr=route(peer.unit, with_grh),
        )
        for name, value in (usual | changes).items():
            setattr(attributes, name, value)
        self.qp.to_rts(attributes)
        self.address = AH(self.pd, attr=route(peer.unit, with_grh))

    def enter(self, state: int) -> None:
        self.qp.modify(QPAttr(qp_state=state), e.IBV_QP_STATE)

    def state(self) -> int:
        return self.qp.query(e.IBV_QP_STATE)[0].qp_state

    def write(self, offset: int, data: bytes) -> None:
        ctypes.memmove(self.mr.buf + offset, data, len(data))

    def read(self, offset: int, size: int) -> bytes:
        return ctypes.string_at(self.mr.buf + offset, size)

    def scramble(self, offset: int, size: int) -> bytes:
        # The pattern's length is a prime, so that no misplaced packet fits.
        data = (os.urandom(4099) * (size // 4099 + 1))[:size]
        self.write(offset, data)
        return data

    def receive_request(self, size: int, offset: int = 0, lkey: int | None = None) -> RecvWR:
        return RecvWR(num_sge=1, sg=[SGE(self.mr.buf + offset, size, self.mr.lkey if lkey is None else lkey)])

    def post_receive(self, size: int, offset: int = 0, lkey: int | None = None) -> None:
        self.qp.post_recv(self.receive_request(size, offset, lkey))

    def post(self, opcode: int, size: int, offset: int = 0, key: int | None = None, flags: int = 0) -> None:
        """Works on the same offset at both ends. `key` replaces the right R_Key or Q_Key."""
        pieces = [SGE(self.mr.buf + offset, size, self.mr.lkey)]
        request = SendWR(opcode=opcode, num_sge=len(pieces), sg=pieces, send_flags=e.IBV_SEND_SIGNALED | flags)
        rkey, target = self.peer.mr.rkey if key is None else key, self.peer.mr.buf + offset
        if self.kind == UD:
            request.set_wr_ud(self.address, self.peer.qp.qp_num, QKEY if key is None else key)
        elif opcode in (ADD, SWAP):
            request.set_wr_atomic(rkey, target, 1, 2)
        else:
            request.set_wr_rdma(rkey, target)
        self.qp.post_send(request)

    def poll(self) -> list[WC]:
        return self.cq.poll(1)[1]

    def complete(self, status: int = e.IBV_WC_SUCCESS, count: int = 1) -> None:
        for _ in range(count):
            expect(eventually(self.poll, "a completion")[0].status, status)

    def close(self) -> None:
        for resource in (self.qp, self.cq, self.mr):
            resource.close()


@contextmanager
def pair(
    kind: int = RC, size: int = 1 << 16, units: tuple[int, int] = (0, 1), access: int = ALL_ACCESS,
    srq: SRQ | None = None, with_grh: bool = False, **changes: int,
) -> Iterator[tuple[End, End]]:
    """A requester and a responder. `access` and `srq` are the responder's."""
    requester, responder = End(units[0], kind, size), End(units[1], kind, size, access, srq)
    try:
        requester.connect(responder, with_grh, **changes)
        responder.connect(requester, with_grh, **changes)
        yield requester, responder
    finally:
        requester.close()
        responder.close()


class Batch:
    """Operations that are in flight together, each on memory of its own."""

    def __init__(self, requester: End, work: list[tuple[int, int]], flags: int = 0) -> None:
        self.requester, self.responder, self.count, self.receives = requester, requester.peer, len(work), 0
        self.wanted: list[tuple[End, int, bytes]] = []
        offsets = [0]
        for opcode, size in work:
            self.prepare(opcode, size, offsets[-1])
            offsets.append(offsets[-1] + (size + GRH_BYTES + 4095) // 4096 * 4096)
        for (opcode, size), offset in zip(work, offsets):
            requester.post(opcode, size, offset, flags=flags)

    def prepare(self, opcode: int, size: int, offset: int) -> None:
        requester, responder = self.requester, self.responder
        room = GRH_BYTES if requester.kind == UD else 0
        if opcode in (ADD, SWAP):
            # Adding 1 to 1 gives 2, as does the swap. Either done twice would show.
            responder.write(offset, (1).to_bytes(8, "little"))
            self.wanted += [(requester, offset, (1).to_bytes(8, "little")), (responder, offset, (2).to_bytes(8, "little"))]
        elif opcode == READ:
            self.wanted.append((requester, offset, responder.scramble(offset, size)))
        else:
            self.wanted.append((responder, offset + room, requester.scramble(offset, size)))
        if opcode in (SEND, SEND_WITH_IMM, WRITE_WITH_IMM):
            responder.post_receive(size + room, offset)
            self.receives += 1

    def finish(self) -> None:
        self.requester.complete(count=self.count)
        self.responder.complete(count=self.receives)
        for end, offset, data in self.wanted:
            assert end.read(offset, len(data)) == data, f"hfi1_{end.unit} has wrong bytes in {len(data)} at {offset}"


def transfer(requester: End, *work: tuple[int, int]) -> None:
    """Posts each opcode with its size, and compares all that they move."""
    Batch(requester, list(work)).finish()
