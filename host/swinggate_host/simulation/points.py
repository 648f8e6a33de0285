"""Chooses how a recording's column is stored in 32 bits, where no gateway file says."""

from fractions import Fraction
from typing import Any

from swinggate_common.errors import UserError
from swinggate_common.units import format_number, parse_number, power_of_ten_within
from swinggate_host.adapters.door import suitable_resolution
from swinggate_host.model.parts import HIGHEST, LOWEST
from swinggate_host.simulation.profile import LARGEST_VALUE, ColumnProfile

MOST_LABELS = 4096
FINEST = Fraction(1, 10**30)
FLOAT_PRECISION = Fraction(1, 10**14)  # of a value's size, with room for the errors of scaling it
FEWEST_STEPS = 10**4  # in the span of a column that an expression reads


def compressed_point(seen: ColumnProfile, deviation: Fraction, door: str, given: Fraction | None) -> dict[str, Any]:
    """The data's own step, but no finer than suits the deviation."""
    if seen.column.kind != "number":
        return _labelled(seen.column.kind)
    resolution = max(seen.own_step or FINEST, suitable_resolution(deviation, door), FINEST)
    point = _numeric(seen, resolution, deviation, given)
    if seen.count:
        centre, reach = parse_number(point["centre"]), HIGHEST * parse_number(point["resolution"])
        too_fine = seen.own_step is None and deviation < abs(seen.middle) * FLOAT_PRECISION
        if too_fine or seen.share_within(float(centre - reach), float(centre + reach)) < 0.5:
            flag, amount = ("--resolution", given) if given and not too_fine else ("--deviation", deviation)
            needed = max(_fitting(Fraction(seen.span)), abs(Fraction(seen.middle)) * FLOAT_PRECISION)
            raise UserError(
                f"{flag} {float(amount):g} is too fine to hold {seen.column.name!r}, which runs from {seen.least:g} to"
                f" {seen.most:g}. Give {float(2 * needed):.1g} or more."
            )
    return point


def counted_point(seen: ColumnProfile, in_expression: bool, warnings: list[str]) -> dict[str, Any]:
    """Exact if 32 bits allow. If not, categories are counted as the file spells them, and operands are rounded."""
    if seen.column.kind != "number":
        return _labelled(seen.column.kind)
    if seen.column.has_words and not in_expression:  # such as the gears 1, 2, N and R
        return _labelled("text")
    if not seen.count:
        return _numeric(seen, Fraction(1), Fraction(1), None)
    own, width = seen.own_step, Fraction(seen.most) - Fraction(seen.least)
    if not in_expression and (own is None or width / own > HIGHEST - LOWEST):
        return _labelled("text")
    coarsest = Fraction(seen.span) / FEWEST_STEPS
    size = max(abs(seen.least), abs(seen.most))
    if size / 10**8 > coarsest:  # a spike would set the step
        size = max(map(abs, seen.bulk))
    fine = max(FINEST, min(Fraction(size) / 10**8, coarsest), Fraction(size) * FLOAT_PRECISION)
    point = _numeric(seen, own or power_of_ten_within(fine), coarsest, None)
    step = parse_number(point["resolution"])
    if own and not point["exact"]:
        warnings.append(f"--expression sees {seen.column.name!r} rounded to steps of {float(step):g}, to fit 32 bits.")
    # With the range of a column, an expression can tell how fine a step its results can have.
    least, most = Fraction(seen.least) // step - 1, Fraction(seen.most) // step + 2
    if least < LOWEST or most > HIGHEST or max(-least, most) * step > LARGEST_VALUE:
        return point
    return point | {"min": format_number(least * step), "max": format_number(most * step)}


def _labelled(kind: str) -> dict[str, Any]:
    return {"kind": kind, "max_labels": MOST_LABELS}


def _fitting(width: Fraction) -> Fraction:
    """The finest power of ten in which a range so wide fits."""
    return 10 * power_of_ten_within(width / (HIGHEST - LOWEST - 2))


def _numeric(seen: ColumnProfile, resolution: Fraction, coarsest: Fraction, given: Fraction | None) -> dict[str, Any]:
    """The resolution is made coarser, up to `coarsest`, if the range needs that."""
    least, most = (Fraction(seen.least), Fraction(seen.most)) if seen.count else (Fraction(0), Fraction(0))
    if (most - least) / resolution > HIGHEST - LOWEST:
        low, high = map(Fraction, seen.bulk)
        needs = (_fitting(most - least), _fitting(2 * (high - low) or resolution))
        resolution = max(resolution, next((step for step in needs if step <= coarsest), resolution))
    resolution = given or resolution
    fits = (most - least) / resolution <= HIGHEST - LOWEST
    centre = (least + most) / 2 if fits else Fraction(seen.middle)  # what lies too far from it is flagged
    if least / resolution >= LOWEST and most / resolution <= HIGHEST:
        centre = Fraction(0)
    own = seen.own_step
    return {
        "unit": seen.column.unit,
        "resolution": format_number(resolution),
        "exact": own is not None and own % resolution == 0,
        "centre": format_number(-(-centre // resolution) * resolution),
    }
