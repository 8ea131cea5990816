"""Attaches gdb to a guest, and gives it each module's symbols before any of the module's code runs.

The files are beside this script: vmlinux, NAME.ko for each module, source-0, source-1 and so on, and QEMU's socket.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import gdb

FOLDER: Path = Path(__file__).parent

# The address of the text of each module whose symbols gdb has.
loaded: dict[str, int] = {}


def quoted(path: Path) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


def sections_of(module: gdb.Value) -> Iterator[tuple[str, int]]:
    """Yields the name and the address of each section, as /sys/module shows them."""
    attributes = module["sect_attrs"].dereference()
    if "nsections" in attributes.type.keys():
        for index in range(int(attributes["nsections"])):
            section = attributes["attrs"][index]
            yield section["battr"]["attr"]["name"].string(), int(section["address"])
        return
    # Linux 6.14 and later.
    entry = attributes["grp"]["bin_attrs"]
    while entry.dereference():
        yield entry.dereference()["attr"]["name"].string(), int(entry.dereference()["private"])
        entry += 1


def add_symbols(module: gdb.Value) -> None:
    name = module["name"].string()
    file = FOLDER / f"{name}.ko"
    if file.exists():
        sections = dict(sections_of(module))
        options = " ".join(f"-s {section} {address:#x}" for section, address in sections.items())
        gdb.execute(f"add-symbol-file {quoted(file)} {options}", to_string=True)
        loaded[name] = sections.get(".text", min(sections.values()))


def remove_symbols(module: gdb.Value) -> None:
    address = loaded.pop(module["name"].string(), None)
    if address is not None:
        gdb.execute(f"remove-symbol-file -a {address:#x}", to_string=True)


class ModuleHook(gdb.Breakpoint):
    """Calls `act` on the module that a function of the kernel gets as its first argument, and lets the guest go on."""

    def __init__(self, function: str, act: Callable[[gdb.Value], None]) -> None:
        # The kernel is not in memory yet when gdb first attaches.
        super().__init__(f"*{function}", type=gdb.BP_HARDWARE_BREAKPOINT, internal=True)
        self.act = act

    def stop(self) -> bool:
        self.act(gdb.parse_and_eval("(struct module *) $rdi"))
        return False


def present_modules() -> Iterator[gdb.Value]:
    """Yields the modules that are loaded already, as they are if gdb attaches for a second time."""
    head = (gdb.lookup_global_symbol("modules") or gdb.lookup_static_symbol("modules")).value().address
    offset = int(gdb.parse_and_eval("&((struct module *) 0)->list"))
    link = head["next"]
    while link != head:
        yield gdb.parse_and_eval(f"(struct module *) {int(link) - offset:#x}")
        link = link["next"]


def attach() -> None:
    gdb.execute("set breakpoint pending on")
    # The kernel's own scripts would be refused with a long warning.
    gdb.execute("set auto-load python-scripts off")
    gdb.execute(f"file {quoted(FOLDER / 'vmlinux')}", to_string=True)
    for source in sorted(FOLDER.glob("source-*"), reverse=True):
        gdb.execute(f"directory {quoted(source)}", to_string=True)
    gdb.execute(f"target remote {FOLDER / 'socket'}")
    ModuleHook("do_init_module", add_symbols)
    if gdb.lookup_static_symbol("free_module"):
        ModuleHook("free_module", remove_symbols)
    try:
        for module in present_modules():
            add_symbols(module)
    except gdb.MemoryError:
        print("The guest has not started. To stop in the probe: break init_one, then continue")


attach()
