"""Decoded points as a table in engineering units: what every writer takes."""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np
import polars as pl
from numpy.typing import NDArray

from swinggate import quality
from swinggate.core.points import CATEGORY, LEVEL_SHIFT, TOTAL
from swinggate.maths.decades import DECADE_SHIFT, DECADES
from swinggate_common.grouping import rows_by_key
from swinggate_common.units import format_number
from swinggate_host.wire.categories import RESERVED, category_name
from swinggate_host.wire.description import Channel, Description
from swinggate_host.wire.payload import CHANNEL, FLAGS, KEY, KIND, LOST, NOT_AN_ENTRY, RESTART, TICKS, VALUE
from swinggate_host.wire.stream import Labels, Rows, unnamed

# A gap marker has neither value nor text. Rows that share `reading` are the points of one reading.
SCHEMA = pl.Schema(
    {
        "time": pl.Datetime("us", "UTC"),
        "signal": pl.String(),
        "asset": pl.String(),
        "point": pl.String(),
        "value": pl.Float64(),
        "text": pl.String(),
        "quality": pl.String(),
        "reading": pl.Int64(),
    }
)
FLAG_NAMES = {
    flag: name.lower() for name, flag in vars(quality).items() if name.isupper() and flag.bit_count() == 1
} | {LOST: "lost", RESTART: "restart"}
QUALITY_MASK = sum(FLAG_NAMES)


def quality_name(flags: int) -> str:
    return "|".join(name for flag, name in FLAG_NAMES.items() if flags & flag) or "good"


def levels_of(rows: Rows) -> NDArray[np.int64]:
    """How many times the deviation had been doubled, for the line that ends at each point."""
    return (rows[:, FLAGS] >> LEVEL_SHIFT) & 7


def decades_of(rows: Rows) -> NDArray[np.int64]:
    """How many digits each value has dropped, to fit its word."""
    return np.where(rows[:, FLAGS] & quality.BAD, 0, (rows[:, FLAGS] & DECADES) >> DECADE_SHIFT)


def steps_of(channel: Channel, rows: Rows) -> NDArray[np.int64]:
    """One channel's values in steps of its resolution, before the bias."""
    steps = rows[:, VALUE]
    grids = np.take(channel.grids, levels_of(rows), mode="clip") if channel.grids else 1
    decades = decades_of(rows)
    return steps * (np.where(decades, 10**decades, grids) if decades.any() else grids)


def scaled(steps: NDArray[np.int64], resolution: Fraction, bias: int = 0) -> NDArray[np.float64]:
    """The float nearest each exact decimal, which therefore prints as that decimal."""
    return (steps + float(bias)) * float(resolution.numerator) / float(resolution.denominator)


def points_table(
    description: Description,
    labels: Labels,
    rows: Rows,
    times_us: NDArray[np.int64],
    more: Mapping[str, pl.Series] | None = None,
) -> pl.DataFrame:
    """A value or report whose label never arrived becomes a gap marker. `more` are further columns, for each row."""
    channels = description.channels
    numbers = rows[:, CHANNEL]
    flags = rows[:, FLAGS] & QUALITY_MASK
    values = np.full(len(rows), np.nan)
    names = [(channel.name, channel.asset, channel.point) for channel in channels]
    name_at = numbers.copy()
    texts: list[str] = []
    text_at = np.full(len(rows), -1)
    shown = np.ones(len(rows), bool)  # a report shows as its entries, or else as one gap marker
    for number, own in rows_by_key(numbers).items():
        channel = channels[number]
        own = own[flags[own] & quality.BAD == 0]
        if channel.kind == "report":
            is_head = rows[own, KIND] == NOT_AN_ENTRY
            reports = np.cumsum(is_head)
            is_gap = np.isin(reports, reports[unnamed(description, labels, rows[own])])
            flags[own[is_gap]] |= quality.BAD | LOST
            shown[own[is_gap != is_head]] = False
            own = own[~is_gap & ~is_head]
            entries, which = np.unique(rows[own][:, [KIND, KEY]], axis=0, return_inverse=True)
            name_at[own] = len(names) + which.ravel()
            for kind, key in entries.tolist():
                point = entry_name(channel, labels, kind, key)
                names.append((f"{channel.asset}.{point}", channel.asset, point))
            amounts, unit = rows[own, VALUE], Fraction(channel.total_resolution)
            is_share = (rows[own, KIND] != TOTAL) & channel.percentage
            values[own] = np.where(is_share, amounts / 100, scaled(amounts, unit))
        elif channel.kind == "text":
            indexes, which = np.unique(rows[own, VALUE], return_inverse=True)
            found = [labels.get((channel.table or 0, index)) for index in indexes.tolist()]
            named = np.array([label is not None for label in found], bool)[which]
            text_at[own[named]] = len(texts) + which[named]
            flags[own[~named]] |= quality.BAD  # and not lost, since the line up to it is known
            texts += [label or "" for label in found]
        else:
            own_rows = rows if len(own) == len(rows) else rows[own]
            values[own] = scaled(steps_of(channel, own_rows), Fraction(channel.resolution), channel.bias)

    kinds, which = np.unique(flags, return_inverse=True) if flags.any() else (flags[:1], flags)
    signals, assets, points = (
        pl.Series([name[part] for name in names], dtype=pl.String).gather(name_at) for part in range(3)
    )
    table = pl.DataFrame(
        {
            "time": pl.Series(times_us).cast(SCHEMA["time"]),
            "signal": signals,
            "asset": assets,
            "point": points,
            "value": pl.Series(values, nan_to_null=True),
            "text": pl.Series([*texts, None], dtype=pl.String).gather(text_at),
            "quality": pl.Series(map(quality_name, kinds.tolist()), dtype=pl.String).gather(which),
            "reading": _readings(channels, rows),
            **(more or {}),
        }
    )
    if shown.all():
        return table
    table = table.filter(shown)
    if len(set(names)) == len(names):
        return table
    # Two labels can have one category name, such as 1 and 1.0.
    total = pl.when(pl.len() > 1).then(pl.col("value").sum().round(9)).otherwise(pl.col("value").first())
    merged = table.group_by("reading", "signal", maintain_order=True).agg(
        total.alias("value"), pl.exclude("value").first()
    )
    return merged.select(table.columns)


def entry_name(channel: Channel, labels: Labels, kind: int, key: int) -> str:
    if kind != CATEGORY:
        return RESERVED.get(kind, "(unknown)")
    if channel.category_kind == "text":
        label = labels.get((channel.table or 0, key))
        return f"(label {key})" if label is None else category_name(label)
    if channel.category_kind == "boolean":
        return "true" if key else "false"
    return format_number((key + channel.bias) * Fraction(channel.resolution))


def _readings(channels: list[Channel], rows: Rows) -> NDArray[np.int64]:
    assets = np.unique([channel.asset for channel in channels], return_inverse=True)[1][rows[:, CHANNEL]]
    starts = np.ones(len(rows), bool)
    starts[1:] = (np.diff(rows[:, TICKS]) != 0) | (np.diff(assets) != 0) | (np.diff(rows[:, CHANNEL]) <= 0)
    return np.cumsum(starts & (rows[:, KIND] == NOT_AN_ENTRY))


def replay_times(description: Description, rows: Rows, origin_ns: int = 0) -> NDArray[np.int64]:
    """Microseconds since 1970. A capture from a live board has no origin of its own."""
    origin = origin_ns if description.origin_ns is None else description.origin_ns
    return rows[:, TICKS] * (description.tick_ns // 1000) + origin // 1000
