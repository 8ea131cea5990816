"""The binary files of hfi1_0 in debugfs."""

import os
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from checks import driver_count, expect, run

FOLDER = Path("/sys/kernel/debug/hfi1/hfi1_0")
VENDOR_NAME, PAGE_SELECT = 148, 127
# The cable's address on I2C, and that it takes offsets of one byte.
CABLE = (1 << 8 | 0xA0) << 16


@contextmanager
def opened(name: str, mode: int = os.O_RDWR) -> Iterator[int]:
    file = os.open(FOLDER / name, mode)
    try:
        yield file
    finally:
        os.close(file)


def the_counters_are_those_of_sysfs() -> None:
    counts: dict[str, int] = {}
    for names, values in (("counter_names", "counters"), ("portcounter_names", "port1counters")):
        with opened(values, os.O_RDONLY) as file:
            counts.update(zip((FOLDER / names).read_text().splitlines(), memoryview(os.read(file, 1 << 16)).cast("Q")))
    expect(counts["TxPkt"], driver_count(0, "TxPkt"))
    assert counts["DcXmitPkts"] > 0


def the_cable_answers_by_page_and_on_the_bus() -> None:
    for name, base in (("qsfp1", 0), ("i2c1", CABLE)):
        with opened(name) as file:
            expect(os.pwrite(file, b"\0", base + PAGE_SELECT), 1)
            expect(os.pread(file, 8, base + VENDOR_NAME), b"hfi1-sim")
            assert "i2c chain 1" in (FOLDER / "asic_flags").read_text(), "an open file holds the bus"


def the_8051_shows_its_version_and_the_link_control_block_its_counters() -> None:
    version_field, replays = 4 * 0x0E, 0x350
    with opened("dc8051_memory", os.O_RDONLY) as file:
        expect(os.pread(file, 4, version_field)[2:], bytes([27, 1]))
    with opened("lcb") as file:
        for count in (5, 0):
            os.pwrite(file, struct.pack("<Q", count), replays)
            expect(os.pread(file, 8, replays), struct.pack("<Q", count))


def the_option_rom_is_protected_again_when_its_file_is_closed() -> None:
    def pins() -> str:
        return subprocess.check_output(["hfi1-sim", "regs", "--hfi", "0", "ASIC_GPIO_OUT"], text=True)

    protected = pins()
    with opened("exprom_wp") as file:
        os.write(file, b"0")
        os.write(file, b"1")
        assert pins() != protected
    expect(pins(), protected)


run(
    the_counters_are_those_of_sysfs,
    the_cable_answers_by_page_and_on_the_bus,
    the_8051_shows_its_version_and_the_link_control_block_its_counters,
    the_option_rom_is_protected_again_when_its_file_is_closed,
)
