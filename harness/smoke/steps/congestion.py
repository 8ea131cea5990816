"""Congestion control, with the marks that a fault puts on packets."""

import struct

from checks import eventually, expect, faults, port_file, run
from mad import ONE, Agent, Attribute, Class
from verbs import RC, READ, SEND, UC, UD, pair, transfer


def marks_come_back(units: tuple[int, int], kinds: tuple[int, ...]) -> None:
    """Each transport's sender hears of the marks on its packets, with or without a look ahead in the queue."""
    sender = Agent(unit=units[0], sender=units[0], kind=Class.DIRECTED)
    sender.set_congestion_control(True)
    with faults("fecn"):
        for prescan in ("on", "off"):
            for unit in units:
                port_file(unit, "CCMgtA/cc_prescan").write_text(prescan)
                expect(port_file(unit, "CCMgtA/cc_prescan").read_text().strip(), prescan)
            # Without a look ahead, the driver answers the marks of RC only.
            for kind in kinds if prescan == "on" else (RC,):
                with pair(kind, units=units, with_grh=prescan == "on") as (requester, _):
                    sender.congestion_events()
                    transfer(requester, *[(SEND, 2000)] * 4, *[(READ, 20000)] * (kind == RC))
                    eventually(sender.congestion_events, f"a congestion event of transport {kind}, prescan {prescan}")
    sender.set_congestion_control(False)


def every_transport_hears_of_its_marks() -> None:
    marks_come_back((0, 1), (RC, UC, UD))


def sysfs_shows_the_tables_of_the_agent() -> None:
    agent = Agent(unit=1, sender=0)
    agent.set_congestion_control(True)
    table = struct.unpack_from(">65H", agent.get(Attribute.CONGESTION_TABLE, ONE))
    expect(struct.unpack_from("<64H", port_file(1, "CCMgtA/cc_table_bin").read_bytes()), table[:64])
    expect(port_file(1, "CCMgtA/cc_setting_bin").read_bytes()[6], agent.get(Attribute.CONGESTION_SETTING)[6])
    agent.set_congestion_control(False)


if __name__ == "__main__":
    run(every_transport_hears_of_its_marks, sysfs_shows_the_tables_of_the_agent)
