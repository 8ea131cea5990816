"""The states, errors and limits of queue pairs. Each check runs across the link, and within one HFI."""

import signal
import time
from collections.abc import Callable
from functools import wraps

import pyverbs.enums as e
from checks import PATIENCE_SECONDS, expect, run
from pyverbs.pyverbs_error import PyverbsError
from pyverbs.qp import QPAttr
from pyverbs.srq import SRQ, SrqAttr, SrqInitAttr
from verbs import ADD, GRH_BYTES, RC, READ, SEND, SWAP, UC, UD, WRITE, WRITE_WITH_IMM, Batch, End, domain, pair, route, transfer

type Units = tuple[int, int]
ACROSS, WITHIN = (0, 1), (0, 0)
LOCAL_ONLY = e.IBV_ACCESS_LOCAL_WRITE


def both_ways(check: Callable[[Units], None]) -> Callable[[], None]:
    @wraps(check)
    def twice() -> None:
        check(ACROSS)
        check(WITHIN)

    return twice


def await_event(end: End, kind: int) -> None:
    # The alarm ends the process, if the event never comes.
    signal.alarm(PATIENCE_SECONDS)
    while True:
        event = end.context.get_async_event()
        event.ack()
        if event.event_type == kind:
            break
    signal.alarm(0)


def is_refused(action: Callable[[], object]) -> bool:
    try:
        action()
    except PyverbsError:
        return True
    return False


@both_ways
def a_send_waits_for_its_receive(units: Units) -> None:
    for opcode, size in ((SEND, 64), (SEND, 20000), (WRITE_WITH_IMM, 64), (WRITE_WITH_IMM, 20000)):
        with pair(units=units, srq=(srq := shared_queue(units[1]))) as (requester, responder):
            data = requester.scramble(0, size)
            requester.post(opcode, size)
            time.sleep(0.02)
            expect(requester.poll(), [])
            srq.post_recv(responder.receive_request(size))
            requester.complete()
            responder.complete()
            expect(responder.read(0, size), data)
    with pair(units=units, srq=shared_queue(units[1]), rnr_retry=1) as (requester, _):
        requester.post(SEND, 64)
        requester.complete(e.IBV_WC_RNR_RETRY_EXC_ERR)


@both_ways
def a_responder_that_is_gone_ends_the_retries(units: Units) -> None:
    with pair(units=units, timeout=10, retry_cnt=2) as (requester, responder):
        responder.enter(e.IBV_QPS_RESET)
        requester.post(WRITE, 20000)
        # The driver's own loopback does not flush what waits behind a failure.
        followers = int(units == ACROSS)
        for _ in range(followers):
            requester.post(READ, 64)
        requester.complete(e.IBV_WC_RETRY_EXC_ERR)
        requester.complete(e.IBV_WC_WR_FLUSH_ERR, followers)
        requester.post(WRITE, 64)
        requester.complete(e.IBV_WC_WR_FLUSH_ERR)


@both_ways
def memory_is_protected(units: Units) -> None:
    for opcode, size in ((WRITE, 64), (WRITE_WITH_IMM, 64), (READ, 64), (ADD, 8)):
        for options, key in (({}, 0x7777), ({"access": LOCAL_ONLY}, None), ({"qp_access_flags": LOCAL_ONLY}, None)):
            with pair(units=units, **options) as (requester, responder):
                data = responder.scramble(0, size)
                responder.post_receive(size)
                requester.post(opcode, size, key=key)
                requester.complete(e.IBV_WC_REM_INV_REQ_ERR if "qp_access_flags" in options else e.IBV_WC_REM_ACCESS_ERR)
                expect((responder.read(0, size), requester.state()), (data, e.IBV_QPS_ERR))
    with pair(units=units) as (requester, _):
        assert is_refused(lambda: requester.post(WRITE, 1 << 17))
        assert is_refused(lambda: requester.post(SWAP, 8, offset=4))


