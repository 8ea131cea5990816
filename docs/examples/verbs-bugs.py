#!/usr/bin/python3
"""Shows the bug of hfi1 or rdmavt that the variable BUG names. It builds on the programs of smoke's steps."""

import os
import sys
import time

sys.path.append("/usr/share/hfi1-sim/steps")

import pyverbs.enums as e
from pyverbs.wr import SGE, SendWR
from verbs import READ, SEND, UC, WRITE, pair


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


{bug.__name__: bug for bug in (short_uc_receive, empty_read, unflushed)}[os.environ["BUG"]]()
