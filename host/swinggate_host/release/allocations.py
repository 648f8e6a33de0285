"""Builds a plan's gateway on the desktop, and prices each object that it makes as a 32-bit MicroPython would."""

import ast
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from swinggate.core.gateway import Hardware
from swinggate.maths.integers import SMALL
from swinggate_host.plan.planner import Plan

BLOCK = 16  # the heap's unit, and the head of most objects
WORD = 4
LATE_ATTRIBUTES = 4  # that an object may gain once it runs
SLOTS_PER_ENTRY = 1.3  # a full table grows by about this


@dataclass(frozen=True)
class Allocation:
    key: str  # of the table that causes it; "" for the router, and for what only start-up needs
    size: int


class _Absent:
    """Stands in for the hardware, and for all that is made from it."""

    def __getattr__(self, name: str) -> "_Absent":
        return self

    def __setattr__(self, name: str, value: object) -> None:
        pass

    def __neg__(self) -> int:
        """As an address, it is never aligned."""
        return 1

    def __call__(self, *arguments: object, **options: object) -> "_Absent":
        return self


def allocations_of(plan: Plan) -> list[Allocation]:
    """No adapter is started, so no plug-in runs."""
    builder = plan.builder
    gateway, literals = _built(plan)
    owners: list[tuple[str, object]] = [
        *zip((each.key for each in plan.adapters), gateway.router.adapters, strict=True),
        *zip((each.key for each in builder.assets), gateway.blocks, strict=True),
        *zip((each.key for each in builder.tables), gateway.labels, strict=True),
        *(("", each) for each in (gateway, gateway.router, literals)),
    ]
    seen = {id(owner) for _, owner in owners}
    return [Allocation(key, -(-size // BLOCK) * BLOCK) for key, owner in owners for size in _sizes(owner, seen)]


def _built(plan: Plan) -> tuple[Any, list[object]]:
    """The gateway, and every list, tuple and dict that the plan passed to make it."""
    literals: list[object] = []

    def keep(literal: object) -> object:
        literals.append(literal)
        return literal

    class Keeping(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            self.generic_visit(node)
            is_literal = isinstance(node, ast.List | ast.Tuple | ast.Dict)
            return ast.Call(ast.Name("keep", ast.Load()), [node], []) if is_literal else node  # type: ignore[list-item]

    tree = ast.parse(plan.source)
    Keeping().visit(tree.body[-1])
    names: dict[str, Any] = {"keep": keep}
    exec(compile(ast.fix_missing_locations(tree), "<plan>", "exec"), names)
    hardware: Any = Hardware(lambda: 0, 1)
    hardware.machine = hardware.rp2 = hardware.console = hardware.load = _Absent()
    return names["build"](hardware), literals


def _sizes(value: object, seen: set[int]) -> Iterator[int]:
    """Of the value's own blocks, and those of all that it holds and that is not yet seen."""
    held: list[object] = []
    match value:
        case int():
            yield from () if -SMALL <= value <= SMALL else (BLOCK, value.bit_length() // 8 + 2)
        case bytes() | bytearray() | array():
            yield from (BLOCK, memoryview(value).nbytes)
        case str():
            yield from (BLOCK, len(value.encode()) + 1)
        case float() | memoryview():
            yield BLOCK
        case tuple():
            held = list(value)
            yield WORD * (2 + len(value))
        case list():
            held = value
            yield from (BLOCK, 2 * WORD * len(value))  # it grows by doubling, or was first laid out in a call frame
        case dict():
            held = [*value, *value.values()]
            yield from (BLOCK, _table_size(len(value)))
        case _ if type(value).__module__.startswith("swinggate."):
            held = list(vars(value).values())
            yield from (BLOCK, _table_size(len(held) + LATE_ATTRIBUTES))
    for each in held:
        if id(each) not in seen:
            seen.add(id(each))
            yield from _sizes(each, seen)


def _table_size(entries: int) -> int:
    return int(2 * WORD * SLOTS_PER_ENTRY * entries)
