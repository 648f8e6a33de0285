from typing import Literal

from swinggate_host.expressions import parse_expression
from swinggate_host.expressions.operands import Evaluating, spare_point
from swinggate_host.model.builder import Builder


class Drop(Evaluating):
    """Drops the readings for which an expression is true, and counts them."""

    type: Literal["drop"]
    expression: str
    """The condition. A reading stays if the condition has no value, because a signal is bad, absent or stale."""

    def plan(self, builder: Builder) -> None:
        condition = parse_expression(builder, "expression", self.expression).as_condition()
        operands = self.operands(builder, dict.fromkeys(condition.names, "expression"), hold=False)
        verdict = builder.add_signal(operands.asset, spare_point(operands.asset), kind="boolean", hidden=True)
        kernel = condition.compile(builder, operands.signals, verdict)
        operands.add_filter(builder, "drop.Drop", kernel, verdict.at, counters=("dropped",))
