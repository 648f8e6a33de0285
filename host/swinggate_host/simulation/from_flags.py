"""Builds a gateway for a recording from `simulate`'s flags."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil, gcd
from typing import Any

from swinggate.maths.integers import SMALL
from swinggate_common.errors import UserError
from swinggate_common.units import describe_duration, format_duration, format_number, parse_number, power_of_ten_within
from swinggate_host.expressions.syntax import Refusal, names_in, read
from swinggate_host.gateway_file import GatewayFile, parse_gateway
from swinggate_host.model.parts import HIDDEN
from swinggate_host.simulation.points import compressed_point, counted_point
from swinggate_host.simulation.profile import RecordingProfile, profile_recording
from swinggate_sim.recordings import Column, Recording

ASSET = "recording"
USUAL_DEVIATION = "1%"
CATEGORY = HIDDEN + "category"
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
) -> tuple[GatewayFile, RecordingProfile]:
    if flags.max_interval is not None and flags.max_interval <= (flags.min_interval or 0):
        raise UserError("--max-interval must be longer than --min-interval.")
    values = value_columns(recording, flags.value)
    deviations = _deviations(recording, values, flags.deviation)
    counted = _counted_columns(recording, flags)
    if not values and not flags.counts:
        raise UserError(f"{recording.path} has no numeric column. Name a column with --value or --inventory.")
    wanted = list(dict.fromkeys([*values, *counted.values()])) or recording.columns[:1]
    profile = profile_recording(recording, wanted, on_progress)
    if profile.newest_first:
        if flags.by_time or flags.flush_interval:
            raise UserError(f"{recording.path} has its newest rows first, so no time passes in it. Sort it by time.")
        profile.warnings.append(f"{recording.path} has its newest rows first, so every row is kept. Sort it by time.")
    if flags.timeout and flags.timeout < min(profile.period, profile.span):
        usual = describe_duration(float(profile.period))
        profile.warnings.append(f"--timeout is shorter than the usual {usual} between rows, so most stand alone.")
    content = _gateway_content(recording, flags, profile, deviations, counted)
    try:
        return parse_gateway(content), profile
    except UserError as error:
        raise UserError(in_flag_terms(str(error))) from None


def in_flag_terms(message: str) -> str:
    """Names the flag, where the planner names a key of a file that the user never wrote."""

    def flag(match: re.Match[str]) -> str:
        key = match[1] or match[2]
        return f"--{key.replace('_', '-')}" if key in vars(Flags()) else match[0]

    return re.sub(r"^(?:\w+\[\w+\]\.)?(\w+)(?=: )|`(tick|resolution|flush_interval)`", flag, message)


def _choose_tick(flags: Flags, profile: RecordingProfile) -> Fraction:
    """The times' own step, or as much coarser as it takes to count the longest interval in 29 bits."""
    if flags.tick:
        return flags.tick
    durations = [each for each in (flags.timeout, flags.flush_interval) if each]
    tick = own = Fraction(gcd(*(ceil(each * 10**6) for each in (profile.tick, *durations))), 10**6)
    longest = max(flags.timeout or 0, (flags.min_interval or Fraction(0)) / 2)
    while longest / tick >= SMALL // 2 and (coarser := 10 * power_of_ten_within(tick)) <= profile.period / 2:
        tick = coarser
    if tick != own:
        name = "--timeout" if longest == flags.timeout else "--min-interval"
        profile.warnings.append(f"times are rounded to {format_duration(tick)}, so that ticks can count the {name}.")
    return tick


def _gateway_content(
    recording: Recording,
    flags: Flags,
    profile: RecordingProfile,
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
        point = compressed_point(seen, deviation, door, flags.resolution)
        points[column.name] = point | {"interpolation": "step" if flags.step or column.on_change else "linear"}
        absolute[column.name] = format_number(deviation)
    # Counting gets its own exact copy of a column, since a door's resolution could merge two categories.
    for name, column in (counted or ({} if points else {"": next(iter(profile.columns))})).items():
        points[HIDDEN + name] = counted_point(profile.columns[column], flags.expression is not None, profile.warnings)
        columns[HIDDEN + name] = column.name

    tick = _choose_tick(flags, profile)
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


def _inventory(recording: Recording, flags: Flags, profile: RecordingProfile, tick: Fraction) -> dict[str, Any]:
    """With no flush flag, there is one report, at the end."""
    inventory: dict[str, Any] = {"type": "inventory", "asset": ASSET}
    inventory |= _durations(flush_interval=flags.flush_interval)
    if not flags.flush_interval:
        inventory["flush_size"] = flags.flush_size or SMALL
    if flags.inventory is not None:
        inventory["data_set"] = CATEGORY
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