@both_ways
def a_bad_receive_fails_at_both_ends(units: Units) -> None:
    for size in (64, 20000):
        with pair(units=units) as (requester, responder):
            responder.post_receive(size // 2)
            requester.post(SEND, size)
            responder.complete(e.IBV_WC_LOC_QP_OP_ERR)
            requester.complete(e.IBV_WC_REM_INV_REQ_ERR)
    with pair(units=units) as (requester, responder):
        responder.post_receive(64, lkey=0x7777)
        requester.post(SEND, 64)
        responder.complete(e.IBV_WC_LOC_PROT_ERR)
        requester.complete(e.IBV_WC_REM_OP_ERR)


@both_ways
def unreliable_messages_that_do_not_fit_are_dropped(units: Units) -> None:
    with pair(UD, units=units, with_grh=True) as (requester, responder):
        requester.post(SEND, 64)
        requester.complete()
        time.sleep(0.1)
        responder.post_receive(200)
        requester.post(SEND, 64, key=0x2222)
        requester.post(SEND, 1000)
        data = requester.scramble(4096, 64)
        requester.post(SEND, 64, offset=4096)
        requester.complete(count=3)
        responder.complete()
        expect((responder.read(40, 64), responder.poll()), (data, []))
    with pair(UC, units=units) as (requester, responder):
        data = responder.scramble(32768, 20000)
        requester.post(SEND, 20000)
        requester.post(WRITE_WITH_IMM, 64)
        requester.post(WRITE, 20000, offset=32768, key=0x7777)
        requester.complete(count=2)
        requester.complete(e.IBV_WC_REM_ACCESS_ERR if units == WITHIN else e.IBV_WC_SUCCESS)
        time.sleep(0.1)
        expect((responder.read(32768, 20000), responder.poll()), (data, []))


@both_ways
def fences_and_few_reads_keep_their_order(units: Units) -> None:
    work = [(READ, 9000), (ADD, 8), (WRITE, 100), (SWAP, 8), (SEND, 0), (WRITE, 0), (READ, 64)]
    # Within one HFI, an empty read makes the driver leak the memory region.
    work += [(READ, 0)] * (units == ACROSS)
    for flags in (0, e.IBV_SEND_FENCE | e.IBV_SEND_SOLICITED):
        with pair(units=units, with_grh=True, max_rd_atomic=1, max_dest_rd_atomic=1) as (requester, _):
            Batch(requester, work, flags).finish()


def a_queue_pair_drains_fails_and_starts_again() -> None:
    for kind in (RC, UC, UD):
        with pair(kind) as (requester, responder):
            requester.enter(e.IBV_QPS_SQD)
            held = Batch(requester, [(SEND, 1000)])
            time.sleep(0.05)
            expect(responder.poll(), [])
            requester.enter(e.IBV_QPS_RTS)
            responder.post_receive(GRH_BYTES if kind == UD else 0, 8192)
            requester.post(SEND, 0)
            held.finish()
            requester.complete()
            responder.complete()

            requester.enter(e.IBV_QPS_SQD)
            requester.post(SEND, 64)
            requester.post_receive(64)
            requester.enter(e.IBV_QPS_ERR)
            requester.complete(e.IBV_WC_WR_FLUSH_ERR, 2)
            for end in (requester, responder):
                end.enter(e.IBV_QPS_RESET)
                assert is_refused(lambda: end.enter(e.IBV_QPS_RTS))
            requester.connect(responder)
            responder.connect(requester)
            transfer(requester, (SEND, 1000))


def a_connection_migrates_to_its_other_path() -> None:
    with pair() as (requester, responder):
        for end in (requester, responder):
            other = QPAttr()
            other.path_mig_state = e.IBV_MIG_REARM
            other.alt_ah_attr, other.alt_port_num, other.alt_timeout = route(end.peer.unit), 1, 18
            end.qp.modify(other, e.IBV_QP_ALT_PATH | e.IBV_QP_PATH_MIG_STATE)
        transfer(requester, (WRITE, 64))
        other.path_mig_state = e.IBV_MIG_MIGRATED
        requester.qp.modify(other, e.IBV_QP_PATH_MIG_STATE)
        transfer(requester, (WRITE, 64))
        await_event(responder, e.IBV_EVENT_PATH_MIG)


def shared_queue(unit: int) -> SRQ:
    return SRQ(domain(unit)[1], SrqInitAttr(SrqAttr(max_wr=4, max_sge=1)))


def a_shared_receive_queue_grows_and_warns_when_it_runs_low() -> None:
    with pair(srq=(srq := shared_queue(1))) as (requester, responder):
        for slot in range(3):
            srq.post_recv(responder.receive_request(64, 64 * slot))
        assert is_refused(lambda: srq.modify(SrqAttr(max_wr=2), e.IBV_SRQ_MAX_WR))
        srq.modify(SrqAttr(max_wr=16), e.IBV_SRQ_MAX_WR)
        srq.modify(SrqAttr(srq_limit=2), e.IBV_SRQ_LIMIT)
        expect((srq.query().max_wr, srq.query().srq_limit), (16, 2))
        for slot in range(3, 8):
            srq.post_recv(responder.receive_request(64, 64 * slot))
        data = requester.scramble(0, 8 * 64)
        for slot in range(8):
            requester.post(SEND, 64, 64 * slot)
        responder.complete(count=8)
        expect(responder.read(0, 8 * 64), data)
        await_event(responder, e.IBV_EVENT_SRQ_LIMIT_REACHED)
        responder.enter(e.IBV_QPS_ERR)
        await_event(responder, e.IBV_EVENT_QP_LAST_WQE_REACHED)


def a_completion_queue_keeps_its_entries_as_it_shrinks_and_reports_an_overflow() -> None:
    with pair(units=WITHIN) as (requester, _):
        for _ in range(3):
            requester.post(WRITE, 8)
        time.sleep(0.2)
        assert is_refused(lambda: requester.cq.resize(2))
        requester.cq.resize(4)
        requester.complete(count=3)
        for _ in range(6):
            requester.post(WRITE, 8)
        await_event(requester, e.IBV_EVENT_CQ_ERR)


def a_region_that_is_in_use_takes_its_queue_pair_down() -> None:
    with pair() as (requester, _):
        requester.enter(e.IBV_QPS_SQD)
        requester.post(WRITE, 64)
        requester.mr.close()
        expect(requester.state(), e.IBV_QPS_ERR)


run(
    a_send_waits_for_its_receive,
    a_responder_that_is_gone_ends_the_retries,
    memory_is_protected,
    a_bad_receive_fails_at_both_ends,
    unreliable_messages_that_do_not_fit_are_dropped,
    fences_and_few_reads_keep_their_order,
    a_queue_pair_drains_fails_and_starts_again,
    a_connection_migrates_to_its_other_path,
    a_shared_receive_queue_grows_and_warns_when_it_runs_low,
    a_completion_queue_keeps_its_entries_as_it_shrinks_and_reports_an_overflow,
    a_region_that_is_in_use_takes_its_queue_pair_down,
)
