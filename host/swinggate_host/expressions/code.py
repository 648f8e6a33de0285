"""Writes the integer statements that work on one row, and tracks the range of every variable."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import isqrt

from swinggate.maths.exact import MOST_BITS
from swinggate.quality import BAD, CALCULATION_ERROR
from swinggate_host.expressions.syntax import Refusal
from swinggate_host.model.parts import HIGHEST, LOWEST, Signal

FAILED = BAD | CALCULATION_ERROR
ALWAYS, NEVER = "1", "0"  # conditions, which are otherwise any Python test
MOST_VARIABLES = 400
DEEPEST_BRANCH = 80
TOO_LARGE = "it takes too many steps for a board. Compute parts of it as points of their own."


@dataclass(frozen=True)
class Int:
    """A variable or a literal."""

    text: str
    low: int
    high: int
    loaded: bool = False  # a point, as it is stored
    unsigned: bool = False  # an unsigned register, whose usual values are stored just above -2**31

    @property
    def size(self) -> int:
        return max(-self.low, self.high)

    def equals(self, value: int) -> bool:
        return self.low == self.high == value


Terms = Sequence[tuple[int, Int]]


def fits(low: int, high: int) -> bool:
    return low >= LOWEST and high <= HIGHEST


def product_range(a: Int, b: Int) -> tuple[int, int]:
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    return max(0, min(corners)) if a == b else min(corners), max(corners)


def partial_sums(terms: Terms, constant: int) -> list[tuple[int, int]]:
    """The range of each thing that `Code.total` works out on its way. The last is the total's."""
    low = high = 0
    ranges = [(constant, constant)]
    for factor, term in terms:
        ends = factor * term.low, factor * term.high
        low, high = low + min(ends), high + max(ends)
        ranges += [(0, abs(factor)), (abs(factor) * term.low, abs(factor) * term.high), (low, high)]
    return [*ranges, (low + constant, high + constant)]


def negation(condition: str) -> str:
    return {ALWAYS: NEVER, NEVER: ALWAYS}.get(condition, f"not ({condition})")


