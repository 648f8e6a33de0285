from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from swinggate_host.adapters.concentrating import Concentrating, child_name, in_frame
from swinggate_host.expressions import Expression, parse_expression
from swinggate_host.model.builder import Builder
from swinggate_host.model.parts import Signal
from swinggate_host.model.selectors import find_signal
from swinggate_host.model.settings import PointSettings


class CalculatedPoint(PointSettings):
    expression: str
    """What it is, from a frame's signals and the points above it."""


def _as_table(written: object) -> object:
    return {"expression": written} if isinstance(written, str) else written


class Calculation(Concentrating):
    """Expressions over time-aligned frames, which may hold signals of several assets."""

    takes_batches: ClassVar[bool] = True
    knows_decades: ClassVar[bool] = True

    type: Literal["calculation"]
    points: Annotated[
        dict[str, Annotated[CalculatedPoint, BeforeValidator(_as_table, json_schema_input_type=CalculatedPoint | str)]],
        Field(min_length=1),
    ]
    """Its results, by name: each an expression, or a table that has one."""

    def plan(self, builder: Builder) -> None:
        expressions = {
            point: parse_expression(builder, f"points.{point}", settings.expression)
            for point, settings in self.points.items()
        }
        keys: dict[str, str] = {}  # where each signal is first named
        for place, expression in enumerate(expressions.values()):
            earlier = list(expressions)[:place]
            keys |= {name: expression.key for name in expression.names if name not in earlier and name not in keys}
        if not keys:
            raise builder.error("points", "no expression reads a signal, so there would be no frames. Name one.")
        groups = self.groups(builder, self.select(builder))
        # A group that has none of the operands is about something else.
        groups = {group: own for group, own in groups.items() if any(_named(own, name) for name in keys)} or groups
        children = {
            group: {name: _operand(builder, own, name, key) for name, key in keys.items()}
            for group, own in groups.items()
        }
        for group, operands in children.items():
            self._plan_child(builder, child_name(self.asset_name, group), expressions, operands)

    def _plan_child(
        self, builder: Builder, name: str, expressions: dict[str, Expression], operands: dict[str, Signal]
    ) -> None:
        signals = list(dict.fromkeys(operands.values()))
        results = self.add_results(builder, name, signals)
        placed = in_frame(signals)
        known = {name: placed[signals.index(signal)] for name, signal in operands.items()}
        kernels = []
        for number, (point, expression) in enumerate(expressions.items(), 1):
            result = expression.add_result(builder, results, point, known, self.points[point])
            target = replace(result, at=placed[-1].at + 2 * number)
            kernels.append(expression.compile(builder, known, target))
            known[point] = target
        path = "swinggate.actions.calculation.Calculation"
        self.add_concentrator(builder, path, signals, results, kernels, spare=len(kernels))


def _named(signals: list[Signal], name: str) -> list[Signal]:
    return [signal for signal in signals if name in (signal.name, signal.point)]


def _operand(builder: Builder, selected: list[Signal], name: str, key: str) -> Signal:
    """From the selection if it can be, so that each child of a collection reads its own."""
    own = _named(selected, name)
    return own[0] if len(own) == 1 else find_signal(builder, name, key)
