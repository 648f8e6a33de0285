"""Holds the exports, the report, what was forwarded and the other views against the rows of `points`."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import accumulate, groupby, zip_longest
from math import isclose

from tests.faults.lines import ANY, agree, exported, resampled, segments_of
from tests.faults.stored import UNNAMED, flags_of, value_of
from tests.faults.truth import require

WIDE_ROWS = 60  # that are held against the lines, spread evenly


def by_signal(rows):
    found = defaultdict(list)
    for row in rows:
        found[row["signal"]].append(row)
    return found


def check(readout, boots, counts):
    points, tracks, entries = defaultdict(list), defaultdict(list), []
    for boot in boots:
        for name, rows in boot.rows.items():
            if (track := boot.boot.tracks[name]).kind == "report":
                entries += _entries(name, rows)
            elif rows:
                points[name] += map(exported, rows)
                tracks[name] += [track] * len(rows)
    lines = {name: list(segments_of(rows, tracks[name])) for name, rows in points.items()}
    expected = points | by_signal(entries)
    inventories = {name for boot in boots for name, track in boot.boot.tracks.items() if track.kind == "report"}
    _check_rows("an export", readout.plain, expected, inventories)
    _check_forwarded(readout.forwarded, expected)
    _check_losses(readout.views["losses"], readout.views["points"])
    _check_live(readout.views["live"], boots[-1])
    for export in readout.exports:
        options = dict(export.options)
        is_wide = options.pop("wide", False)
        if is_wide:
            _check_wide(export.rows, lines, options)
        elif "every" in options:
            _check_resampled(by_signal(export.rows), lines, options)
        else:
            start, end = options["start"], options["end"]
            cut = {name: [row for row in rows if start <= row["time_us"] < end] for name, rows in expected.items()}
            _check_rows("a ranged export", export.rows, cut, inventories)
        counts[f"exports: {'wide, ' * is_wide}{options.get('method', 'plain')}"] += 1
    if readout.report:
        _check_report(readout.report, lines, by_signal(entries))
        counts["reports"] += 1


def _entries(name, reports):
    return [
        report | {"signal": f"{name}.{category}", "value": amount}
        for report in reports
        if not any(category.startswith(UNNAMED) for category in report["value"] or ())
        for category, amount in (report["value"] or {}).items()
    ]


def _check_rows(what, rows, expected, inventories):
    """An inventory's own name has only its gap markers."""
    found = by_signal(rows)
    for name in (found.keys() | expected.keys()) - inventories:
        for row, point in zip_longest(found.get(name, ()), expected.get(name, ())):
            is_same = row and point and (row["time"], *_content(row)) == (point["time_us"], *_content(point))
            require(is_same, f"{what} differs from the views", row, point)


def _content(row):
    return row["value"], row["text"], row["quality"]


def _check_forwarded(rows, expected):
    """A row's time may have been refined since it went, and a label's name may have come."""
    found = by_signal(rows)
    for name, points in expected.items():
        for row, point in zip_longest(found[name], points):
            is_same = row and point and _content(row) == _content(point)
            require(is_same, "what was forwarded differs from the views", row, point)


def _check_losses(losses, points):
    gaps = {loss["id"]: loss for loss in losses}
    for rows in by_signal(points).values():
        end = None
        for row in reversed(rows):
            if value_of(row) is not None:
                end = row["time_us"]
                continue
            gap = gaps[row["id"]]
            require((gap["start_us"], gap["end_us"]) == (row["time_us"], end), "a loss has the wrong span", gap, end)


def _check_live(live, boot):
    found = by_signal(live)
    for name, rows in boot.rows.items():
        if rows and boot.boot.tracks[name].kind != "report":
            shown = [(value_of(row), row["unit"], flags_of(row) - {"stale"}) for row in found[name]]
            latest = value_of(rows[-1]), rows[-1]["unit"], flags_of(rows[-1])
            require(shown == [latest], "`live` does not have the latest point", found[name], rows[-1])


def _check_resampled(found, lines, options):
    require(found.keys() <= lines.keys(), "a resampled export has a signal that is no line", found.keys())
    for name, segments in lines.items():
        for row, cell in zip_longest(found[name], resampled(segments, **options)):
            is_same = row and cell and row["time"] == cell.time
            is_same = is_same and agree(value_of(row), cell.value, _as_read(cell.track, options))
            require(is_same, "a resampled export is wrong", options, row, cell)
            is_right = cell.is_partial == ("partial" in flags_of(row))
            is_open = options["method"] == "delta" and cell.value is ANY
            require(is_right or is_open, "`partial` is wrong", options, row, cell)


