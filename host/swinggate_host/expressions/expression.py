"""An expression as adapters' settings use it."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

from swinggate_host.expressions.code import Code
from swinggate_host.expressions.kernel import may_use_heap, write_kernel
from swinggate_host.expressions.number import Number
from swinggate_host.expressions.results import fit
from swinggate_host.expressions.syntax import Refusal, constant, names_in, read
from swinggate_host.expressions.translate import Root, TextValue, Translator, Value, index_in
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import Name
from swinggate_host.model.parts import Asset, Signal
from swinggate_host.model.settings import PointSettings


@dataclass(frozen=True)
class Expression:
    """`operands` always gives the signal for each of `names`."""

    key: str  # of the table being planned, for messages
    tree: ast.expr

    @property
    def names(self) -> list[str]:
        """The signals that it reads, as written: `point` or `asset.point`."""
        return names_in(self.tree)

    def as_condition(self) -> "Expression":
        """True wherever this is not 0."""
        return Expression(self.key, ast.IfExp(self.tree, constant(True), constant(False)))

    def add_result(
        self,
        builder: Builder,
        asset: Asset,
        point: str,
        operands: dict[str, Signal],
        settings: PointSettings | None = None,
    ) -> Signal:
        """Adds a point of the kind, resolution and range that the results need."""
        settings = settings or PointSettings()
        outcomes = self.outcomes(builder, operands)
        numbers = [outcome for outcome in outcomes if isinstance(outcome, Number | Root)]
        if numbers and len(numbers) < len(outcomes):
            raise builder.error(self.key, "some results are text and some are not. Put quotes round all, or none.")
        if not numbers:
            tables = {outcome.table for outcome in outcomes if isinstance(outcome, TextValue)}
            if len(tables) > 1:
                raise builder.error(self.key, "its result can come from only one text point. Use texts in quotes.")
            table = tables.pop() if tables else builder.add_table()
            with _explained(builder, self.key):
                for text in (outcome for outcome in outcomes if isinstance(outcome, str)):
                    index_in(table, text)
            return settings.add_to(builder, asset, point, kind="text", table=table)
        if all(isinstance(number, Number) and number.boolean for number in numbers):
            return settings.add_to(builder, asset, point, kind="boolean")
        result = settings.add_to(builder, asset, point)
        self.fit(builder, operands, result, settings.resolution)
        return result

    def fit(self, builder: Builder, operands: dict[str, Signal], result: Signal, resolution: Fraction | None) -> None:
        """Gives a number point the range that the results need, and a resolution unless one is given."""
        plain = {signal: replace(signal, auto_range=False) for signal in operands.values()}
        numbers, usual = (
            [outcome for outcome in self.outcomes(builder, each) if isinstance(outcome, Number | Root)]
            for each in (operands, {name: plain[signal] for name, signal in operands.items()})
        )
        wished = builder.wished_resolutions.get(result.name)
        result.auto_range = False
        if not fit(result, numbers, usual, list(self._own(operands).values()), resolution, wished) and not resolution:
            builder.auto_range(result)

    def compile(self, builder: Builder, operands: dict[str, Signal], target: Signal) -> Name:
        """Defines `kernel(rows)`, which fills in the target in each row from FIRST to STOP that is not a gap.

        The result is absent if every operand is. It is bad if only some are, if any is bad, or if it has no value
        that fits. Otherwise it has the flags of all its operands.
        """
        operands = self._own(operands)
        with _explained(builder, self.key):
            kernel = builder.define(partial(write_kernel, self.tree, operands, target))
            if not builder.target.replay and may_use_heap(self.tree, operands, target):
                builder.warn(
                    self.key,
                    "some values need more than 32 bits here, as logarithms and trigonometry always do. Those rows "
                    "are exact, but slower, and use the heap. Narrower `min` and `max`, or a coarser `resolution`, "
                    "may avoid that.",
                )
        return kernel

    def outcomes(self, builder: Builder, operands: dict[str, Signal]) -> list[Value]:
        """The form of each branch's result. It refuses what makes no sense for these operands."""
        outcomes: list[Value] = []
        # Signals of different assets may share a place, and the translator tells them apart by place.
        places = {signal: 2 * index for index, signal in enumerate(dict.fromkeys(operands.values()))}
        apart = {name: replace(signal, at=places[signal]) for name, signal in self._own(operands).items()}
        with _explained(builder, self.key):
            Translator(Code(0), apart).outcomes(self.tree, outcomes.append)
        return outcomes

    def _own(self, operands: dict[str, Signal]) -> dict[str, Signal]:
        return {name: operands[name] for name in self.names}


def parse_expression(builder: Builder, key: str, text: str) -> Expression:
    with _explained(builder, key):
        return Expression(key, read(text))


@contextmanager
def _explained(builder: Builder, key: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise builder.error(key, str(refusal)) from None