class Code:
    """For integers of any size, in a function that works on the row `at` and returns."""

    next_row: tuple[str, ...] = ("return",)
    takes_decades = True

    def __init__(self, target_at: int) -> None:
        self.target_at = target_at
        self.lines: list[str] = []
        self.imports: set[str] = set()
        self.variables = 0

    def emit(self, *lines: str) -> None:
        self.lines += lines

    @contextmanager
    def aside(self, lines: list[str] | None = None) -> Iterator[list[str]]:
        """Collects lines for a branch."""
        outer, self.lines = self.lines, [] if lines is None else lines
        yield self.lines
        self.lines = outer

    def branch(self, condition: str, then: Sequence[str], otherwise: Sequence[str] = ()) -> None:
        if condition in (ALWAYS, NEVER):
            self.emit(*(then if condition == ALWAYS else otherwise))
            return
        if any(line.startswith("    " * DEEPEST_BRANCH) for line in (*then, *otherwise)):
            raise Refusal("its conditions nest too deeply. Compute parts of it as points of their own.")
        self.emit(f"if {condition}:", *(f"    {line}" for line in then or ["pass"]))
        if otherwise:
            self.emit("else:", *(f"    {line}" for line in otherwise))

    def fail_if(self, condition: str, flags: int = FAILED) -> None:
        self.branch(condition, [f"rows[at + {self.target_at + 1}] = {flags}", *self.next_row])

    def variable(self, low: int, high: int) -> Int:
        self.variables += 1
        if self.variables > MOST_VARIABLES:
            raise Refusal(TOO_LARGE)
        if max(-low, high).bit_length() > 2 * MOST_BITS:
            raise Refusal(f"its numbers could pass {2 * MOST_BITS} bits. Use smaller powers.")
        return Int(f"n{self.variables}", low, high)

    def assign(self, source: str, low: int, high: int) -> Int:
        result = self.variable(low, high)
        self.emit(f"{result.text} = {source}")
        return result

    def load(self, signal: Signal) -> Int:
        if not (self.takes_decades and signal.auto_range):
            return self.assign(f"rows[at + {signal.at}]", signal.low, signal.high)
        self.imports.add("from swinggate.maths.decades import load")
        return self.assign(f"load(rows, at + {signal.at})", *signal.reach)

    def store(self, target: Signal, value: Int) -> None:
        if self.takes_decades and target.auto_range:
            self.imports.add("from swinggate.maths.decades import store")
            self.emit(f"flags |= store(rows, at + {target.at}, {value.text})")
        else:
            self.emit(f"rows[at + {target.at}] = {value.text}")

    def literal(self, value: int) -> Int:
        return Int(str(value) if value >= 0 else f"({value})", value, value)

    def at_least(self, value: Int, bound: int) -> str:
        if bound <= value.low or bound > value.high:
            return ALWAYS if bound <= value.low else NEVER
        return f"{value.text} >= {self.literal(bound).text}"

    def at_most(self, value: Int, bound: int) -> str:
        if bound >= value.high or bound < value.low:
            return ALWAYS if bound >= value.high else NEVER
        return f"{value.text} <= {self.literal(bound).text}"

    def equal(self, value: Int, other: int) -> str:
        if value.equals(other) or not value.low <= other <= value.high:
            return ALWAYS if value.equals(other) else NEVER
        return f"{value.text} == {self.literal(other).text}"

    def total(self, terms: Terms, constant: int = 0) -> Int:
        if not terms:
            return self.literal(constant)
        if len(terms) == 1 and terms[0][0] == 1 and not constant:
            return terms[0][1]
        source = "0"
        for factor, term in terms:
            source += " + " if factor > 0 else " - "
            source += term.text if abs(factor) == 1 else f"{term.text} * {self.literal(abs(factor)).text}"
        source += f" + {self.literal(constant).text}" if constant else ""
        return self.assign(source.removeprefix("0 + "), *partial_sums(terms, constant)[-1])

    def quotient(self, a: Int, b: Int, bias: Int, divisor: Int) -> Int:
        """(a * b + bias) // divisor, where 0 <= bias < divisor."""
        if b.equals(1) and divisor.equals(1):
            return a
        return self.assign(quotient_source(a, b, bias, divisor), *quotient_range(a, b, bias, divisor))

    def product(self, a: Int, b: Int) -> Int:
        return self.quotient(a, b, self.literal(0), self.literal(1))

    def square_root(self, value: Int) -> Int:
        """Rounded down, of a value that is not negative."""
        self.imports.add("from swinggate.maths.exact import whole_root")
        return self.assign(f"whole_root({value.text})", 0, isqrt(max(0, value.high)))

    def call(self, function: str, arguments: Sequence[Int], ranges: Sequence[tuple[int, int]]) -> list[Int]:
        """Calls a function of `swinggate.maths.exact`. Each gives None where it has no result."""
        self.imports.add(f"from swinggate.maths.exact import {function}")
        self.emit(f"result = {function}({', '.join(argument.text for argument in arguments)})")
        self.fail_if("result is None")
        results = [self.variable(*each) for each in ranges]
        self.emit(f"{', '.join(result.text for result in results)} = result")
        return results


def is_shift(divisor: Int) -> bool:
    return divisor.low == divisor.high and divisor.low.bit_count() == 1


def quotient_source(a: Int, b: Int, bias: Int, divisor: Int) -> str:
    source = a.text if b.equals(1) else f"{a.text} * {b.text}"
    source += "" if bias.equals(0) else f" + {bias.text}"
    if is_shift(divisor):
        return source if divisor.equals(1) else f"({source}) >> {divisor.low.bit_length() - 1}"
    return f"({source}) // {divisor.text}"


def quotient_range(a: Int, b: Int, bias: Int, divisor: Int) -> tuple[int, int]:
    low, high = product_range(a, b)
    ends = divisor.low, divisor.high
    return min(low // end for end in ends), max((high + min(bias.high, end - 1)) // end for end in ends)
