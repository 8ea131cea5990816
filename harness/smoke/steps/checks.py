"""What the programs of the steps share: running their checks, setting faults, and reading sysfs."""

import os
import re
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

# Whether the kernel has lockdep, as common.sh tells.
IS_SLOW = os.environ.get("SLOWNESS", "1") != "1"
# A kernel with KASAN, on an emulated CPU, needs a good part of this. TID RDMA waits 64 times a queue pair's timeout.
PATIENCE_SECONDS = 150 if IS_SLOW else 60


def run(*checks: Callable[[], None]) -> NoReturn:
    """Runs the checks that the command line names, or else all. The exit code is 1 if any has failed."""
    by_name = {check.__name__: check for check in checks}
    failures = []
    for name in sys.argv[1:] or by_name:
        start = time.monotonic()
        try:
            by_name[name]()
            print(f"ok {name} {time.monotonic() - start:.1f} s", flush=True)
        except Exception as error:
            frames = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
            failures.append(f"FAIL {name}: {error!r} at {' '.join(frames[1:])}")
    print(*failures, sep="\n", flush=True)
    # At a normal exit pyverbs frees its objects in any order, and may crash.
    os._exit(1 if failures else 0)


def expect[T](actual: T, wanted: T) -> None:
    assert actual == wanted, f"{actual!r:.200} is not {wanted!r:.200}"


def eventually[T](probe: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.002)
    return found


def twin(*arguments: str) -> str:
    return subprocess.run(["hfi1-sim", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def faults(*texts: str) -> Iterator[None]:
    """The faults are set meanwhile, and each must fire."""
    numbers = re.findall(r"^fault (\d+)", twin("fault", *texts), re.MULTILINE)
    try:
        yield
        shown = twin("fault", "show")
        for number, text in zip(numbers, texts, strict=True):
            assert re.search(rf"^fault {number} .*fired: [1-9]", shown, re.MULTILINE), f"{text} has not fired"
    finally:
        for number in numbers:
            twin("fault", "clear", number)


def port_file(unit: int, name: str) -> Path:
    return Path(f"/sys/class/infiniband/hfi1_{unit}/ports/1/{name}")


def lid_of(unit: int) -> int:
    return int(port_file(unit, "lid").read_text(), 0)


def driver_count(unit: int, name: str) -> int:
    """A counter of the port. The kernel keeps its value for 10 ms."""
    time.sleep(0.02)
    return int(port_file(unit, f"hw_counters/{name}").read_text())
