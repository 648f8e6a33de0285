"""Writes each block's pass: the calls that take its rows through its readers, as straight machine code.

In bytecode, the calls and look-ups round a door cost ten times the door's own work on one sample. A pass calls the
kernel of each KernelAdapter directly, and leaves all that is unusual to the adapter or to `Router.carry_on`.
"""

from importlib import import_module
from textwrap import indent

from swinggate.core.adapter import KernelAdapter
from swinggate.maths.integers import SMALL
from swinggate_host.model.code import Name
from swinggate_host.model.parts import Asset, PlannedAdapter

IMPORT = "from swinggate.core.block import Block, rows_in, take"

# Viper cannot bind an exception to a local, since Python then sets that to None.
_PASS = """\
    @micropython.viper
    def deliver(self):
        global failure
        router, rows, records, {names} = self.parts
        count = int(take(rows))
        if count:
            at = 0
            try:
{steps}
            except Exception as failure:
                router.carry_on(self, at, failure)
                return
            router.carry_on(self, at, None)
"""
_KERNEL = """\
result = int(kernel_{n}(state_{n}, rows, records))
if result >> 31:
    reader_{n}.process(self)
elif result:
    router.send()
"""
_PLAIN_KERNEL = "kernel_{n}(state_{n}, rows, records)\n"
_METHOD = "reader_{n}.process(self)\n"
_COUNT = f"reader_{{n}}.processed = int(reader_{{n}}.processed) + count & {SMALL}\n"
_RECOUNT = "count = int(rows_in(rows))\nif not count:\n    return\n"


class Passes:
    """Blocks whose readers are of the same kinds share one class, and so its code."""

    def __init__(self) -> None:
        self._classes: dict[str, str] = {}  # by their source

    def class_for(self, readers: list[PlannedAdapter]) -> str:
        if not readers:
            return "Block"
        names = [name for number, reader in enumerate(readers) for name in _parts(reader, number)]
        source = _PASS.format(names=", ".join(names), steps=indent(_steps(readers), " " * 16))
        return self._classes.setdefault(source, f"Pass_{len(self._classes)}")

    def definitions(self) -> list[str]:
        return [IMPORT, *(f"class {name}(Block):\n{source}" for source, name in self._classes.items())]


def parts_of(asset: Asset, readers: list[PlannedAdapter], router: Name) -> tuple[Name, ...]:
    """What its pass unpacks."""
    own = [path for number, reader in enumerate(readers) for path in _parts(reader, number).values()]
    return tuple(map(Name, [router.text, f"{asset.variable.text}.rows", f"{router.text}.points.records", *own]))


def _parts(reader: PlannedAdapter, number: int) -> dict[str, str]:
    """The pass's names for them, and the plan's."""
    attributes = ("kernel", "state") if _is_one_kernel(reader) else ()
    variable = reader.variable.text
    return {f"reader_{number}": variable} | {f"{each}_{number}": f"{variable}.{each}" for each in attributes}


def _is_one_kernel(reader: PlannedAdapter) -> bool:
    assert reader.call
    return getattr(import_module(reader.call.module), reader.call.name).process is KernelAdapter.process


def _steps(readers: list[PlannedAdapter]) -> str:
    """One turn of a loop, so that a reader that is stopped can break out of it."""
    steps = ""
    for number, reader in enumerate(readers):
        is_filter, is_kernel = reader.role == "filter", _is_one_kernel(reader)
        step = "if not reader_{n}.running:\n    break\n"
        step += (_METHOD if not is_kernel else _PLAIN_KERNEL if is_filter else _KERNEL) + _COUNT
        if reader is not readers[-1]:
            step += _RECOUNT * (is_filter and not is_kernel) + f"at = {number + 1}\n"  # such a filter may drop rows
        steps += step.format(n=number)
    return "while True:\n" + indent(steps + "return", " " * 4)
