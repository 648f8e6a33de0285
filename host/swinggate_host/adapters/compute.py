from typing import Literal

from swinggate_host.expressions import parse_expression
from swinggate_host.expressions.operands import Evaluating
from swinggate_host.model.builder import Builder
from swinggate_host.model.parts import HIDDEN
from swinggate_host.model.settings import PointSettings, Positive, Text


class Compute(Evaluating, PointSettings):
    """Adds a computed point to each reading of an asset."""

    type: Literal["compute"]
    point: Text
    """The new point's name."""
    expression: str
    """Its value: a number, true or false, or a text."""
    resolution: Positive | None = None
    """The step of its values. The default is exact where that fits 32 bits, and otherwise 0.001 or finer."""
    hold: bool = False
    """A point that the reading lacks stands for its latest value, for sources that send one point at a time."""

    def plan(self, builder: Builder) -> None:
        expression = parse_expression(builder, "expression", self.expression)
        operands = self.operands(builder, dict.fromkeys(expression.names, "expression"), self.hold, True)
        result = expression.add_result(builder, operands.asset, self.point, operands.signals, self)
        result.hidden = self.point.startswith(HIDDEN)
        kernel = expression.compile(builder, operands.signals, result)
        operands.add_filter(builder, "compute.Compute", kernel, writes=result)
