"""Writes the same statements as `code` in 32 bits, with guards for the rows that need more."""

from collections.abc import Sequence
from dataclasses import replace
from math import isqrt

from swinggate.maths.integers import SMALL
from swinggate.maths.two_words import LARGEST_SQUARE, LOW_BITS
from swinggate_host.expressions.code import (
    NEVER,
    Code,
    Int,
    Terms,
    fits,
    is_shift,
    partial_sums,
    product_range,
    quotient_range,
    quotient_source,
)
from swinggate_host.model.parts import HIGHEST, LOWEST

HALF_WORD = 2**15 - 1
USUAL_STEPS = 2**24  # how far from 0 a point with no declared range is expected to go
MOST_PRODUCTS = 8  # in a sum of two words
LARGEST_FACTOR = 2**28

Pair = tuple[Int, Int]  # the high and low words of `swinggate.maths.two_words`


class ViperCode(Code):
    """For 32 bits, inside a loop over the rows. Where a row needs more, the loop returns it for `Code` to do."""

    next_row = ("at += width", "continue")
    takes_decades = False
    gives_up = False  # on some rows
    expects_small_quotients = False  # only to judge whether it usually gives up

    def literal(self, value: int) -> Int:
        if not fits(value, value):
            return self._give_up()
        return super().literal(value) if abs(value) <= SMALL else Int(f"int({value})", value, value)

    def narrow(self, value: Int, low: int, high: int) -> Int:
        if value.low > high or value.high < low:
            return self._give_up()
        outside = [test for test in (self.at_most(value, low - 1), self.at_least(value, high + 1)) if test != NEVER]
        if outside:
            self.gives_up = True
            self.branch(" or ".join(outside), ["return at"])
        return replace(value, low=max(low, value.low), high=min(high, value.high))

    def unbiased(self, value: Int) -> Int:
        """An unsigned register's own value."""
        value = self.narrow(value, LOWEST, -1)
        return self.assign(f"{value.text} + {SMALL} + {SMALL} + 2", value.low - LOWEST, value.high - LOWEST)

    def total(self, terms: Terms, constant: int = 0) -> Int:
        if all(fits(*each) for each in partial_sums(terms, constant)):
            return super().total(terms, constant)
        room = HIGHEST - abs(constant)
        if room < sum(abs(factor) for factor, _ in terms):
            return self._give_up()
        # Small terms take the room that they need, and the others share the rest.
        narrowed = []
        for index, (factor, term) in enumerate(sorted(terms, key=lambda pair: abs(pair[0]) * pair[1].size)):
            limit = min(SMALL - 1, room // (len(terms) - index) // abs(factor))
            if not limit:
                return self._give_up()
            narrowed.append((factor, self.narrow(term, -limit, limit)))
            room -= abs(factor) * narrowed[-1][1].size
        return super().total(narrowed, constant)

    def quotient(self, a: Int, b: Int, bias: Int, divisor: Int) -> Int:
        if a.size < b.size:
            a, b = b, a
        low, high = product_range(a, b)
        # MicroPython takes the divisor from a negative number before it divides.
        if fits(low - (0 if is_shift(divisor) else divisor.high), high + bias.high):
            return super().quotient(a, b, bias, divisor)
        a, b = (self.narrow(each, 1 - SMALL, SMALL - 1) for each in (a, b))
        divisor = self.narrow(divisor, 1, SMALL - 1)
        bias = replace(bias, low=0, high=min(bias.high, divisor.high - 1))
        low, high = quotient_range(a, b, bias, divisor)
        if low >= SMALL or high <= -SMALL:
            return self._give_up()
        limit = SMALL // max(1, b.size) if b.low == b.high or b.size <= HALF_WORD else HALF_WORD
        if a.size <= limit and a.size * b.size <= SMALL:
            return super().quotient(a, b, bias, divisor)
        result = self.variable(max(low, -SMALL), min(high, SMALL))
        narrow = f"{a.text} >= {-limit} and {a.text} <= {limit}"
        if limit * b.size > SMALL:
            narrow += f" and {b.text} >= {-HALF_WORD} and {b.text} <= {HALF_WORD}"
        with self.aside() as wide:
            self._divide(result, "divide_product", a, b, bias, divisor)
        self.branch(narrow, [f"{result.text} = {quotient_source(a, b, bias, divisor)}"], wide)
        return result

    def square_root(self, value: Int) -> Int:
        value = self.narrow(value, 0, SMALL - 1)
        return self.pair_root((self.literal(0), value))

    def pair_total(self, products: Sequence[tuple[Int, Int]], constant: int) -> Pair:
        """A sum of products in two words. It multiplies in halves of 15 bits, so no part overflows."""
        if abs(constant) > LARGEST_FACTOR**2:
            return self._give_up(), self._give_up()
        factors = [[self.narrow(each, -LARGEST_FACTOR, LARGEST_FACTOR) for each in pair] for pair in products]
        ranges = [(constant, constant), *(product_range(a, b) for a, b in factors)]
        least, most = (sum(ends) >> LOW_BITS for ends in zip(*ranges, strict=True))
        high = self.assign(self.literal(constant >> LOW_BITS).text, least, most)
        low = self.assign(str(constant & SMALL), 0, SMALL)
        for a, b in factors:
            a_high, b_high = (f"({each.text} >> 15)" for each in (a, b))
            a_low, b_low = (f"({each.text} & {HALF_WORD})" for each in (a, b))
            middle = self.assign(f"{a_high} * {b_low} + {a_low} * {b_high}", LOWEST, HIGHEST).text
            part = self.assign(f"{a_low} * {b_low} + (({middle} & {HALF_WORD}) << 15)", 0, HIGHEST).text
            carries = f"({middle} >> 15) + ({part} >> {LOW_BITS}) + ({low.text} >> {LOW_BITS})"
            self.emit(
                f"{low.text} += {part} & {SMALL}",
                f"{high.text} += {a_high} * {b_high} + {carries}",
                f"{low.text} &= {SMALL}",
            )
        return high, low

    def pair_quotient(self, pair: Pair, divisor: int) -> Int:
        least, most = (pair[0].low << LOW_BITS) // divisor, ((pair[0].high << LOW_BITS) + SMALL) // divisor
        if divisor >= SMALL or least >= SMALL or most <= -SMALL:
            return self._give_up()
        result = self.variable(max(least, -SMALL), min(most, SMALL))
        self._divide(result, "divide_pair", *pair, self.literal(divisor))
        return result

    def pair_root(self, pair: Pair) -> Int:
        self.imports.add("from swinggate.maths.two_words import root_of_pair")
        high = self.narrow(replace(pair[0], low=max(0, pair[0].low), high=max(0, pair[0].high)), 0, LARGEST_SQUARE)
        return self.assign(f"int(root_of_pair({high.text}, {pair[1].text}))", 0, isqrt(high.high + 1 << LOW_BITS))

    def _divide(self, result: Int, function: str, *arguments: Int) -> None:
        """Calls a function that saturates, and gives up if it did. The last argument is the divisor."""
        self.imports.add(f"from swinggate.maths.two_words import {function}")
        self.emit(f"{result.text} = int({function}({', '.join(argument.text for argument in arguments)}))")
        if arguments[-1].equals(1) or not self.expects_small_quotients:
            self.narrow(result, 1 - SMALL, SMALL - 1)

    def call(self, function: str, arguments: Sequence[Int], ranges: Sequence[tuple[int, int]]) -> list[Int]:
        return [self._give_up() for _ in ranges]

    def _give_up(self) -> Int:
        """The statements after this are never run, so any value will do."""
        self.gives_up = True
        self.emit("return at")
        return Int("1", 1, 1)
