"""Exact arithmetic on fractions whose parts are the variables of generated code.

Constants and resolutions stay on the host, as the coefficients of a sum, until a comparison or a rounding needs code.
That is why `x * 1.8 + 32 > 100` costs one comparison of the stored integer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from math import ceil, floor, gcd, lcm

from swinggate.exact import MOST_BITS
from swinggate_host.expressions.code import (
    ALWAYS,
    NEVER,
    Code,
    Int,
    ViperCode,
    fits,
    negation,
    partial_sums,
    product_range,
)
from swinggate_host.expressions.syntax import Refusal
from swinggate_host.plan.model import LOWEST

Term = tuple[Int, ...]  # one variable, or the product of two
HALF = Fraction(1, 2)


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
    return Fraction(gcd(*(each.numerator for each in values)), lcm(*(each.denominator for each in values))) or Fraction(
        1
    )


class Arithmetic:
    def __init__(self, code: Code) -> None:
        self.code = code

    def add(self, a: Number, b: Number) -> Number:
        divisor = a.divisor
        if a.divisor != b.divisor:
            divisor = self._common_divisor(a, b)
            a, b = self._over(a, b.divisor), self._over(b, a.divisor)
        terms = {term: a.terms.get(term, Fraction(0)) + b.terms.get(term, 0) for term in a.terms | b.terms}
        return Number({term: each for term, each in terms.items() if each}, a.constant + b.constant, divisor)

    def subtract(self, a: Number, b: Number) -> Number:
        return self.add(a, b.times(-1))

    def multiply(self, a: Number, b: Number) -> Number:
        divisor = self._common_divisor(a, b)
        if not a.terms or not b.terms:
            return replace(a.times(b.constant) if a.terms else b.times(a.constant), divisor=divisor)
        first = self._numerator(a, a.unit)
        second = first if a == b else self._numerator(b, b.unit)
        return Number({(first, second): a.unit * b.unit}, divisor=divisor)

    def divide(self, a: Number, b: Number) -> Number:
        code = self.code
        a = replace(self._over(a, b.divisor), divisor=a.divisor)
        if not b.terms:
            code.fail_if(NEVER if b.constant else ALWAYS)
            return a.times(1 / (b.constant or Fraction(1)))
        below = self._numerator(b, b.unit)
        code.fail_if(code.equal(below, 0))
        if below.low < 0:
            positive = code.at_least(below, 0)
            above = replace(a, divisor=None)
            a = replace(self.choose(positive, lambda: above, lambda: above.times(-1)), divisor=a.divisor)
            below = self._numerator(self.absolute(multiple(below)), Fraction(1))
        below = replace(below, low=max(1, below.low), high=max(1, below.high))
        return replace(a.times(1 / b.unit), divisor=code.product(a.divisor, below) if a.divisor else below)

    def absolute(self, value: Number) -> Number:
        low, high = value.range()
        if low >= 0 or high <= 0:
            return value.times(1 if low >= 0 else -1)
        signed = self._numerator(value, value.unit)
        result = self.code.assign(signed.text, 0, 0)
        with self.code.aside() as negative:
            flipped = self.code.total([(-1, replace(signed, low=min(-1, signed.low), high=-1))])
            self.code.emit(f"{result.text} = {flipped.text}")
        self.code.branch(self.code.at_most(signed, -1), negative)
        return Number({(replace(result, high=max(signed.high, flipped.high)),): value.unit}, divisor=value.divisor)

    def floor(self, value: Number, to_nearest: bool = False) -> Number:
        """To the nearest, a half goes up."""
        code = self.code
        if value.divisor:
            unit = value.unit
            a, b = self._factors(self._centred(value.times(1 / unit)), unit.numerator)
            divisor = code.total([(unit.denominator, value.divisor)])
            one, zero = code.literal(1), code.literal(0)
            bias = code.quotient(divisor, one, zero, code.literal(2)) if to_nearest else zero
            return multiple(code.quotient(a, b, bias, divisor))
        if lcm(*(each.denominator for each in value.terms.values())) == 1:
            return Number(value.terms, Fraction(floor(value.constant + HALF * to_nearest)))
        value = self._centred(value)
        unit = common_unit(value.terms.values())
        whole, rest = divmod(floor((value.constant + HALF * to_nearest) * unit.denominator), unit.denominator)
        a, b = self._factors(Number(value.terms).times(1 / unit), unit.numerator)
        quotient = code.quotient(a, b, code.literal(rest), code.literal(unit.denominator))
        return Number({(quotient,): Fraction(1)}, Fraction(whole))

    def integer(self, value: Number) -> Int:
        """Of a value that is whole by its form, as the result of `floor` is."""
        return self._numerator(value, Fraction(1))

    def fraction(self, value: Number) -> tuple[Int, Int]:
        """A numerator and a denominator."""
        scale = value.unit.denominator
        below = self.code.total([(scale, value.divisor)]) if value.divisor else self.code.literal(scale)
        return self._numerator(value, Fraction(1, scale)), below

    def not_negative(self, value: Number) -> str:
        value = replace(value, divisor=None)
        low, high = value.range()
        if low >= 0 or high < 0:
            return ALWAYS if low >= 0 else NEVER
        if self.code.is_viper and len(value.terms) == 1 and len(next(iter(value.terms))) == 2:
            # Dividing keeps the sign, and brings the product of two words back to one.
            steps = value.times(1 / common_unit(value.terms.values()))
            if not fits(*map(int, Number(steps.terms).range())):
                value = self.floor(steps.times(Fraction(1, 2**29)))
        variable, factor, constant = self._isolated(value)
        if factor > 0:
            return self.code.at_least(variable, ceil(-constant / factor))
        return self.code.at_most(variable, floor(-constant / factor))

    def is_zero(self, value: Number) -> str:
        if not value.terms:
            return NEVER if value.constant else ALWAYS
        variable, factor, constant = self._isolated(replace(value, divisor=None))
        return NEVER if constant % factor else self.code.equal(variable, int(-constant / factor))

    def negative(self, value: Number) -> str:
        return negation(self.not_negative(value))

    def choose(self, condition: str, then: Callable[[], Number], otherwise: Callable[[], Number]) -> Number:
        """Works out only the branch that is taken."""
        code = self.code
        with code.aside() as then_lines:
            a = then()
        with code.aside() as other_lines:
            b = otherwise()
        if condition in (ALWAYS, NEVER):
            code.branch(condition, then_lines, other_lines)
            return replace(a if condition == ALWAYS else b, boolean=a.boolean and b.boolean)
        unit = common_unit([*a.terms.values(), a.constant, *b.terms.values(), b.constant])
        with code.aside(then_lines):
            first = self._numerator(a, unit)
        with code.aside(other_lines):
            second = self._numerator(b, unit)

        def merged(x: Int, y: Int) -> Int:
            result = code.variable(min(x.low, y.low), max(x.high, y.high))
            then_lines.append(f"{result.text} = {x.text}")
            other_lines.append(f"{result.text} = {y.text}")
            return result

        one = code.literal(1)
        divisor = merged(a.divisor or one, b.divisor or one) if a.divisor or b.divisor else None
        result = Number({(merged(first, second),): unit}, divisor=divisor, boolean=a.boolean and b.boolean)
        code.branch(condition, then_lines, other_lines)
        return result

    def _common_divisor(self, a: Number, b: Number) -> Int | None:
        return self.code.product(a.divisor, b.divisor) if a.divisor and b.divisor else a.divisor or b.divisor

    def _over(self, value: Number, divisor: Int | None) -> Number:
        """Multiplies the part above the divisor, and leaves the divisor for the caller to replace."""
        if not divisor:
            return value
        return replace(self.multiply(replace(value, divisor=None), multiple(divisor)), divisor=value.divisor)

    def _isolated(self, value: Number) -> tuple[Int, Fraction, Fraction]:
        """As variable * factor + constant, with as little code as possible."""
        if len(value.terms) > 1:
            value = self._centred(value)
        factor = common_unit(value.terms.values()) * (1 if next(iter(value.terms.values())) > 0 else -1)
        return self._sum(Number(value.terms).times(1 / factor)), factor, value.constant

    def _factors(self, whole: Number, factor: int) -> tuple[Int, Int]:
        """Two integers whose product is `whole * factor`. Viper can divide that without ever holding it."""
        if len(whole.terms) == 1 and not whole.constant:
            [(term, coefficient)] = whole.terms.items()
            if len(term) == 2:
                a, b = sorted(term, key=lambda each: each.size)
                return self.code.total([(factor * int(coefficient), a)]), b
        return self._sum(whole), self.code.literal(factor)

    def _numerator(self, value: Number, unit: Fraction) -> Int:
        """The part above the divisor, counted in a unit that divides it."""
        whole = value.times(1 / unit)
        terms = [(int(coefficient), term[0]) for term, coefficient in whole.terms.items()]
        is_narrow = all(fits(*each) for each in partial_sums(terms, int(whole.constant)))
        return self._sum(whole if is_narrow else self._centred(whole))

    def _sum(self, whole: Number) -> Int:
        code = self.code
        terms = [(int(each), code.product(*term) if term[1:] else term[0]) for term, each in whole.terms.items()]
        return code.total(terms, int(whole.constant))

    def _centred(self, value: Number) -> Number:
        """Viper's guards are centred on 0, so unsigned registers must shed their bias first."""
        if not isinstance(self.code, ViperCode):
            return value
        terms: dict[Term, Fraction] = {}
        constant = value.constant
        for term, coefficient in value.terms.items():
            if len(term) == 1 and term[0].unsigned:
                term, constant = (self.code.unbiased(term[0]),), constant + coefficient * LOWEST
            terms[term] = terms.get(term, Fraction(0)) + coefficient
        return Number({term: each for term, each in terms.items() if each}, constant, value.divisor)
