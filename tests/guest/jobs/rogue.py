"""A process with a user context that sends under a wrong job key and fills its mapped pages with nonsense."""

import ctypes
import fcntl
import mmap
import os
import random
import struct
import time

HALTED = 1 << 11
device = os.open("/dev/hfi1_0", os.O_RDWR)


def ioctl(number, direction, argument=b""):
    buffer = bytearray(argument)
    fcntl.ioctl(device, direction << 30 | len(buffer) << 16 | 0x1B00 | number, buffer or 0)
    return buffer


def quadwords(token, size, protection):
    """The driver's token is the page to map, plus the place in it."""
    library = ctypes.CDLL(None)
    library.mmap.restype = ctypes.c_void_p
    offset = ctypes.c_uint64(token & ~0xFFF)
    address = library.mmap(None, ctypes.c_size_t(size), protection, mmap.MAP_SHARED, device, offset)
    assert address != ctypes.c_void_p(-1).value
    return ctypes.cast(address + (token & 0xFFF), ctypes.POINTER(ctypes.c_uint64))


def await_credit_word(wanted):
    deadline = time.monotonic() + 30
    while not wanted(credit_word[0]):
        assert time.monotonic() < deadline, hex(credit_word[0])
        time.sleep(0.01)


def send(key):
    """One block at the start of the ring, to a context that nobody has, asking for the credit back."""
    pbc = struct.pack("<Q", 16 | 1 << 25)
    headers = struct.pack(">HHHHBBHII", 2, 3, 15, 2, 0xC0, 0, 0x8001, 0x80009F, 0)
    for index, value in enumerate(struct.unpack("<8Q", pbc + headers + struct.pack("<II28x", 1 << 30, key))):
        packet_starts[index] = value


def restart_after_halt():
    await_credit_word(lambda word: word & HALTED)
    ioctl(0xEC, 0)
    await_credit_word(lambda word: not word & HALTED)


ioctl(0xE1, 3, struct.pack("<IIHH16s", 6 << 16 | 3, 0, 0, 0, os.urandom(16)))
credits, _, _, context = struct.unpack_from("<4H", ioctl(0xE2, 1, bytes(40)), 22)
job_key, credit_token, start_token, buffer_token, register_token = struct.unpack_from(
    "<8xH6x3Q24xQ", ioctl(0xE3, 1, bytes(120))
)
credit_word = quadwords(credit_token, 4096, mmap.PROT_READ)
packet_starts = quadwords(start_token, credits * 64, mmap.PROT_WRITE)
packet_rests = quadwords(buffer_token, credits * 64, mmap.PROT_WRITE)
registers = quadwords(register_token, 4096, mmap.PROT_READ | mmap.PROT_WRITE)
ioctl(0xEB, 1, struct.pack("<H", 0x8001))
print("send context", context)

send(job_key ^ 1)
restart_after_halt()

nonsense = random.Random(1)
for page, size in ((packet_starts, credits * 8), (packet_rests, credits * 8), (registers, 512)):
    for index in nonsense.sample(range(size), min(size, 2000)):
        page[index] = nonsense.getrandbits(64)
restart_after_halt()

send(job_key)
await_credit_word(lambda word: word & 0xFFF == 1)
print("survived")
