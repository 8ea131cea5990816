"""Asks the subnet administrator from hfi1_1 for paths and groups, and prints each answer without its LIDs."""

import ctypes
import struct
from pathlib import Path

GET, SET, DELETE = 1, 2, 0x15
PATH, MEMBER = 0x35, 0x38
# Each field's bits in the component mask, its offset and its format.
FIELDS = {
    PATH: dict(service=(0x3, 0, "Q"), dgid=(0x4, 8, "16s"), sgid=(0x8, 24, "16s"), dlid=(0x10, 40, "H"),
               slid=(0x20, 42, "H"), hops=(0x200, 47, "B"), tclass=(0x400, 48, "B"), paths=(0x1800, 49, "B"),
               pkey=(0x2000, 50, "H"), qos=(0x4000, 52, "H"), sl=(0x8000, 52, "H"), mtu=(0x30000, 54, "B"),
               rate=(0xC0000, 55, "B"), life=(0x300000, 56, "B")),
    MEMBER: dict(mgid=(0x1, 0, "16s"), gid=(0x2, 16, "16s"), qkey=(0x4, 32, "I"), mtu=(0x30, 38, "B"),
                 only_mtu=(0x20, 38, "B"), tclass=(0x40, 39, "B"), pkey=(0x80, 40, "H"), rate=(0x300, 42, "B"),
                 life=(0xC00, 43, "B"), sl=(0x1000, 44, "I"), hops=(0x4000, 47, "B"), state=(0x10000, 48, "B")),
}


def port(unit, name):
    return Path(f"/sys/class/infiniband/hfi1_{unit}/ports/1/{name}").read_text().strip()


gids = [bytes.fromhex(port(unit, "gids/0").replace(":", "")) for unit in range(3)]
lids = [int(port(unit, "lid"), 0) for unit in range(3)]
umad = ctypes.CDLL("libibumad.so.3")
handle = umad.umad_open_port(b"hfi1_1", 1)
agent = umad.umad_register(handle, 3, 2, 0, None)
transactions = iter(range(1, 1000))


def ask(title, method, attribute, **fields):
    record, mask = bytearray(200), 0
    for name, value in fields.items():
        bits, offset, form = FIELDS[attribute][name]
        mask |= bits
        struct.pack_into(">" + form, record, offset, value)
    mad = struct.pack(">BBBB4xQH6x24xQ", 1, 3, 2, method, next(transactions), attribute, mask) + record
    buffer = ctypes.create_string_buffer(bytes(64) + mad, 4096)
    umad.umad_set_addr(buffer, int(port(1, "sm_lid"), 0), 1, 0, 0x80010000)
    umad.umad_set_pkey(buffer, 2)
    assert umad.umad_send(handle, agent, buffer, 256, 5000, 3) == 0
    assert umad.umad_recv(handle, buffer, ctypes.byref(ctypes.c_int(4000)), -1) == agent
    assert umad.umad_status(buffer) == 0, f"{title}: no answer"
    status, answer = buffer.raw[68:70].hex(), bytearray(buffer.raw[120:184 if attribute == PATH else 169])
    if status == "0000" and attribute == PATH:
        answer[40:44] = struct.pack(">HH", *map(lids.index, struct.unpack_from(">HH", answer, 40)))
    print(f"{title}: {status}", answer.hex() if status == "0000" and method != DELETE else "")


ends = dict(sgid=gids[1], dgid=gids[0])
stranger = gids[0][:-1] + b"\x77"
for title, fields in {
    "by GID": ends,
    "to the same edge or another": dict(ends, dgid=gids[2]),
    "to itself": dict(ends, dgid=gids[1]),
    "by LID": dict(slid=lids[1], dlid=lids[2]),
    "between others": dict(sgid=gids[0], dlid=lids[2]),
    "as IPoIB asks": dict(ends, tclass=0, paths=1, pkey=0x8001),
    "as rdma_cm asks": dict(ends, service=0x106_4E51, paths=0x81, pkey=0x8001, qos=0),
    "limited": dict(ends, pkey=1),
    "for management": dict(ends, pkey=0x7FFF),
    "in no partition": dict(ends, pkey=0x8005),
    "on an unused SL": dict(ends, sl=1),
    "of another class": dict(ends, tclass=4),
    "of another QoS": dict(ends, qos=0x10),
    "through a router": dict(ends, hops=3),
    "with a small MTU": dict(ends, mtu=0x84),
    "with too large an MTU": dict(ends, mtu=0x07),
    "slow and brief": dict(ends, rate=0x83, life=0x45),
    "to a stranger": dict(ends, dgid=stranger),
    "to no GUID": dict(ends, dgid=gids[0][:8] + bytes(8)),
    "to no LID": dict(slid=lids[1], dlid=999),
    "from a stranger": dict(ends, sgid=stranger),
    "from no LID": dict(slid=999, dlid=lids[0]),
    "from nobody": dict(dgid=gids[0]),
}.items():
    ask("path " + title, GET, PATH, **fields)

broadcast = dict(mgid=bytes.fromhex("ff12401b8001000000000000ffffffff"), gid=gids[1], state=1)
own = dict(broadcast, mgid=bytes.fromhex("ff12401b800100000000000000000777"))
new = dict(own, qkey=0x1234, pkey=0x8001, sl=0, tclass=0)
for title, method, fields in [
    ("join broadcast", SET, dict(broadcast, pkey=0x8001)),
    ("join with a wrong Q_Key", SET, dict(broadcast, qkey=7)),
    ("join with a limited P_Key", SET, dict(broadcast, pkey=1)),
    ("join with a wrong SL", SET, dict(broadcast, sl=1 << 28)),
    ("join with the right MTU and rate", SET, dict(broadcast, mtu=0x84, rate=0x8F)),
    ("join with a larger MTU", SET, dict(broadcast, mtu=0x85)),
    ("join with a smaller MTU than the largest", SET, dict(broadcast, mtu=0x47)),
    ("join with an MTU but no selector", SET, dict(broadcast, only_mtu=4)),
    ("join at another rate", SET, dict(broadcast, rate=0x90)),
    ("join as nothing", SET, dict(broadcast, state=0)),
    ("join as a send-only full member", SET, dict(broadcast, state=8)),
    ("join as a stranger", SET, dict(broadcast, gid=stranger)),
    ("join without a GID", SET, dict(broadcast, gid=bytes(16))),
    ("leave broadcast", DELETE, broadcast),
    ("leave it again", DELETE, broadcast),
    ("join a group that is not there", SET, own),
    ("create with too few fields", SET, dict(mgid=own["mgid"], gid=gids[1], state=1, qkey=1)),
    ("create as a mere sender", SET, dict(new, state=4)),
    ("create in no partition", SET, dict(new, pkey=0x8005)),
    ("create on an unused SL", SET, dict(new, sl=1 << 28)),
    ("create with no multicast GID", SET, dict(new, mgid=gids[0])),
    ("create", SET, new),
    ("join another port to it", SET, dict(own, gid=gids[2], state=2)),
    ("leave as its last full member", DELETE, own),
    ("join it once it has gone", SET, own),
    ("create as IPoIB does", SET, dict(new, mtu=0x84, rate=0x8F, hops=0xFF, tclass=3)),
    ("leave that", DELETE, own),
]:
    ask(title, method, MEMBER, **fields)
