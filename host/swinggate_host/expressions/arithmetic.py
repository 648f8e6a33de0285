"""Exact arithmetic on `Number`s, which writes code only where it must.

Constants and resolutions stay on the host, as the coefficients of a sum, until a comparison or a rounding needs code.
That is why `x * 1.8 + 32 > 100` costs one comparison of the stored integer.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from math import ceil, floor, lcm, prod

from swinggate.maths.integers import SMALL
from swinggate_host.expressions.code import ALWAYS, NEVER, Code, Int, fits, negation, partial_sums
from swinggate_host.expressions.number import Number, Term, common_unit, multiple
from swinggate_host.expressions.viper_code import MOST_PRODUCTS, USUAL_STEPS, Pair, ViperCode
from swinggate_host.model.parts import LOWEST

ROOT_SCALES = sorted(2**twos * 5**fives for twos in range(8) for fives in range(8))
HALF = Fraction(1, 2)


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
        above = Number(Number(value.terms).times(unit.denominator).terms, Fraction(rest))
        if isinstance(code, ViperCode) and len(above.terms) > 1 and self._needs_pair(above):
            quotient = code.pair_quotient(self._pair(above), unit.denominator)
        else:
            a, b = self._factors(Number(value.terms).times(1 / unit), unit.numerator)
            quotient = code.quotient(a, b, code.literal(rest), code.literal(unit.denominator))
        return Number({(quotient,): Fraction(1)}, Fraction(whole))

    def floor_root(self, square: Number) -> Number:
        """The root of what is not negative, rounded down."""
        # Scaled by a square that clears its denominators, it needs no division before the root.
        scale = next((each for each in ROOT_SCALES if (square.unit * each * each).denominator == 1), 0)
        whole = square.times(scale * scale)
        if isinstance(self.code, ViperCode) and not square.divisor and self._needs_pair(whole):
            return self.floor(multiple(self.code.pair_root(self._pair(whole)), Fraction(1, scale)))
        return multiple(self.code.square_root(self.integer(self.floor(square))))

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
        steps = value.times(1 / common_unit(value.terms.values()))
        if self._needs_pair(steps):
            return self.code.at_least(self._pair(self.floor(steps))[0], 0)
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

    def _needs_pair(self, whole: Number) -> bool:
        """Whether one word would be too narrow for values of a usual size. Comparing one variable never needs more."""
        if not isinstance(self.code, ViperCode) or len(whole.terms) > MOST_PRODUCTS:
            return False
        sizes = (abs(each) * prod(min(part.size, USUAL_STEPS) for part in term) for term, each in whole.terms.items())
        return sum(sizes) > SMALL

    def _pair(self, whole: Number) -> Pair:
        assert isinstance(self.code, ViperCode)
        whole = self._centred(whole)
        products = [self._factors(Number({term: Fraction(1)}), int(each)) for term, each in whole.terms.items()]
        return self.code.pair_total(products, int(whole.constant))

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
