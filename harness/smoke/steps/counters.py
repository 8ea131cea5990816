"""The performance agent of hfi1_0, asked from hfi1_1."""

import struct
import time
from dataclasses import replace

from checks import driver_count, eventually, expect, faults, port_file, run, twin
from mad import BAD_ATTRIBUTE, BAD_METHOD, BAD_VALUE, BAD_VERSION, GET, ONE, SET, Agent, Class
from verbs import SEND, UC, WRITE, pair, transfer

agent = Agent(unit=0, sender=1, kind=Class.PERFORMANCE)
CLASS_INFO, STATUS, CLEAR, DATA, ERRORS, ERROR_INFO = 0x01, 0x40, 0x41, 0x42, 0x43, 0x44
PORT_1 = struct.pack(">4Q", 0, 0, 0, 1 << 1)
VLS_0_AND_15, EVERYTHING = 0x8001, 0xFFFF_FFFF
# The places of some counters among the quadwords of PortStatus.
SENT_PACKETS, XMIT_WAIT, RCV_ERRORS, FM_CONFIG_ERRORS, VL0_SENT_PACKETS, VL0_XMIT_WAIT = 3, 7, 22, 24, 29, 31
# The offsets of PortRcvErrorInfo, UncorrectableErrorInfo and FMConfigErrorInfo, and their flag for a stored error.
RCV_INFO, UNCORRECTABLE_INFO, FM_CONFIG_INFO, IS_SET = 48, 104, 106, 0x80
BAD_PACKET_LENGTH, BAD_SLID = 1, 4


def status() -> tuple[int, ...]:
    return struct.unpack_from(">40Q", agent.get(STATUS, ONE, struct.pack(">B3xI", 1, VLS_0_AND_15)))


def clear() -> None:
    agent.set(CLEAR, ONE, PORT_1 + struct.pack(">I", EVERYTHING))
    agent.set(ERROR_INFO, ONE, PORT_1 + struct.pack(">I", EVERYTHING))


def packets_are_counted_and_cleared() -> None:
    expect(agent.get(CLASS_INFO)[:2], b"\x80\x80")
    with pair(UC) as (requester, _):
        clear()
        transfer(requester, *[(SEND, 100)] * 10)
    # The agent's own answers count too.
    counters = status()
    assert 10 < counters[SENT_PACKETS] < 16 and counters[VL0_SENT_PACKETS] == counters[SENT_PACKETS], counters
    data = struct.unpack_from(">10Q", agent.get(DATA, ONE, PORT_1 + struct.pack(">II", VLS_0_AND_15, 0x11)))
    expect(data[8], counters[SENT_PACKETS] + 1)
    clear()
    assert status()[SENT_PACKETS] <= 2


def a_sender_without_link_credits_waits() -> None:
    with pair(UC, size=2 << 20) as (requester, _):
        clear()
        # Packets that are held back keep their credits.
        with faults("delay,hfi=1,by=60s"):
            requester.post(WRITE, 1 << 20)
            eventually(lambda: "waits for link credits" in twin("status"), "the wait")
            time.sleep(0.05)
        requester.complete()
    counters = status()
    # A link could have sent 1.5 million flits in each millisecond.
    assert min(counters[XMIT_WAIT], counters[VL0_XMIT_WAIT]) > 50 * 1_500_000, counters
    assert driver_count(0, "TxFlowStall,32") > 0
    clear()
    expect(status()[XMIT_WAIT], 0)


def error_info() -> bytes:
    return agent.get(ERROR_INFO, ONE, PORT_1)


def errors_are_counted_with_their_first_cause() -> None:
    clear()
    twin("fault", f"dcc-error,hfi=0,bit=55,code={BAD_SLID}", "dcc-error,hfi=0,bit=54,code=3", "dcc-error,hfi=0,bit=13,code=1")
    wanted = [IS_SET | BAD_SLID, IS_SET | 1, IS_SET | 3]
    eventually(lambda: [error_info()[at] for at in (RCV_INFO, UNCORRECTABLE_INFO, FM_CONFIG_INFO)] == wanted, "ErrorInfo")
    expect([status()[counter] for counter in (RCV_ERRORS, FM_CONFIG_ERRORS)], [1, 1])
    errors = struct.unpack_from(">16Q", agent.get(ERRORS, ONE, PORT_1 + struct.pack(">I", VLS_0_AND_15)))
    expect(errors[6:].count(1), 2)
    clear()
    expect(error_info()[RCV_INFO] & IS_SET, 0)


def a_packet_above_the_mtu_is_an_error_that_can_bounce_the_link() -> None:
    port = Agent(unit=0, sender=0, kind=Class.DIRECTED)
    links_down, mtus = driver_count(0, "SwLinkDown,32"), port.port_field("mtus")
    with pair(UC, units=(1, 0)) as (requester, responder):
        expect(port.change_port(mtus=0x4000_0000, error_action=1 << BAD_PACKET_LENGTH), 0)
        responder.post_receive(3000)
        requester.post(SEND, 3000)
        eventually(lambda: driver_count(0, "SwLinkDown,32") > links_down, "the bounce")
        eventually(lambda: "ACTIVE" in port_file(0, "state").read_text(), "the port")
        expect((error_info()[RCV_INFO], responder.poll()), (BAD_PACKET_LENGTH, []))
    expect(port.change_port(mtus=mtus, error_action=0), 0)


def wrong_requests_are_refused() -> None:
    other_port = struct.pack(">4Q", 0, 0, 0, 1 << 2)
    for method, attribute in ((GET, STATUS), (SET, CLEAR), (GET, DATA), (GET, ERRORS), (GET, ERROR_INFO), (SET, ERROR_INFO)):
        expect(agent.status(method, attribute, 2 * ONE, PORT_1), BAD_VALUE)
        assert attribute == STATUS or agent.status(method, attribute, ONE, other_port) == BAD_VALUE
    expect([agent.status(method, 0x77) for method in (GET, SET, 0x10)], [BAD_ATTRIBUTE, BAD_ATTRIBUTE, BAD_METHOD])
    expect(replace(agent, version=0x81).status(GET, CLASS_INFO), BAD_VERSION)


run(
    packets_are_counted_and_cleared,
    a_sender_without_link_credits_waits,
    errors_are_counted_with_their_first_cause,
    a_packet_above_the_mtu_is_an_error_that_can_bounce_the_link,
    wrong_requests_are_refused,
)
