#!/usr/bin/python3
"""Shows the bug of hfi1 or rdmavt that the variable BUG names. It builds on the programs of smoke's steps."""

import os
import sys
import time

sys.path.append("/usr/share/hfi1-sim/steps")

import pyverbs.enums as e
from checks import faults
from mad import Agent
from pyverbs.srq import SRQ, SrqAttr, SrqInitAttr
from pyverbs.wr import SGE, SendWR
from verbs import READ, SEND, UC, WRITE, domain, pair, transfer


def short_uc_receive() -> None:
    with pair(UC) as (requester, responder):
        responder.post_receive(4096)
        requester.post(SEND, 64)
        responder.complete()


def empty_read() -> None:
    with pair(units=(0, 0)) as (requester, _):
        requester.post(READ, 0)
        requester.complete()


def unflushed() -> None:
    with pair(units=(0, 0)) as (requester, responder):
        responder.enter(e.IBV_QPS_RESET)
        pieces = [SGE(requester.mr.buf, 64, requester.mr.lkey)]
        second = SendWR(opcode=WRITE, num_sge=1, sg=pieces)
        requester.qp.post_send(SendWR(opcode=WRITE, num_sge=1, sg=pieces, next_wr=second))
        time.sleep(2)
        count, _ = requester.cq.poll(2)
        assert count == 2, f"{count} of 2 requests have completed"


def lock_order() -> None:
    for units in ((0, 1), (0, 0)):
        with pair(units=units) as (requester, _):
            requester.post(WRITE, 64)
            requester.complete()


def resized_srq() -> None:
    SRQ(domain(0)[1], SrqInitAttr(SrqAttr(max_wr=4, max_sge=1))).modify(SrqAttr(max_wr=16), e.IBV_SRQ_MAX_WR)


def unfinished_tid_write() -> None:
    with faults("drop,opcode=TID_RDMA_*"), pair(size=1 << 20) as (requester, responder):
        # The ends agree on TID RDMA after their first packets.
        for end in (requester, responder) * 3:
            transfer(end, (WRITE, 8))
        requester.post(WRITE, 1 << 18)
    scan = "mount -t debugfs none /mnt; sleep 6; for _ in 1 2; do echo scan > /mnt/kmemleak; done; cat /mnt/kmemleak"
    os.execlp("sh", "sh", "-ec", scan)


def trap_timer() -> None:
    # The low bits of that byte are the subnet timeout, which makes the timer run for 8.6 s. Opening issm raises a trap.
    Agent(unit=1, sender=0).change_port(reregister=21)
    os.execlp("sh", "sh", "-ec", "sleep 1; : > /dev/infiniband/issm1; rmmod hfi1; sleep 10")


BUGS = (short_uc_receive, empty_read, unflushed, lock_order, resized_srq, unfinished_tid_write, trap_timer)
{bug.__name__: bug for bug in BUGS}[os.environ["BUG"]]()
