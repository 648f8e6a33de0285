"""Holds what was read during a run against what is read at its end."""

from collections import defaultdict
from itertools import pairwise

from tests.faults.exports import by_signal
from tests.faults.stored import UNNAMED, flags_of, rise_between, value_of
from tests.faults.truth import EPSILON, require

SAME = ("signal", "asset", "category", "value", "unit", "quality", "deviation", "boot", "ticks")


def check(truth, earlier, last):
    has_moved = False
    for view in ("points", "inventory"):
        later = {row["id"]: row for row in last.views[view]}
        for row in earlier.views[view]:
            if view == "inventory" or value_of(row) is not None:
                has_moved |= _check_row(truth, row, later.get(row["id"]))
    later_points = by_signal(last.views["points"])
    for name, rows in by_signal(earlier.views["points"]).items():
        successors = {row["id"]: following["id"] for row, following in pairwise(later_points[name])}
        for row, following in pairwise(rows):
            is_line = value_of(row) is not None and value_of(following) is not None
            require(not is_line or successors.get(row["id"]) == following["id"], "a line has changed", row, following)
    if not has_moved and len(truth.host_offsets_us) == 1:
        for export in earlier.exports:
            again = next(each for each in last.exports if each.options == export.options)
            _check_export(truth, earlier, export, again)


def _check_row(truth, row, later):
    """Says whether its time has moved."""
    require(later, "a row has gone", row)
    is_named = not any(str(row.get(key)).startswith(UNNAMED) for key in ("text", "category"))
    is_same = all(row.get(key) == later.get(key) for key in (*SAME, "text"))
    require(is_same or not is_named, "a row has changed", row, later)
    moved = abs(later["time_us"] - row["time_us"]) / 1e6
    if row["accuracy"] is not None and len(truth.host_offsets_us) == 1:
        require(moved <= row["accuracy"] + later["accuracy"] + EPSILON, "a time has moved too far", row, later)
    return bool(moved)


def _check_export(truth, earlier, export, again):
    """Up to a signal's last final point, a value stays. On the open line beyond, it stays near."""
    options, finals, plain = export.options, by_signal(earlier.views["points"]), by_signal(earlier.plain)
    reach = 0 if options["method"] == "interpolate" else options["every"]
    later = defaultdict(list)
    for row in again.rows:
        later[row["signal"], row["time"]].append(row)
    for row in export.rows:
        name, time = row["signal"], row["time"]
        if value_of(row) is None or "partial" in flags_of(row) or not finals[name]:
            continue
        values = [value_of(each) for each in later[name, time] if value_of(each) is not None]
        is_in_order = all(one["time"] < other["time"] for one, other in pairwise(plain[name]))
        if is_in_order and time + reach < finals[name][-1]["time_us"]:
            require(value_of(row) in values, "an export reads differently later", options, row, later[name, time])
        elif time + reach < plain[name][-1]["time"] - 50_000:  # or its time may yet be refined past the line's end
            require(values, "a value that was exported has become a gap", options, row, later[name, time])
            if is_in_order and options["method"] == "interpolate" and (track := _held_track(truth, earlier, name)):
                # Each of the two lines is within the deviation of the samples.
                most = 2 * track.deviation * truth.link.most_widening + EPSILON
                is_near = any(abs(rise_between(row["value"], value, track.wrap)) <= most for value in values)
                require(is_near, "an open line has moved by more than its deviation", options, row, values, track)


def _held_track(truth, earlier, name):
    """The signal's, if it is a number whose deviation holds in the store's latest boot."""
    latest = next(boot for boot in truth.boots if boot.id == earlier.views["boots"][-1]["boot"])
    track = latest.tracks.get(name)
    is_held = track and track.kind == "number" and track.door in ("strict", "fitted") and not track.min_interval
    return track if is_held else None
