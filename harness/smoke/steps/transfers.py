"""Checked transfers under load and under faults, with and without TID RDMA."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pyverbs.enums as e
from checks import IS_SLOW, eventually, expect, faults, run, twin
from verbs import ADD, READ, SEND, SEND_WITH_IMM, SWAP, UC, UD, WRITE, WRITE_WITH_IMM, Batch, End, pair, transfer

KIB, MIB = 1 << 10, 1 << 20
# Each loss may cost a timeout, so this one is shorter than usual. It is a power of two.
SHORT_TIMEOUT = 18 if IS_SLOW else 16
SMALL_WORK = [
    (SEND, 64), (WRITE, 30000), (READ, 30000), (ADD, 8), (SEND_WITH_IMM, 20000), (READ, 64), (SWAP, 8),
    (WRITE_WITH_IMM, 20000), (READ, 50000), (WRITE_WITH_IMM, 64), (SEND_WITH_IMM, 64), (WRITE, 64),
]
# The driver uses TID RDMA for whole pages, from 256 KiB up. Between these operations lie all its interlocks.
MIXED_WORK = [
    (WRITE, MIB), (SEND, 64), (WRITE, 300 * KIB), (READ, 64), (READ, MIB), (WRITE, 256 * KIB), (READ, 260 * KIB),
    (READ, 512 * KIB), (ADD, 8), (WRITE, 512 * KIB), (WRITE, 512 * KIB), (WRITE, 100),
]


def rc_survives_the_wire() -> None:
    with pair(size=MIB, timeout=SHORT_TIMEOUT) as (requester, _):
        for fault in ("drop,rate=4%", "duplicate,rate=30%", "reorder,rate=10%,by=2ms", "corrupt,rate=4%"):
            with faults(fault):
                for _ in range(4):
                    transfer(requester, *SMALL_WORK)
        for opcode in ("ACKNOWLEDGE", "ATOMIC_ACKNOWLEDGE", "RDMA_READ_REQUEST", "RDMA_READ_RESPONSE_*", "SEND_MIDDLE"):
            with faults(f"drop,opcode=RC_{opcode},count=2"):
                transfer(requester, *SMALL_WORK)


def uc_loses_only_whole_messages() -> None:
    with pair(UC) as (requester, responder):
        for lost in ("SEND_FIRST", "SEND_MIDDLE", "SEND_LAST", "RDMA_WRITE_MIDDLE", "RDMA_WRITE_LAST_WITH_IMMEDIATE"):
            opcode = SEND if lost.startswith("SEND") else WRITE_WITH_IMM
            with faults(f"drop,opcode=UC_{lost},count=1"):
                responder.post_receive(20000)
                requester.post(opcode, 20000)
                requester.complete()
                data = requester.scramble(0, 20000)
                requester.post(opcode, 20000)
                requester.complete()
                responder.complete()
            expect((responder.read(0, 20000), responder.poll()), (data, []))


def many_queue_pairs_share_the_engines() -> None:
    with ExitStack() as stack:
        ends = [stack.enter_context(pair(size=MIB))[index % 2] for index in range(12)]
        for batch in [Batch(end, [(WRITE, 200 * KIB), (READ, 200 * KIB), *[(SEND, 200)] * 20]) for end in ends]:
            batch.finish()


def destroying_a_busy_queue_pair_ends_its_wait() -> None:
    for fault, size in (("pause-engine,hfi=0,for=1s", MIB), ("withhold-credits,hfi=0,for=1s", 200)):
        with pair(size=MIB) as (requester, _), faults(fault):
            for _ in range(40):
                requester.post(WRITE, size)
            time.sleep(0.1)
            requester.enter(e.IBV_QPS_ERR)
            statuses = [eventually(requester.poll, "a completion")[0].status for _ in range(40)]
            expect(statuses[-1], e.IBV_WC_WR_FLUSH_ERR)


def expected_packets() -> int:
    return sum(hfi["counters"]["rx_expected"] for hfi in json.loads(twin("status", "--json"))["hfis"])


@contextmanager
def tid_pairs(count: int = 1, size: int = 6 * MIB, **changes: int) -> Iterator[list[End]]:
    """Requesters whose ends have agreed on TID RDMA, which they do after their first packets. It must then be used."""
    with ExitStack() as stack:
        ends = [stack.enter_context(pair(size=size, **changes)) for _ in range(count)]
        for _ in range(3):
            for requester, responder in ends:
                transfer(requester, (WRITE, 8))
                transfer(responder, (WRITE, 8))
        before = expected_packets()
        yield [requester for requester, _ in ends]
        assert expected_packets() > before, "TID RDMA was not used"


def tid_rdma_moves_mixed_work() -> None:
    with tid_pairs() as [requester]:
        transfer(requester, *MIXED_WORK)
        transfer(requester.peer, *MIXED_WORK)


def tid_rdma_waits_for_flows() -> None:
    # A context has 32 flows, and there are two contexts.
    with tid_pairs(72, size=MIB) as requesters:
        for opcode in (READ, WRITE):
            with faults("pause-engine"):
                batches = [Batch(requester, [(opcode, 256 * KIB)]) for requester in requesters]
            for batch in batches:
                batch.finish()


def tid_rdma_is_refused() -> None:
    with tid_pairs(size=MIB, timeout=SHORT_TIMEOUT) as [requester]:
        transfer(requester, (WRITE, 512 * KIB))
        requester.post(WRITE, 512 * KIB, key=0x7777)
        # The responder fails without a NAK.
        requester.complete(e.IBV_WC_RETRY_EXC_ERR)
        expect(requester.peer.state(), e.IBV_QPS_ERR)


def tid_rdma_is_flushed() -> None:
    for opcode, data in ((WRITE, "WRITE_DATA*"), (READ, "READ_RESP")):
        with tid_pairs(size=MIB) as [requester]:
            transfer(requester, (opcode, 512 * KIB))
            with faults(f"drop,opcode=TID_RDMA_{data}"):
                requester.post(opcode, MIB)
                time.sleep(0.5)
                requester.enter(e.IBV_QPS_ERR)
                requester.complete(e.IBV_WC_WR_FLUSH_ERR)


def tid_rdma_survives_each_fault() -> None:
    with tid_pairs(timeout=SHORT_TIMEOUT) as [requester]:
        for opcode, packets in (
            (WRITE, ("WRITE_REQ", "WRITE_RESP", "WRITE_DATA", "WRITE_DATA_LAST", "ACK")),
            (READ, ("READ_REQ", "READ_RESP")),
        ):
            for packet in packets:
                for kind in ("drop", "duplicate", "reorder", "corrupt"):
                    print(kind, packet, flush=True)
                    with faults(f"{kind},opcode=TID_RDMA_{packet},count=1"):
                        transfer(requester, (opcode, 768 * KIB), (opcode, 256 * KIB), (SEND, 64))
        # Only a timeout mends the loss of the last packets. The driver does not recover from that of the last data.
        for opcode, packet in ((WRITE, "ACK"), (WRITE, "WRITE_RESP"), (READ, "READ_REQ")):
            with faults(f"drop,opcode=TID_RDMA_{packet},count=1"):
                transfer(requester, (opcode, 256 * KIB))


def tid_rdma_survives_the_wire() -> None:
    for fault in ("drop,opcode=TID_RDMA_WRITE_DATA,rate=2%", "fecn,rate=5%"):
        with tid_pairs(timeout=SHORT_TIMEOUT) as [requester], faults(fault):
            transfer(requester, *MIXED_WORK)


def every_opcode_passes() -> None:
    with tid_pairs(size=2 * MIB) as [requester]:
        transfer(requester, *SMALL_WORK)
        with faults("drop,opcode=TID_RDMA_WRITE_DATA,count=1", "drop,opcode=TID_RDMA_READ_RESP,count=1"):
            transfer(requester, (WRITE, 256 * KIB), (READ, 256 * KIB))
    with pair(UC) as (requester, _):
        transfer(requester, (WRITE_WITH_IMM, 20000), (SEND, 20000))
    with pair(UD, with_grh=True) as (requester, _):
        transfer(requester, (SEND, 64), (SEND_WITH_IMM, 2000))


run(
    rc_survives_the_wire,
    uc_loses_only_whole_messages,
    many_queue_pairs_share_the_engines,
    destroying_a_busy_queue_pair_ends_its_wait,
    tid_rdma_moves_mixed_work,
    tid_rdma_waits_for_flows,
    tid_rdma_is_refused,
    tid_rdma_is_flushed,
    tid_rdma_survives_each_fault,
    tid_rdma_survives_the_wire,
    every_opcode_passes,
)