def _as_read(track, options):
    """A counter's total does not wrap."""
    return replace(track, wrap=None) if options.get("method") == "delta" else track


def _headings(name, segments):
    """By shape: a pattern for its column or plot, and its segments. A name that clashes gains underscores."""
    shapes = defaultdict(list)
    for segment in segments:
        shapes[segment.track.shape].append(segment)
    with_values = [shape for shape, own in shapes.items() if any(each.value is not None for each in own)]
    for (kind, unit, _), own in ((shape, shapes[shape]) for shape in with_values):
        suffix = re.escape(f" [{unit or kind}]")
        suffix = suffix if len(with_values) > 1 else f"({suffix})?"  # a boot with no rows may have had another shape
        yield re.compile(f"{re.escape(name)}{suffix}_*"), own


def _check_wide(rows, lines, options):
    """Where time has stepped back, a cell may be from any pass over its time."""
    times = {row["time"] for row in rows}
    for name, segments in lines.items():
        for pattern, own in _headings(name, segments):
            if options:
                cells = [cell for cell in resampled(segments, **options) if cell.track.shape == own[0].track.shape]
                expected = {time: [] for time in times} | _values_by_time((cell.time, cell.value) for cell in cells)
            else:
                chosen = sorted(times)[:: len(times) // WIDE_ROWS + 1]
                expected = {time: _values_at(own, time) for time in chosen}
                expected |= {each.start: [] for each in own if each.value is not None and each.start not in times}
            require(expected.keys() <= times, "a wide export lacks a row", name, options, expected.keys() - times)
            if not rows:
                continue
            columns = [heading for heading in rows[0] if pattern.fullmatch(heading)]
            require(columns, "a wide export lacks a column", pattern.pattern, list(rows[0]))
            faults = [_wrong_cell(rows, heading, expected, _as_read(own[0].track, options)) for heading in columns]
            require(not all(faults), "a wide export is wrong", options, *faults)


def _values_by_time(pairs):
    found = defaultdict(list)
    for time, value in pairs:
        found[time].append(value)
    return found


def _values_at(segments, time):
    """A gap hides no line that covers the same time, except in its marker's own row."""
    own = [each for each in segments if each.start == time or (each.start < time < each.end and each.value is not None)]
    return [each.at(time) for each in own]


def _wrong_cell(rows, heading, expected, track):
    for time, cells in _values_by_time((row["time"], row[heading]) for row in rows if row["time"] in expected).items():
        filled = [cell for cell in cells if cell is not None]
        is_lacking = not filled and expected[time] and None not in expected[time]
        if is_lacking or not all(any(agree(cell, each, track) for each in expected[time]) for cell in filled):
            return heading, time, cells, expected[time]
    return None


def _check_report(section, lines, entries):
    for name, segments in lines.items():
        for pattern, own in _headings(name, segments):
            plots = [plot for plot in section["signals"] if pattern.fullmatch(plot["name"])]
            require(plots, "a report lacks a plot", pattern.pattern)
            faults = [_wrong_plot(plot, [each for each in own if each.value is not None]) for plot in plots]
            require(not all(faults), "a report's plot is wrong", name, *faults)
    for inventory in section["inventories"]:
        stored = sum(row["value"] for row in entries[f"{inventory['name']}.Total"])
        require(isclose(sum(inventory["totals"]), stored, abs_tol=1e-3), "a report's inventory is wrong", inventory)


def _wrong_plot(plot, segments):
    """The page joins the rows of a run with straight lines, or with steps."""
    if (plot["unit"] != segments[0].track.unit and segments[0].track.kind == "number") or not plot["columns"]:
        return plot["unit"], segments[0].track
    times, values, runs = accumulate(map(int, plot["columns"][0])), *plot["columns"][1:3]
    values = [plot["labels"][int(value)] for value in values] if segments[0].track.kind == "text" else values
    drawn = [[row[:2] for row in run] for _, run in groupby(zip(times, values, runs, strict=True), lambda row: row[2])]
    followers = defaultdict(list)  # a point can repeat
    for run in drawn:
        for row, following in zip_longest(run, run[1:]):
            followers[row].append(following)
    corners = {each.start for each in segments} | {each.end + step for each in segments for step in (-1, 0)}
    if stray := [row for row in followers if row[0] not in corners]:
        return "a row is no point", stray[0]
    for segment in segments:
        if not any(_is_drawn(segment, each, plot["step"]) for each in followers[segment.start, segment.value]):
            return segment, "is drawn to", followers[segment.start, segment.value]
    return None


def _is_drawn(segment, following, as_step):
    if not (following and segment.is_joined):
        return not following and not segment.is_joined
    return following[1] == segment.value or as_step == segment.track.step
