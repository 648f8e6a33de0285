import ast
from dataclasses import replace
from fractions import Fraction
from typing import Literal

from swinggate_host.expressions import Expression
from swinggate_host.expressions.syntax import constant
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import Call, Name
from swinggate_host.model.parts import Signal
from swinggate_host.model.settings import Number, Positive, Selecting, full_turn


class ScaleFilter(Selecting):
    """Replaces each selected number with `value * scale + offset`."""

    type: Literal["scale"]
    scale: Number = Fraction(1)
    """The factor."""
    offset: Number = Fraction(0)
    """Added after scaling, so it is in the new unit."""
    unit: str | None = None
    """The new unit. The default is to keep the old one."""
    resolution: Positive | None = None
    """The step of the new values. The default is exact where that fits 32 bits, and otherwise 0.001 or finer."""

    def plan(self, builder: Builder) -> None:
        if not self.scale:
            raise builder.error("scale", "0 would leave nothing of the values. Give another factor.")
        for asset, signals in self.numbers(builder).items():
            kernels = [kernel for signal in signals if (kernel := self._rewrite(builder, signal))]
            call = Call("swinggate.filters.compute.Compute", asset, kernels, None)
            builder.add_adapter(call, reads=signals, rewrites=signals, knows_decades=True)

    def _rewrite(self, builder: Builder, signal: Signal) -> Name | None:
        """Gives the signal its new meaning. It needs no kernel if the stored integers can stay as they are."""
        scaled = ast.BinOp(ast.Name("value"), ast.Mult(), constant(self.scale))
        expression = Expression("scale", ast.BinOp(scaled, ast.Add(), constant(self.offset)))
        old = replace(signal)
        if self.unit is not None:
            signal.unit = self.unit
        if signal.unit != old.unit and full_turn(signal.unit):
            signal.wrap = full_turn(signal.unit)
        elif old.wrap:
            signal.wrap = old.wrap * abs(self.scale)
        expression.fit(builder, {"value": old}, signal, self.resolution)
        signal.rounded |= old.rounded
        signal.rewritten = True
        signal.from_boot &= not self.offset
        step = old.resolution * self.scale
        same_steps = signal.resolution == step and signal.auto_range >= old.auto_range
        if same_steps and signal.bias * step == old.bias * step + self.offset:
            return None
        return expression.compile(builder, {"value": old}, signal)
