"""A value while it is being compiled: an exact fraction whose parts are the variables of generated code."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from math import gcd, lcm

from swinggate.maths.exact import MOST_BITS
from swinggate_host.expressions.code import Int, product_range
from swinggate_host.expressions.syntax import Refusal

Term = tuple[Int, ...]  # one variable, or the product of two


@dataclass(frozen=True)
class Number:
    """(sum of coefficient * term, plus constant) / divisor. A divisor is above 0."""

    terms: dict[Term, Fraction] = field(default_factory=dict)
    constant: Fraction = Fraction(0)
    divisor: Int | None = None
    boolean: bool = False

    def __post_init__(self) -> None:
        for part in (self.constant, *self.terms.values()):
            if max(part.numerator.bit_length(), part.denominator.bit_length()) > MOST_BITS:
                raise Refusal(f"its constants pass {MOST_BITS} bits. Use smaller powers.")

    @property
    def is_constant(self) -> bool:
        return not self.terms and not self.divisor

    @property
    def unit(self) -> Fraction:
        """What the part above the divisor is always a whole multiple of."""
        return common_unit([*self.terms.values(), self.constant])

    def times(self, factor: Fraction | int) -> Number:
        terms = {term: coefficient * factor for term, coefficient in self.terms.items() if factor}
        return Number(terms, self.constant * factor, self.divisor)

    def range(self) -> tuple[Fraction, Fraction]:
        low = high = self.constant
        for term, coefficient in self.terms.items():
            ends = [coefficient * end for end in (product_range(*term) if term[1:] else (term[0].low, term[0].high))]
            low, high = low + min(ends), high + max(ends)
        divisors = (self.divisor.low, self.divisor.high) if self.divisor else (1,)
        return min(low / each for each in divisors), max(high / each for each in divisors)


def fixed(value: Fraction | int) -> Number:
    return Number(constant=Fraction(value))


def multiple(variable: Int, unit: Fraction | int = 1) -> Number:
    return Number({(variable,): Fraction(unit)})


def common_unit(values: Iterable[Fraction]) -> Fraction:
    """The largest that divides them all, or 1 if all are 0."""
    values = list(values)
    unit = Fraction(gcd(*(each.numerator for each in values)), lcm(*(each.denominator for each in values)))
    return unit or Fraction(1)
