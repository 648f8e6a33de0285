"""Known answers from the compiled kernels, so that a faulty compiler or a wrong architecture stores no wrong data.

The door and the CRC are tried only if the plan has loaded them.
"""

from __future__ import annotations

import sys
from array import array
from typing import Any

from swinggate.actions.door.state import BASE_TOLERANCE, MAX_INTERVAL, POINT, SCALE, SETTINGS
from swinggate.core.block import FILLED, POINTS, STOP, Block
from swinggate.core.clock import TICK_MASK, elapsed
from swinggate.core.points import POINT_TICK, RECORD, RECORDS, USED, VALUE, Points
from swinggate.maths.integers import SMALL, multiply_divide
from swinggate.shim import micropython, ptr32


@micropython.viper
def _operands_survive(index: int, operand: int, table: ptr32) -> int:
    """Some compilers scale an index, or negate an operand, in its own register."""
    loaded = table[index]
    negated = -operand
    return (loaded >> 1) + 100 * index + 1000 * operand + 10000 * negated


def _crc_frame(module: Any) -> bytes:
    wire = module.Wire(9)
    wire.begin(ord("1"), 0)
    wire.add(b"23456789", 0, 8)
    return bytes(wire.buffer[: wire.end()])


class _Router:
    def __init__(self) -> None:
        self.points = Points(128)

    def send(self) -> None:
        pass


def _kept(module: Any) -> list[tuple[int, int]]:
    block = Block(1, 6)
    for tick, value in enumerate((0, 0, 0, -10, -20, -30)):
        block.rows[block.add(0, tick, 0) + POINTS] = value
    block.rows[STOP] = block.rows[FILLED]
    settings = [0] * SETTINGS  # which is a strict door
    settings[POINT] = POINTS
    settings[SCALE] = settings[BASE_TOLERANCE] = 1
    settings[MAX_INTERVAL] = SMALL
    door = module.Door(6, [settings], [])
    door.router = _Router()
    door.process(block)
    door.flush()
    records = door.router.points.records
    return [(records[at + POINT_TICK], records[at + VALUE]) for at in range(RECORDS, records[USED], RECORD)]


def _expect(kernel: str, answer: object, known: object) -> None:
    if answer != known:
        raise RuntimeError(f"self-test: {kernel} gave {answer}, not {known}. Deploy again, with a current swinggate")


def check() -> None:
    _expect("indexing", _operands_survive(1, 3, array("i", [0, -8, 0, 0, 0])), -26904)
    _expect("elapsed", elapsed(1, 5, 0, TICK_MASK), 6)
    _expect("multiply_divide", multiply_divide(-123456789, 987654321, 0, 1000000007), -121932631)
    if module := sys.modules.get("swinggate.outputs.wire"):
        _expect("the CRC", _crc_frame(module), b"\x00\x0e123456789\x26\x39\xf4\xcb\x00")
    if module := sys.modules.get("swinggate.actions.door"):
        _expect("the door", _kept(module), [(0, 0), (2, 0), (5, -30)])
