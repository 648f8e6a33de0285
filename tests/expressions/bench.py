"""Compiles an expression on its own, and runs it over rows of stored values."""

from array import array
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from swinggate.core.block import HEADER, POINTS, STOP, Block
from swinggate.maths.decades import load
from swinggate.quality import ABSENT, BAD
from swinggate_host.expressions import parse_expression
from swinggate_host.model.builder import Builder, Target
from swinggate_host.model.parts import Signal
from swinggate_host.model.settings import PointSettings
from swinggate_sim.loading import load_plan


@dataclass
class Compiled:
    builder: Builder
    operands: dict[str, Signal]
    result: Signal

    @property
    def source(self):
        """A module whose kernel is `generated_0`."""
        return "\n".join(["from swinggate.shim import micropython, ptr32", *self.builder.definitions, ""])

    def rows(self, stored):
        block = Block(len(self.operands) + 1, len(stored))
        for values in stored:
            at = block.add(0, 0, 0) + POINTS
            block.rows[at : at + 2 * len(values) : 2] = array("i", values)
        block.rows[STOP] = len(block.rows)
        return block.rows

    def results(self, rows):
        """Each row's value, or None where it is flagged."""
        result = self.result
        found = []
        for at in range(HEADER + result.at, len(rows), result.at + 2):
            value = result.table.known[rows[at]] if result.table else (load(rows, at) + result.bias) * result.resolution
            found.append(None if rows[at + 1] & (BAD | ABSENT) else value)
        return found

    def run(self, stored):
        rows = self.rows(stored)
        load_plan(self.source, {})["generated_0"](rows)
        return self.results(rows)

    def values(self, stored):
        pairs = zip(self.operands.items(), stored, strict=True)
        return {name: (each + signal.bias) * signal.resolution for (name, signal), each in pairs}


def compile_expression(text, resolution=None, **points):
    """Each of `points` gives fields of a Signal. Any other name is a point in steps of 0.001, with no range."""
    builder = Builder("test", "pico", Fraction(1, 1000), Path(), Target())
    asset = builder.add_asset("asset")
    expression = parse_expression(builder, "expression", text)
    facts = points | {name: {} for name in expression.names if name not in points}
    operands = {name: builder.add_signal(asset, name, **each) for name, each in facts.items()}
    result = expression.add_result(builder, asset, "result", operands, PointSettings(resolution=resolution))
    expression.compile(builder, operands, result)
    return Compiled(builder, operands, result)


def evaluate(text, resolution=None, **values):
    """With values in steps of 0.001."""
    compiled = compile_expression(text, resolution, **{name: {} for name in values})
    return compiled.run([[int(Fraction(str(value)) * 1000) for value in values.values()]])[0]
