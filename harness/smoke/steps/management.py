"""The subnet management agent of hfi1_1, asked from hfi1_0 across the switch."""

import struct
from dataclasses import replace
from pathlib import Path

from checks import eventually, expect, faults, lid_of, port_file, run
from mad import BAD_ATTRIBUTE, BAD_METHOD, BAD_VALUE, GET, ONE, SET, Agent, Attribute

agent = Agent(unit=1, sender=0)
DEVICE = Path("/sys/class/infiniband/hfi1_1")


def the_node_describes_itself() -> None:
    expect(agent.get(Attribute.NODE_INFO)[16:24].hex(":", 2), (DEVICE / "node_guid").read_text().strip())
    description = (DEVICE / "node_desc").read_text().strip()
    for text in ("another name", description):
        (DEVICE / "node_desc").write_text(text)
        expect(agent.get(Attribute.NODE_DESCRIPTION)[:64].rstrip(b"\0").decode(), text)
    expect(agent.port_field("lid"), lid_of(1))
    expect(agent.get(Attribute.PORT_STATE, ONE)[3], 0x54)
    expect(agent.get(Attribute.CABLE, 148 << 19 | 7 << 13)[:8], b"hfi1-sim")
    expect(agent.get(Attribute.CABLE, 0 << 19 | 63 << 13)[0], 0x0D)
    assert agent.get(Attribute.CONGESTION_INFO)[2] > 0, "the table of delays has no blocks"


def each_table_keeps_what_is_set() -> None:
    for attribute, modifier, offset, value in (
        (Attribute.PKEYS, ONE, 6, b"\x80\x05"),
        (Attribute.SL_TO_SC, 0, 5, b"\x00"),
        (Attribute.SC_TO_SL, 0, 5, b"\x03"),
        (Attribute.VL_ARBITRATION, ONE, 2, b"\x01\x08"),
        (Attribute.VL_ARBITRATION, ONE | 1 << 16, 0, b"\x00\x08"),
        (Attribute.BUFFER_CONTROL, ONE, 2, b"\x00\x00\x01\x00\x00\x00\x00\x40\x00\x00"),
        (Attribute.LED, ONE, 0, b"\x80"),
    ):
        old = agent.get(attribute, modifier)[:256]
        for data in (old[:offset] + value + old[offset + len(value) :], old):
            agent.set(attribute, modifier, data)
            expect(agent.get(attribute, modifier)[:16], data[:16])


def an_aggregate_gives_what_its_parts_give() -> None:
    parts = [(Attribute.SC_TO_VL, ONE), (Attribute.SC_TO_NEIGHBOUR_VL, ONE), (Attribute.SL_TO_SC, 0)]
    request = b"".join(struct.pack(">HHI32x", attribute, 4, modifier) for attribute, modifier in parts)
    answer = agent.get(Attribute.AGGREGATE, len(parts), request)
    for index, part in enumerate(parts):
        expect(answer[40 * index + 8 : 40 * index + 40], agent.get(*part)[:32])
    unknown = struct.pack(">HHI8x", 0x7777, 1, 0)
    for method in (GET, SET):
        expect(agent.status(method, Attribute.AGGREGATE, 1, unknown), BAD_ATTRIBUTE)
        expect(agent.status(method, Attribute.AGGREGATE, 0), BAD_VALUE)


def wrong_requests_are_refused() -> None:
    without_set = {Attribute.NODE_DESCRIPTION, Attribute.NODE_INFO, Attribute.CABLE, Attribute.CONGESTION_LOG}
    ignores_modifier = {Attribute.SM_INFO, Attribute.AGGREGATE, Attribute.CONGESTION_INFO, Attribute.CONGESTION_SETTING}
    for attribute in set(Attribute) - ignores_modifier:
        modifier = 100 << 19 | 63 << 13 if attribute == Attribute.CABLE else 0xFF00_00FF
        expect((attribute, agent.status(GET, attribute, modifier)), (attribute, BAD_VALUE))
        wanted = BAD_ATTRIBUTE if attribute in without_set else BAD_VALUE
        expect((attribute, agent.status(SET, attribute, modifier)), (attribute, wanted))
    for method in (GET, SET):
        expect(agent.status(method, Attribute.SM_INFO), BAD_ATTRIBUTE)
        expect(agent.status(method, Attribute.PKEYS, 0), BAD_VALUE)
        expect(agent.status(method, Attribute.VL_ARBITRATION, ONE | 9 << 16), BAD_VALUE)
    expect(agent.status(SET, Attribute.VL_ARBITRATION, ONE | 2 << 16), BAD_ATTRIBUTE)
    expect(agent.status(SET, Attribute.PKEYS, ONE), BAD_VALUE)
    expect(agent.status(SET, Attribute.SC_TO_VL, ONE), BAD_VALUE)
    expect(agent.status(0x10, Attribute.NODE_INFO), BAD_METHOD)
    for fields in (
        dict(lid=1 << 24), dict(sm_lid=1 << 24), dict(lid=0), dict(sm_lid=0), dict(widths=0x10), dict(downgrades=0x10),
        dict(speeds=0x40), dict(operational_vls=9), dict(states=0x70),
    ):
        expect((fields, agent.change_port(**fields)), (fields, BAD_VALUE))
    expect(port_file(1, "state").read_text(), "4: ACTIVE\n")


def the_port_takes_new_settings() -> None:
    for name, value in (("protection_and_lmc", 0x40), ("sm_sl", 1), ("downgrades", 0xF), ("mtus", 0x4000_0000)):
        old = agent.port_field(name)
        for setting in (value, old):
            expect(agent.change_port(**{name: setting}), 0)
            expect(agent.port_field(name), setting)
    expect(agent.change_port(reregister=agent.port_field("reregister") | 0x80), 0)


def a_downgrade_that_the_port_does_not_allow_bounces_the_link() -> None:
    def await_state(state: str) -> None:
        eventually(lambda: state in port_file(1, "state").read_text(), state)

    for allowed in (0x8, 0):
        expect(agent.change_port(downgrades=allowed), 0)
        with faults("lane-loss,hfi=1"):
            await_state("DOWN")
        await_state("ACTIVE")


def a_key_locks_the_agent() -> None:
    key = 0x1234
    expect(agent.change_port(m_key=key, m_key_lease=60, protection_and_lmc=0x80), 0)
    owner = replace(agent, m_key=key)
    try:
        # The manager lacks the key too, so each of its answers to a trap causes another. Hence the haste.
        expect(replace(agent, timeout_ms=100).status(GET, Attribute.PORT_INFO, ONE), None)
        eventually(lambda: owner.port_field("m_key_violations"), "a violation")
    finally:
        expect(owner.change_port(m_key=0, m_key_lease=0, protection_and_lmc=0, m_key_violations=0), 0)
    expect(agent.port_field("m_key_violations"), 0)


run(
    the_node_describes_itself,
    each_table_keeps_what_is_set,
    an_aggregate_gives_what_its_parts_give,
    wrong_requests_are_refused,
    the_port_takes_new_settings,
    a_key_locks_the_agent,
    a_downgrade_that_the_port_does_not_allow_bounces_the_link,
)
