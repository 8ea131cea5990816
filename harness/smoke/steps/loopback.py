"""Ports that are their own neighbours. No manager reaches them, so this program activates them."""

import struct

from checks import eventually, expect, lid_of, port_file, run
from congestion import marks_come_back
from mad import ONE, Agent, Attribute, Class
from verbs import RC

CONFIGURATION_STARTS = 1 << 9
ARMED, ACTIVE = 3, 4
ONLY_VL0_HAS_8K = 0x6000_0000
FIRST_16B_LID = 0x1_0001


def activate(first_lid: int = 2) -> None:
    for unit in (0, 1):
        port = Agent(unit=unit, sender=unit, kind=Class.DIRECTED)
        lid = first_lid + unit
        expect(port.change_port(CONFIGURATION_STARTS, lid=lid, sm_lid=lid, operational_vls=1, mtus=ONLY_VL0_HAS_8K), 0)
        buffers = bytearray(port.get(Attribute.BUFFER_CONTROL, ONE)[:132])
        struct.pack_into(">H", buffers, 4, 1024)
        port.set(Attribute.BUFFER_CONTROL, ONE, bytes(buffers))
        port.set(Attribute.VL_ARBITRATION, ONE, b"\x00\x08")
        expect(port.change_port(states=ARMED), 0)
        # The port must first hear its own message that it is Armed.
        eventually(lambda: port.change_port(states=ACTIVE) == 0, "the port")
        expect((port_file(unit, "state").read_text(), lid_of(unit)), ("4: ACTIVE\n", first_lid + unit))


def activate_with_extended_lids() -> None:
    activate(FIRST_16B_LID)


def management_takes_16b() -> None:
    for unit in (0, 1):
        neighbour = Agent(unit=unit, sender=unit, kind=Class.DIRECTED, route=b"\x01")
        expect(neighbour.port_field("lid"), FIRST_16B_LID + unit)


def congestion_takes_16b() -> None:
    # The driver looks ahead only for 9B packets, so UC and UD hear of no mark.
    marks_come_back((0, 0), (RC,))


run(activate, activate_with_extended_lids, management_takes_16b, congestion_takes_16b)
