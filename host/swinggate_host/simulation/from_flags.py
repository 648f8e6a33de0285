"""Builds a gateway for a recording from `simulate`'s flags."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from math import gcd
from typing import Any

from swinggate.integers import SMALL
from swinggate_host.adapters.door import suitable_resolution
from swinggate_host.adapters.external import HIDDEN
from swinggate_host.expressions.syntax import Refusal, names_in, read
from swinggate_host.gateway_file import GatewayFile, parse_gateway
from swinggate_host.plan.builder import Target
from swinggate_host.plan.model import HIGHEST, LOWEST
from swinggate_host.plan.planner import make_plan
from swinggate_host.simulation.profile import ColumnProfile, Profile, profile_recording
from swinggate_host.units import format_duration, format_number, parse_number, power_of_ten_within
from swinggate_sim.errors import UserError
from swinggate_sim.recordings import Column, Recording

ASSET = "recording"
USUAL_DEVIATION = "1%"
MOST_LABELS = 4096
LARGEST_LIMIT = 10**30
RESULT = HIDDEN * 2 + "result"


@dataclass
class Flags:
    value: list[str] = field(default_factory=list)
    deviation: list[str] = field(default_factory=list)
    door: str | None = None
    step: bool = False
    min_interval: Fraction | None = None
    max_interval: Fraction | None = None
    timeout: Fraction | None = None
    resolution: Fraction | None = None
    tick: Fraction | None = None
    inventory: str | None = None
    expression: str | None = None
    flush_size: int | None = None
    flush_interval: Fraction | None = None
    percentage: bool = False
    by_time: bool = False

    @property
    def counts(self) -> bool:
        asked = (self.inventory, self.expression, self.flush_size, self.flush_interval)
        return self.percentage or self.by_time or any(flag is not None for flag in asked)


def value_columns(recording: Recording, names: list[str]) -> list[Column]:
    """Those named, or else every numeric column but a row number."""
    named = list(dict.fromkeys(recording.find(name) for name in names))
    return named or [column for column in recording.columns if column.kind == "number" and not column.is_row_number]


def gateway_from_flags(
    recording: Recording, flags: Flags, on_progress: Callable[[float], None] = lambda _: None
) -> tuple[GatewayFile, Profile]:
    if flags.max_interval is not None and flags.max_interval <= (flags.min_interval or 0):
        raise UserError("--max-interval must be longer than --min-interval.")
    values = value_columns(recording, flags.value)
    deviations = _deviations(recording, values, flags.deviation)
    counted = _counted_columns(recording, flags)
    if not values and not flags.counts:
        raise UserError(f"{recording.path} has no numeric column. Name a column with --value or --inventory.")
    wanted = list(dict.fromkeys([*values, *counted.values()])) or recording.columns[:1]
    profile = profile_recording(recording, wanted, on_progress)
    gateway = parse_gateway(gateway_content(recording, flags, profile, deviations, counted))
    if flags.expression is not None:
        _check_expression(gateway)
    return gateway, profile


def _check_expression(gateway: GatewayFile) -> None:
    """Plans once now, so that a mistake names the flag and not a key of a file that the user never wrote."""
    try:
        make_plan(gateway, Target(replay=True))
    except UserError as error:
        raise UserError(re.sub(r"^\w+\[\w+\]\.expression:", "--expression:", str(error))) from None


def gateway_content(
    recording: Recording,
    flags: Flags,
    profile: Profile,
    deviations: dict[Column, tuple[Fraction, bool]],
    counted: dict[str, Column],
) -> dict[str, Any]:
    door = flags.door or "strict"
    points: dict[str, Any] = {}
    columns: dict[str, str] = {}
    absolute = {}
    for column, (amount, is_percent) in deviations.items():
        seen = profile.columns[column]
        deviation = seen.share_of_span(amount) if is_percent else amount
        point = _point(seen, suitable_resolution(deviation, door), deviation, flags.resolution)
        points[column.name] = point | {"interpolation": "step" if flags.step or column.on_change else "linear"}
        absolute[column.name] = format_number(deviation)
    # Counting gets its own exact copy of a column, since a door's resolution could merge two categories.
    for name, column in (counted or ({} if points else {"": next(iter(profile.columns))})).items():
        point = _point(profile.columns[column], None, None, None)
        points[HIDDEN + name] = point | _limits(profile.columns[column], point)
        columns[HIDDEN + name] = column.name

    durations = [each for each in (flags.timeout, flags.flush_interval) if each]
    tick = flags.tick or Fraction(gcd(*(int(each * 10**6) for each in (profile.tick, *durations))), 10**6)
    source = {"type": "external", "name": ASSET, "bare_names": True, "points": points, "columns": columns}
    actions: list[dict[str, Any]] = []
    if absolute:
        intervals = _durations(min_interval=flags.min_interval, max_interval=flags.max_interval)
        actions.append({"type": "door", "sources": ASSET, "door": door, "deviation": absolute, **intervals})
    filters = []
    if flags.counts:
        actions.append(_inventory(recording, flags, profile, tick))
    if flags.expression is not None and recording.long_form:
        # Each row has one tag, so the others stand for their latest values.
        held = {"type": "compute", "asset": ASSET, "point": RESULT, "hold": True, "max_age": "unlimited"}
        filters.append(held | {"expression": actions[-1].pop("expression")})
        actions[-1]["data_set"] = RESULT
    return {
        "name": "replay",
        "tick": format_duration(tick),
        "input": [source | _durations(period=profile.period, timeout=flags.timeout)],
        "filter": filters,
        "action": actions,
    }


def _durations(**durations: Fraction | None) -> dict[str, str]:
    return {key: format_duration(seconds) for key, seconds in durations.items() if seconds}


def _deviations(recording: Recording, values: list[Column], written: list[str]) -> dict[Column, tuple[Fraction, bool]]:
    """Each column's, and whether it is a percentage."""
    general = _deviation(USUAL_DEVIATION, USUAL_DEVIATION)
    own = {}
    for flag in written:
        name, equals, amount = flag.rpartition("=")
        if not equals:
            general = _deviation(amount, flag)
        elif (column := recording.find(name)) in values:
            own[column] = _deviation(amount, flag)
        else:
            raise UserError(f"--deviation {flag}: {column.name!r} is not being replayed. Add --value for it.")
    return {column: own.get(column, general) for column in values}


