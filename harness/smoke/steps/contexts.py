"""User contexts of hfi1_0, through the device file that PSM2 and OPX use."""

import ctypes
import errno
import fcntl
import mmap
import os
import select
import struct
from collections.abc import Callable
from enum import IntEnum
from typing import Self

from checks import eventually, expect, run, twin

PAGE = 4096
CHIP_REVISION = 0x03020711
HALTED = 1 << 11
FROZEN_EVENT, UNMAP_EVENT = 1 << 0, 1 << 5
library = ctypes.CDLL(None)
library.mmap.restype = ctypes.c_void_p


class Request(IntEnum):
    """The number of an ioctl, and above it whether it writes (1) and reads (2)."""

    ASSIGN = 3 << 30 | 0xE1
    CONTEXT_INFO = 1 << 30 | 0xE2
    USER_INFO = 1 << 30 | 0xE3
    TID_UPDATE = 3 << 30 | 0xE4
    TID_FREE = 3 << 30 | 0xE5
    RETURN_CREDITS = 0xE6
    RECEIVE = 1 << 30 | 0xE8
    POLL_TYPE = 1 << 30 | 0xE9
    ACK_EVENT = 1 << 30 | 0xEA
    SET_PKEY = 1 << 30 | 0xEB
    RESET = 0xEC
    TID_INVALID = 3 << 30 | 0xED


class Context:
    def __init__(self, sharers: int = 0, job: bytes = bytes(16)) -> None:
        self.file = os.open("/dev/hfi1_0", os.O_RDWR)
        self.ask(Request.ASSIGN, struct.pack("<IIHH16s", 6 << 16 | 3, 0, sharers, 1, job))
        info = self.ask(Request.CONTEXT_INFO, bytes(40))
        self.number, self.part, _, _, _, _, self.send_context = struct.unpack_from("<7H", info, 16)
        self.revision, *self.tokens = struct.unpack("<I12x13Q", self.ask(Request.USER_INFO, bytes(120)))
        self.mappings: list[int] = []
        self.credits, self.events = self.map(0), self.map(7)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for address in self.mappings:
            library.munmap(ctypes.c_void_p(address), PAGE)
        os.close(self.file)

    def ask(self, request: Request, argument: bytes = b"") -> bytes:
        buffer = bytearray(argument)
        fcntl.ioctl(self.file, request | len(buffer) << 16 | 0x1B00, buffer or 0)
        return bytes(buffer)

    def map(self, token: int) -> ctypes.c_uint64:
        """The first word of an area. The driver's token is the page to map, plus the place in it."""
        page, place = divmod(self.tokens[token], PAGE)
        address = library.mmap(None, PAGE, mmap.PROT_READ, mmap.MAP_SHARED, self.file, ctypes.c_uint64(page * PAGE))
        assert address != ctypes.c_void_p(-1).value
        self.mappings.append(address)
        return ctypes.c_uint64.from_address(address + place)

    def exchange_tids(self, request: Request, tids: list[int], memory: mmap.mmap | None = None) -> list[int]:
        array = (ctypes.c_uint32 * 1024)(*tids)
        start, size = (ctypes.addressof(ctypes.c_char.from_buffer(memory)), len(memory)) if memory else (0, 0)
        answer = self.ask(request, struct.pack("<QQII", start, ctypes.addressof(array), len(tids), size))
        return array[: struct.unpack("<16xI4x", answer)[0]]


def error_of(action: Callable[[], object]) -> int | None:
    try:
        action()
    except OSError as error:
        return error.errno
    return None


def two_processes_of_a_job_share_a_context() -> None:
    job = os.urandom(16)
    with Context(2, job) as first, Context(2, job) as second, Context() as other:
        expect((second.number, first.part, second.part), (first.number, 0, 1))
        assert other.number != first.number
        expect(first.revision, CHIP_REVISION)
        expect(error_of(lambda: Context(2, job)), errno.EBUSY)


def unmapped_pages_lose_their_tids() -> None:
    with Context() as context:
        kept, unmapped = (mmap.mmap(-1, 16 * PAGE) for _ in range(2))
        tids = [context.exchange_tids(Request.TID_UPDATE, [], memory) for memory in (kept, unmapped)]
        unmapped.close()
        assert context.events.value & UNMAP_EVENT
        expect(sorted(context.exchange_tids(Request.TID_INVALID, [])), sorted(tids[1]))
        expect(context.exchange_tids(Request.TID_FREE, tids[1]), tids[1])
        expect(error_of(lambda: context.exchange_tids(Request.TID_FREE, tids[1][:1])), errno.EBADF)


def a_context_starts_again_after_a_halt_and_after_a_freeze() -> None:
    with Context() as context:
        for fault in (f"context-error,hfi=0,context={context.send_context}", "freeze,hfi=0"):
            twin("fault", fault)
            eventually(lambda: context.credits.value & HALTED or context.events.value & FROZEN_EVENT, "the halt")
            context.ask(Request.RESET)
            context.ask(Request.ACK_EVENT, struct.pack("<Q", FROZEN_EVENT))
            context.ask(Request.RETURN_CREDITS)
            expect((context.credits.value & HALTED, context.events.value & FROZEN_EVENT), (0, 0))


def an_idle_context_has_nothing_to_read_and_takes_no_management_key() -> None:
    with Context() as context:
        for is_on in (0, 1):
            context.ask(Request.RECEIVE, struct.pack("<i", is_on))
        for urgent_or_any in (0, 1):
            context.ask(Request.POLL_TYPE, struct.pack("<i", urgent_or_any))
            expect(select.select([context.file], [], [], 0.01)[0], [])
        for pkey, error in ((0xFFFF, errno.EINVAL), (0x8077, errno.ENOENT), (0x8001, None)):
            expect(error_of(lambda: context.ask(Request.SET_PKEY, struct.pack("<H", pkey))), error)


run(
    two_processes_of_a_job_share_a_context,
    unmapped_pages_lose_their_tids,
    a_context_starts_again_after_a_halt_and_after_a_freeze,
    an_idle_context_has_nothing_to_read_and_takes_no_management_key,
)
