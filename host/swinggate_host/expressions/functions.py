"""The operators and functions on numbers."""

import ast
from fractions import Fraction
from functools import reduce

from swinggate.maths import exact
from swinggate_host.expressions.arithmetic import HALF, Arithmetic
from swinggate_host.expressions.code import ALWAYS, Int, negation
from swinggate_host.expressions.number import Number, fixed, multiple
from swinggate_host.expressions.syntax import PI, Refusal

LARGEST_POWER = 64
LARGEST_DIGITS = 30
STEP = Fraction(1, exact.STEPS)
_WIDE = 1 << exact.MOST_BITS
# Bounds on the results of `swinggate.maths.exact`, in whole units.
_LIMITS = {"sine": 1, "cosine": 1, "angle": 4}


class Functions(Arithmetic):
    def operate(self, operator: ast.operator, a: Number, b: Number) -> Number:
        match operator:
            case ast.Add():
                return self.add(a, b)
            case ast.Sub():
                return self.subtract(a, b)
            case ast.Mult():
                return self.multiply(a, b)
            case ast.Div():
                return self.divide(a, b)
            case ast.FloorDiv():
                return self.floor(self.divide(a, b))
            case ast.Mod():
                return self.subtract(a, self.multiply(b, self.floor(self.divide(a, b))))
            case ast.Pow():
                return self._power(a, b)
            case ast.LShift():
                return multiple(self._whole(a), 2 ** _count(b, "a shift", 0, LARGEST_POWER))
            case ast.RShift():
                return self.floor(multiple(self._whole(a), HALF ** _count(b, "a shift", 0, LARGEST_POWER)))
        return self._bits("&" if isinstance(operator, ast.BitAnd) else "|", a, b)

    def apply(self, name: str, arguments: list[Number]) -> Number:
        x, last = arguments[0], arguments[-1]
        match name:
            case "abs":
                return self.absolute(x)
            case "floor":
                return self.floor(x)
            case "ceil":
                return self._ceiling(x)
            case "trunc" | "int":
                return self.choose(self.not_negative(x), lambda: self.floor(x), lambda: self._ceiling(x))
            case "frac":
                return self.subtract(x, self.apply("trunc", [x]))
            case "sgn":
                return self.subtract(self.indicator(self.not_negative(x)), self.indicator(self._not_positive(x)))
            case "round" | "roundn":
                digits = _count(last, "a number of digits", -LARGEST_DIGITS, LARGEST_DIGITS) if arguments[1:] else 0
                return self._round(x.times(Fraction(10) ** digits)).times(Fraction(10) ** -digits)
            case "min":
                return reduce(self._lesser, arguments)
            case "max":
                return reduce(self._greater, arguments)
            case "clamp":
                return self._greater(x, self._lesser(arguments[1], last))
            case "sum" | "avg":
                return reduce(self.add, arguments).times(Fraction(1, len(arguments) if name == "avg" else 1))
            case "deg2rad" | "rad2deg":
                return x.times(PI / 180 if name == "deg2rad" else 180 / PI)
            case "pow":
                return self._power(x, last)
            case "root":
                return self._power(x, self.divide(fixed(1), last))
            case "sqrt" | "hypot":
                return self._approximate("square_root", self.under_root(name, arguments))
            case "exp":
                return self._approximate("exponential", x)
            case "log" | "logn" | "log2" | "log10":
                bases = {"log2": [fixed(2)], "log10": [fixed(10)]}.get(name, arguments[1:])
                return self._approximate("logarithm", x, *bases)
            case "atan" | "atan2":
                return self._approximate("angle", x, last if arguments[1:] else fixed(1))
        names = {"sin": "sine", "cos": "cosine", "tan": "tangent", "asin": "arc_sine", "acos": "arc_cosine"}
        return self._approximate(names[name], x)

    def indicator(self, condition: str) -> Number:
        chosen = self.choose(condition, lambda: fixed(1), lambda: fixed(0))
        return Number(chosen.terms, chosen.constant, boolean=True)

    def under_root(self, name: str, arguments: list[Number]) -> Number:
        """What `sqrt` or `hypot` takes the root of."""
        if name == "hypot":
            return reduce(self.add, [self.multiply(each, each) for each in arguments])
        self.code.fail_if(self.negative(arguments[0]))
        return arguments[0]

    def nearest_root(self, square: Number) -> Number:
        """The whole number nearest to the root."""
        return self.floor(self.floor_root(square.times(4)).times(HALF), to_nearest=True)

    def _not_positive(self, value: Number) -> str:
        return self.not_negative(value.times(-1))

    def _ceiling(self, value: Number) -> Number:
        return self.floor(value.times(-1)).times(-1)

    def _lesser(self, a: Number, b: Number) -> Number:
        return self.choose(self.not_negative(self.subtract(b, a)), lambda: a, lambda: b)

    def _greater(self, a: Number, b: Number) -> Number:
        return self.choose(self.not_negative(self.subtract(a, b)), lambda: a, lambda: b)

    def _round(self, value: Number) -> Number:
        """A half goes to the even side, as in Python."""
        nearest = self.floor(value, to_nearest=True)
        is_tie = self.is_zero(self.subtract(self.add(value, fixed(HALF)), nearest))
        return self.choose(is_tie, lambda: self.floor(nearest.times(HALF)).times(2), lambda: nearest)

    def _whole(self, value: Number) -> Int:
        whole = self.floor(value)
        self.code.fail_if(negation(self.is_zero(self.subtract(value, whole))))
        return self.integer(whole)

    def _bits(self, operator: str, a: Number, b: Number) -> Number:
        x, y = self._whole(a), self._whole(b)
        top = 1 << max(max(~each.low, each.high, 0).bit_length() for each in (x, y))
        low, high = -top if min(x.low, y.low) < 0 else 0, top - 1
        if operator == "&" and (masks := [each.high for each in (x, y) if each.low >= 0]):
            low, high = 0, min(masks)
        result = self.code.assign(f"{x.text} {operator} {y.text}", low, high)
        return Number(multiple(result).terms, boolean=a.boolean and b.boolean)

    def _power(self, base: Number, exponent: Number) -> Number:
        if exponent.is_constant and abs(exponent.constant) > LARGEST_POWER:
            raise Refusal(f"the largest power is {LARGEST_POWER}. Use a smaller one.")
        if exponent.is_constant and exponent.constant.denominator == 1:
            result = fixed(1)
            for bit in f"{abs(exponent.constant.numerator):b}":
                result = self.multiply(result, result)
                result = self.multiply(result, base) if bit == "1" else result
            return self.divide(fixed(1), result) if exponent.constant < 0 else result
        if base.is_constant and exponent.is_constant:
            return self._folded("power", base, exponent)
        parts = [*self.fraction(base), *self.fraction(exponent)]
        above, below = self.code.call("power", parts, [(-_WIDE, _WIDE), (1, _WIDE)])
        return Number(multiple(above).terms, divisor=below)

    def _approximate(self, function: str, *arguments: Number) -> Number:
        if all(each.is_constant for each in arguments):
            return self._folded(function, *arguments)
        limit = _LIMITS.get(function, 1 << exact.LARGEST_BITS) * exact.STEPS
        parts = [part for argument in arguments for part in self.fraction(argument)]
        return multiple(self.code.call(function, parts, [(-limit, limit)])[0], STEP)

    def _folded(self, function: str, *arguments: Number) -> Number:
        result = getattr(exact, function)(*(part for each in arguments for part in each.constant.as_integer_ratio()))
        if result is None:
            self.code.fail_if(ALWAYS)
            return fixed(1)
        return fixed(Fraction(*result) if isinstance(result, tuple) else result * STEP)


def _count(value: Number, what: str, least: int, most: int) -> int:
    if not value.is_constant or value.constant.denominator != 1 or not least <= value.constant <= most:
        raise Refusal(f"{what} must be written as a whole number from {least} to {most}.")
    return int(value.constant)
