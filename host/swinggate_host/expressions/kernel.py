"""Writes the function that runs an expression over a block's rows."""

import ast
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import count

from swinggate.core.block import FIRST, POINTS, STOP, WIDTH
from swinggate.maths.decades import DECADES
from swinggate.quality import ABSENT, BAD, NO_READING
from swinggate_host.expressions.code import FAILED, TOO_LARGE, Code
from swinggate_host.expressions.results import has_range
from swinggate_host.expressions.syntax import Refusal
from swinggate_host.expressions.translate import Translator
from swinggate_host.expressions.viper_code import USUAL_STEPS, ViperCode
from swinggate_host.model.parts import HIGHEST, LOWEST, Signal

MOST_LOCALS = 90  # an Arm function has room for little more
_VARIABLE = re.compile(r"\bn\d+\b")


def write_kernel(tree: ast.expr, operands: Mapping[str, Signal], target: Signal, name: str) -> str:
    """Viper does the rows that 32 bits suffice for. If there can be others, it returns each for big integers to do."""
    exact = _statements(Code(target.at), tree, operands, target)
    fast = ViperCode(target.at)
    _check_operands(fast, [*dict.fromkeys(signal.at for signal in operands.values())], target.at)
    if any(signal.auto_range for signal in operands.values()):
        fast.gives_up = True
        fast.branch(f"flags & {DECADES}", ["return at"])
    _statements(fast, tree, operands, target)
    fast.emit(f"rows[at + {target.at + 1}] = flags", "at += width")
    loop = [
        f"    width = rows[{WIDTH}]",
        f"    while at < rows[{STOP}]:",
        *(f"        {line}" for line in _sharing_variables(fast.lines)),
    ]
    if not fast.gives_up:
        head = ["@micropython.viper", f"def {name}(rows: ptr32):", f"    at = rows[{FIRST}]", "    flags = 0"]
        return "\n".join([*sorted(fast.imports), *head, *loop])
    flags = " | ".join(dict.fromkeys(f"rows[at + {signal.at + 1}]" for signal in operands.values())) or "0"
    return "\n".join(
        [
            *sorted(fast.imports | exact.imports),
            "@micropython.viper",
            f"def {name}_narrow(rows: ptr32, at: int) -> int:",
            "    flags = 0",
            *loop,
            "    return 0",
            f"def {name}_wide(rows, at):",
            f"    flags = ({flags}) & {~DECADES}",
            *(f"    {line}" for line in _sharing_variables(exact.lines)),
            f"    rows[at + {target.at + 1}] = flags",
            f"def {name}(rows):",
            f"    at = {name}_narrow(rows, rows[{FIRST}])",
            "    while at:",
            f"        {name}_wide(rows, at)",
            f"        at = {name}_narrow(rows, at + rows[{WIDTH}])",
        ]
    )


def may_use_heap(tree: ast.expr, operands: Mapping[str, Signal], target: Signal) -> bool:
    """For values in their declared ranges, or of a usual size where there is none."""
    code = ViperCode(target.at)
    code.expects_small_quotients = not all(map(has_range, operands.values()))
    _statements(code, tree, {name: _usual(signal) for name, signal in operands.items()}, target)
    return code.gives_up


def _usual(signal: Signal) -> Signal:
    if has_range(signal):
        return signal
    centre = LOWEST if signal.bias == -LOWEST else 0
    return replace(signal, low=max(LOWEST, centre - USUAL_STEPS), high=min(HIGHEST, centre + USUAL_STEPS))


def _statements(code: Code, tree: ast.expr, operands: Mapping[str, Signal], target: Signal) -> Code:
    translator = Translator(code, operands)
    translator.outcomes(tree, partial(translator.store, target))
    return code


def _sharing_variables(lines: list[str]) -> list[str]:
    """Renames variables to use few. No statement jumps back within a row, so each is free after its last mention."""
    last = {name: number for number, line in enumerate(lines) for name in _VARIABLE.findall(line)}
    slots: dict[str, int] = {}
    for number, line in enumerate(lines):
        for name in _VARIABLE.findall(line):
            if name not in slots:
                taken = {slot for other, slot in slots.items() if last[other] >= number}
                slots[name] = next(slot for slot in count() if slot not in taken)
    if max(slots.values(), default=0) >= MOST_LOCALS:
        raise Refusal(TOO_LARGE)
    return [_VARIABLE.sub(lambda match: f"n{slots[match[0]]}", line) for line in lines]


def _check_operands(code: Code, places: list[int], target_at: int) -> None:
    """A result is absent if all its operands are, and bad if any is unusable. Else it gets all their flags."""
    flags = [f"rows[at + {at + 1}]" for at in places]
    is_gap = f"rows[at + {POINTS + 1}] & {NO_READING}"
    code.branch(is_gap, code.next_row)
    if not places:
        return
    code.emit(f"flags = {' | '.join(flags)}")
    with code.aside() as unusable:
        if places != [target_at]:  # a value that is changed in place keeps its own reason
            result = f"rows[at + {target_at + 1}]"
            code.branch(f"{' & '.join(flags)} & {ABSENT}", [f"{result} = {ABSENT}"], [f"{result} = {FAILED}"])
        code.emit(*code.next_row)
    code.branch(f"flags & {BAD | ABSENT}", unusable)
