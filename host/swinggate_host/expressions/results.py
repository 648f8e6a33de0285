"""Chooses how a numeric result is stored."""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil, floor, isqrt

from swinggate_common.units import power_of_ten_within
from swinggate_host.expressions.code import fits
from swinggate_host.expressions.number import Number, common_unit
from swinggate_host.expressions.translate import Root
from swinggate_host.model.builder import DEFAULT_RESOLUTION
from swinggate_host.model.parts import HIGHEST, LOWEST, Signal

FINEST = Fraction(1, 10**20)
LEAST_STEPS = 10**5  # across the range of a small result


def has_range(signal: Signal) -> bool:
    return not signal.auto_range and (signal.low > LOWEST or signal.high < HIGHEST)


def fit(
    result: Signal,
    outcomes: Sequence[Number | Root],
    usual_outcomes: Sequence[Number | Root],
    operands: Sequence[Signal],
    given: Fraction | None,
    wished: Fraction | None,
) -> bool:
    """Sets the result's resolution, bias and range, and says whether every outcome fits that.

    `usual_outcomes` are those of operands without decades. `wished` is the resolution that suits its door.
    """
    ranges = [_range(outcome) for outcome in outcomes]
    least, most = min(low for low, _ in ranges), max(high for _, high in ranges)
    sums = [outcome for outcome in outcomes if isinstance(outcome, Number) and not outcome.divisor]
    parts = [part for each in sums for part in (each.constant, *each.terms.values())]
    unit = common_unit(parts) if len(sums) == len(outcomes) else None
    own = _decimal_step(unit) if unit else None

    size = max(abs(end) for outcome in usual_outcomes for end in _range(outcome))
    usual = _usual_step(sums, operands, size)
    if own and (own >= usual or size / own <= HIGHEST):
        resolution = max(own, wished or own)
    else:
        resolution = wished or usual
    is_bounded = unit is not None and all(map(has_range, operands)) and size < 2**62
    while is_bounded and resolution < 1 and (most - least) / resolution > HIGHEST - LOWEST - 2:
        resolution *= 10
    result.resolution = resolution = given or resolution
    result.rounded = unit is None or unit % resolution != 0

    low, high = floor(least / resolution), ceil(most / resolution)
    is_offset = is_bounded or any(signal.bias for signal in operands)
    result.bias = 0
    if is_offset and not fits(low, high) and high - low <= HIGHEST - LOWEST:
        result.bias = -LOWEST if low >= 0 and high < 2**32 else (low + high + 1) // 2
    result.low, result.high = (max(LOWEST, min(HIGHEST, end - result.bias)) for end in (low, high))
    return fits(low - result.bias, high - result.bias)


def _usual_step(sums: Sequence[Number], operands: Sequence[Signal], size: Fraction) -> Fraction:
    """Where the result cannot be exact: 0.001, unless its operands are finer or it is scaled down."""
    finest = min([DEFAULT_RESOLUTION, *(signal.resolution for signal in operands)])
    steps = [finest, size / LEAST_STEPS or finest]
    for each in sums:
        if scaled := sum(abs(factor) for term, factor in each.terms.items() if len(term) == 1 and term[0].loaded):
            # Coarse operands keep every step. Fine ones keep their whole range instead, as they may need it.
            is_coarse = all(signal.resolution > DEFAULT_RESOLUTION for signal in operands)
            steps.append(scaled if is_coarse else 1 / power_of_ten_within(1 / scaled))
    return max(FINEST, power_of_ten_within(min(steps)))


def _range(outcome: Number | Root) -> tuple[Fraction, Fraction]:
    if isinstance(outcome, Number):
        return outcome.range()
    most = max(Fraction(0), outcome.square.range()[1])
    return Fraction(0), Fraction(isqrt(most.numerator * most.denominator) + 1, most.denominator)


def _decimal_step(unit: Fraction) -> Fraction | None:
    """The largest power of ten, up to 1, that divides it."""
    step = Fraction(1)
    while unit % step and step > FINEST:
        step /= 10
    return None if unit % step else step
