import ast
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from swinggate.core.labels import LONGEST_LABEL
from swinggate.filters.label import NO_MATCH
from swinggate_host.expressions import Expression, parse_expression
from swinggate_host.expressions.operands import Evaluating
from swinggate_host.expressions.syntax import constant
from swinggate_host.model.builder import Builder
from swinggate_host.model.settings import Meta, Text

MOST_RULES = 32


class LabelFilter(Evaluating):
    """Labels each reading of an asset by rules on the latest values of any signals.

    The label is missing while any signal in any rule is bad or stale.
    """

    type: Literal["label"]
    point: Text = "label"
    """The new point's name."""
    rules: Annotated[dict[Text, str], Field(min_length=1, max_length=MOST_RULES)]
    """A table of labels, each with its condition. The first that is true wins."""
    default: Text = "unknown"
    """The label where no rule is true."""
    keep_previous: bool = False
    """Where no rule is true, keep the previous label. The default then applies only until the first match."""
    meta: Meta = {}
    """Your own metadata for the new point, for `where` and `group_by`."""

    def plan(self, builder: Builder) -> None:
        rules = [parse_expression(builder, f"rules.{label}", text) for label, text in self.rules.items()]
        names = {name: rule.key for rule in rules for name in rule.names}
        operands = self.operands(builder, names, hold=True)
        for rule in rules:
            rule.as_condition().outcomes(builder, operands.signals)  # so that a mistake is blamed on its own rule
        for label in (*self.rules, self.default):
            if len(label.encode()) > LONGEST_LABEL:
                key = "default" if label == self.default else "rules"
                raise builder.error(key, f"the longest label is {LONGEST_LABEL} bytes. Shorten {label[:20]!r}...")
        table = builder.add_table([*self.rules, self.default])
        result = builder.add_signal(operands.asset, self.point, kind="text", table=table, meta=dict(self.meta))

        default = table.index_of(self.default)
        tree: ast.expr = constant(NO_MATCH if self.keep_previous else default)
        for label, rule in reversed([*zip(self.rules, rules, strict=True)]):
            tree = ast.IfExp(rule.tree, constant(table.index_of(label)), tree)
        index = replace(result, kind="number", table=None, low=NO_MATCH)
        kernel = Expression("rules", tree).compile(builder, operands.signals, index)
        if self.keep_previous:
            operands.add_filter(builder, "label.LastingLabel", kernel, result.at, default, writes=result)
        else:
            operands.add_filter(builder, "compute.Compute", kernel, writes=result)