def _deviation(amount: str, flag: str) -> tuple[Fraction, bool]:
    try:
        number = parse_number(amount.strip().removesuffix("%"))
    except ValueError:
        number = Fraction(0)
    if number <= 0:
        raise UserError(f"--deviation {flag}: a deviation is a number above 0. Write it like 0.5, 2% or COLUMN=0.5.")
    return number, amount.strip().endswith("%")


def _counted_columns(recording: Recording, flags: Flags) -> dict[str, Column]:
    if flags.inventory is not None:
        return {"category": recording.find(flags.inventory)}
    if flags.expression is None:
        return {}
    try:
        names = names_in(read(flags.expression))
    except Refusal as refusal:
        raise UserError(f"--expression: {refusal}") from None
    try:
        return {name: recording.find(name) for name in names}
    except UserError as error:
        raise UserError(
            f"--expression: {error} Put backticks round a name with spaces, and quotes round a text."
        ) from None


def _point(
    seen: ColumnProfile, finest: Fraction | None, coarsest: Fraction | None, given: Fraction | None
) -> dict[str, Any]:
    """The data's own step, but no finer than `finest`, and coarser again if its range needs that to fit 32 bits."""
    column = seen.column
    if column.kind != "number":
        return {"kind": column.kind, "max_labels": MOST_LABELS}
    own = seen.own_step
    least, most = (Fraction(seen.least), Fraction(seen.most)) if seen.count else (Fraction(0), Fraction(0))
    resolution = max(own or 0, finest or 0) or power_of_ten_within(max(most, -least, Fraction(1, 10**20)) / 10**8)
    centre = (least + most) / 2
    if (most - least) / resolution > HIGHEST - LOWEST:
        fitting = 10 * power_of_ten_within((most - least) / (HIGHEST - LOWEST - 2))
        if coarsest is None or fitting <= coarsest:
            resolution = fitting
        else:
            centre = Fraction(seen.middle)  # what lies too far from the bulk is flagged
    resolution = given or resolution
    fits = least / resolution >= LOWEST and most / resolution <= HIGHEST
    return {
        "unit": column.unit,
        "resolution": format_number(resolution),
        "exact": own is not None and own % resolution == 0,
        "centre": format_number(0 if fits else -(-centre // resolution) * resolution),
    }


def _limits(seen: ColumnProfile, point: dict[str, Any]) -> dict[str, str]:
    """With the range of a column, an expression can tell how fine a step its results can have."""
    if not seen.count:
        return {}
    step = parse_number(point["resolution"])
    least, most = Fraction(seen.least) // step - 1, Fraction(seen.most) // step + 2
    if least < LOWEST or most > HIGHEST or max(-least, most) * step > LARGEST_LIMIT:
        return {}
    return {"min": format_number(least * step), "max": format_number(most * step)}


def _inventory(recording: Recording, flags: Flags, profile: Profile, tick: Fraction) -> dict[str, Any]:
    """With no flush flag, there is one report, at the end."""
    inventory: dict[str, Any] = {"type": "inventory", "asset": ASSET}
    inventory |= _durations(flush_interval=flags.flush_interval)
    if not flags.flush_interval:
        inventory["flush_size"] = flags.flush_size or SMALL
    if flags.inventory is not None:
        inventory["data_set"] = HIDDEN + "category"
    if flags.expression is not None:
        inventory["expression"] = flags.expression
    if recording.long_form and (flags.inventory is not None or flags.expression is not None):
        inventory["absent"] = "skip"  # the other rows are other tags
    if flags.percentage:
        inventory["output"] = "percentage"
    if flags.by_time:
        unit = max(tick, Fraction(1, 1000) // tick * tick)
        while (flags.flush_interval or profile.span) / unit > SMALL:
            unit *= 10
        inventory |= {"weight": "time", "time_resolution": format_duration(unit)}
    return inventory
