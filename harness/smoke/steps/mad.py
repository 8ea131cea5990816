"""Management datagrams to an HFI's agents, through libibumad."""

import ctypes
import itertools
import struct
from dataclasses import dataclass
from enum import IntEnum
from functools import cache

from checks import expect, lid_of, port_file

GET, SET = 1, 2
BAD_VERSION, BAD_METHOD, BAD_ATTRIBUTE, BAD_VALUE = 0x4, 0x8, 0xC, 0x1C
OPA = 0x80
# An attribute's modifier for one port or one block.
ONE = 1 << 24
UMAD_HEADER_BYTES = 64
MAD_BYTES = 2048
PERMISSIVE_LID = 0xFFFF


class Class(IntEnum):
    SUBNET = 0x01
    PERFORMANCE = 0x04
    DIRECTED = 0x81


class Attribute(IntEnum):
    NODE_DESCRIPTION = 0x10
    NODE_INFO = 0x11
    PORT_INFO = 0x15
    PKEYS = 0x16
    SL_TO_SC = 0x17
    VL_ARBITRATION = 0x18
    SM_INFO = 0x20
    LED = 0x31
    CABLE = 0x32
    AGGREGATE = 0x80
    SC_TO_SL = 0x82
    SC_TO_VL = 0x84
    SC_TO_NEIGHBOUR_VL = 0x85
    PORT_STATE = 0x87
    BUFFER_CONTROL = 0x8A
    CONGESTION_INFO = 0x8B
    CONGESTION_LOG = 0x8F
    CONGESTION_SETTING = 0x90
    CONGESTION_TABLE = 0x91


# The offsets and formats of PortInfo's fields.
PORT_INFO = dict(
    lid=(0, "I"), states=(19, "B"), protection_and_lmc=(22, "B"), sm_sl=(23, "B"), operational_vls=(25, "B"),
    m_key_violations=(30, "H"), reregister=(47, "B"), speeds=(50, "H"), widths=(56, "H"), downgrades=(62, "H"),
    error_action=(92, "I"), m_key_lease=(98, "H"), sm_lid=(108, "I"), m_key=(112, "Q"), mtus=(128, "I"),
)

umad = ctypes.CDLL("libibumad.so.3")
transactions = itertools.count(1)


@cache
def open_agent(unit: int, kind: Class, version: int) -> tuple[int, int]:
    handle = umad.umad_open_port(f"hfi1_{unit}".encode(), 1)
    return handle, umad.umad_register(handle, kind, version, 0, None)


@dataclass
class Agent:
    """The agent of the HFI `unit`, as `sender` reaches it. A directed `route` has the port of each hop."""

    unit: int
    sender: int
    kind: Class = Class.SUBNET
    m_key: int = 0
    version: int = OPA
    route: bytes = b""
    timeout_ms: int = 10_000

    def ask(self, method: int, attribute: int, modifier: int = 0, data: bytes = b"") -> tuple[int, bytes] | None:
        """The status and the data of the answer, if one comes."""
        # libibumad ignores a P_Key until it has opened a port.
        handle, agent = open_agent(self.sender, self.kind, self.version)
        is_directed = self.kind == Class.DIRECTED
        header = struct.pack(">BBBB3xB", OPA, self.kind, self.version, method, len(self.route))
        header += struct.pack(">QH2xI", next(transactions), attribute, modifier)
        if self.kind != Class.PERFORMANCE:
            header += struct.pack(">Q", self.m_key)
        if is_directed:
            header += b"\xff" * 8 + (b"\0" + self.route).ljust(136, b"\0")
        buffer = ctypes.create_string_buffer(bytes(UMAD_HEADER_BYTES) + header + data, UMAD_HEADER_BYTES + MAD_BYTES)
        qp, qkey = (1, 0x80010000) if self.kind == Class.PERFORMANCE else (0, 0)
        umad.umad_set_addr(buffer, PERMISSIVE_LID if is_directed else lid_of(self.unit), qp, 0, qkey)
        pkeys = [port_file(self.sender, f"pkeys/{index}").read_text().strip() for index in range(3)]
        umad.umad_set_pkey(buffer, pkeys.index("0xffff"))
        expect(umad.umad_send(handle, agent, buffer, MAD_BYTES, self.timeout_ms, 0), 0)
        expect(umad.umad_recv(handle, buffer, ctypes.byref(ctypes.c_int(MAD_BYTES)), -1), agent)
        if umad.umad_status(buffer) != 0:
            return None
        answer = buffer.raw[UMAD_HEADER_BYTES:]
        return int.from_bytes(answer[4:6]) & 0x7FFF, answer[len(header) :]

    def status(self, method: int, attribute: int, modifier: int = 0, data: bytes = b"") -> int | None:
        answer = self.ask(method, attribute, modifier, data)
        return answer and answer[0]

    def succeed(self, method: int, attribute: int, modifier: int, data: bytes) -> bytes:
        answer = self.ask(method, attribute, modifier, data)
        assert answer and answer[0] == 0, f"attribute {attribute:#x} gave {answer and hex(answer[0])}"
        return answer[1]

    def get(self, attribute: int, modifier: int = 0, data: bytes = b"") -> bytes:
        return self.succeed(GET, attribute, modifier, data)

    def set(self, attribute: int, modifier: int, data: bytes) -> bytes:
        return self.succeed(SET, attribute, modifier, data)

    def port_field(self, name: str) -> int:
        offset, form = PORT_INFO[name]
        return struct.unpack_from(">" + form, self.get(Attribute.PORT_INFO, ONE), offset)[0]

    def change_port(self, modifier: int = 0, **fields: int) -> int | None:
        """Sets these fields of PortInfo, and gives the status. The port's state stays unless it is among them."""
        info = bytearray(self.get(Attribute.PORT_INFO, ONE)[:512])
        for name, value in ({"states": 0} | fields).items():
            offset, form = PORT_INFO[name]
            struct.pack_into(">" + form, info, offset, value)
        return self.status(SET, Attribute.PORT_INFO, ONE | modifier, bytes(info))

    def set_congestion_control(self, is_on: bool) -> None:
        """Each BECN on SL 0 then adds to the sender's delay, and is logged."""
        delays = [10 * index * is_on for index in range(64)]
        self.set(Attribute.CONGESTION_TABLE, ONE, struct.pack(">65H", 63, *delays))
        first_sl = struct.pack(">BxHBB", 4 * is_on, 1000, 2 * is_on, 0)
        self.set(Attribute.CONGESTION_SETTING, 0, struct.pack(">IH", is_on, 0) + first_sl)

    def congestion_events(self) -> int:
        """How often a BECN has taken the delay above its threshold, since the last call."""
        return int.from_bytes(self.get(Attribute.CONGESTION_LOG)[2:4])
