"""`delta`, `integral` and `time-on`, and the calendar that they are added up by."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigs.replays import NAN, batch_of, run
from rigs.sites import Site
from rigs.stores import store_of
from swinggate_host.data import UserError, read
from swinggate_host.export import wide
from swinggate_host.export.steps import HOUR
from swinggate_host.store.line import Shape
from swinggate_host.store.signals import Quantity
from tests.export.test_export import export
from tests.export.test_resample import LINEAR, STEP, TEXT, WALKS, points_of, resampled

REGISTER = Shape(Quantity("number", wrap=1000))
PULSES = replace(REGISTER, from_boot=True)
CONTACT = Shape(Quantity("boolean"), step=True)
RESTART, LOST = (None, "bad|restart"), (None, "bad|lost")
METER = '[[input]]\ntype = "external"\nname = "m"\npoints.x = { resolution = 0.01 }\n'


def deltas(points, shape=LINEAR):
    """Without the row of the last point, which ends a window."""
    return resampled(points, 10, "delta", shape)[:-1]


def test_a_ramp_is_shared_among_windows_and_a_step_belongs_to_the_one_that_it_ends():
    points = [(0, 100), (20, 140), (25, 141), (30, 141)]
    assert deltas(points) == [(0, 20), (10, 20), (20, 1)]
    assert deltas(points, STEP) == [(0, 0), (10, 40), (20, 1)]


def test_a_reset_counts_from_zero_but_a_small_fall_counts_back():
    assert deltas([(0, 90), (4, 100), (5, 3), (10, 8), (20, 9)]) == [(0, 18, "partial"), (10, 1)]
    assert deltas([(0, 90), (4, 100), (5, 99), (10, 104)]) == [(0, 14)]


@pytest.mark.parametrize("shape", [LINEAR, STEP, REGISTER])
@pytest.mark.parametrize("cut", [1, 100])
@pytest.mark.parametrize("reading", [300, 900])
@pytest.mark.parametrize("dip", [[0], [0, 0, 0, 0], [None, 0, 0], [0, None], [0, None, 0]])
def test_a_meter_that_reads_zero_for_a_while_is_not_counted_again(shape, cut, reading, dip):
    points = [(at, *LOST) if value is None else (at, value) for at, value in enumerate(dip, 2)]
    points = [(0, reading - 1), (1, reading), *points, (8, reading + 4), (10, reading + 4)]
    assert resampled(points, 10, "delta", shape, cut)[0] == (0, 5, "partial")


@pytest.mark.parametrize(
    ("readings", "counted"), [([900, 0, 3, 900], 900), ([900, 0, 50], 50), ([30, 0, 50], 50), ([1, 0, 1, 0, 1], 2)]
)
def test_a_counter_that_counts_up_from_zero_was_reset(readings, counted):
    assert deltas([*enumerate(readings), (10, readings[-1])]) == [(0, counted, "partial")]


def test_a_wrap_loses_nothing_even_in_a_gap():
    assert deltas([(0, 990), (10, 15)], REGISTER) == [(0, 25)]
    assert deltas([(0, 990), (1, *RESTART), (5, 15), (10, 16)], REGISTER) == [(0, 26, "partial")]
    assert deltas([(0, 100), (1, *LOST), (5, 900), (10, 900)], REGISTER) == [(0, 800, "partial")]


def test_what_was_counted_in_a_gap_goes_to_the_window_in_which_it_ends():
    points = [(0, 500), (5, 505), (6, *RESTART), (30, 530), (40, 540), (50, 550)]
    assert deltas(points) == [(0, 5, "partial"), (10, *RESTART), (30, 35, "partial"), (40, 10)]


@pytest.mark.parametrize(("before", "after"), [(990, 0), (5, 70)])
def test_pulses_count_from_zero_after_a_restart_but_not_after_a_loss(before, after):
    assert deltas([(0, before), (1, *RESTART), (2, *LOST), (5, after), (10, after)], PULSES) == [(0, after, "partial")]
    assert deltas([(0, before), (2, *LOST), (5, after), (10, after)], PULSES)[0][1] == (after - before) % 1000


def test_a_contact_gives_starts_and_hours():
    points = [(HOUR * hours, value) for hours, value in [(0, 0), (1, 1), (3, 0), (7, 1), (10, 1)]]
    totals = [resampled(points, 10 * HOUR, method, CONTACT)[0] for method in ("delta", "time-on", "integral")]
    assert totals == [(0, 2), (0, 5), (0, 5)]


def test_an_integral_is_in_hours_and_leaves_out_a_gap():
    points = [(0, 0), (2 * HOUR, 4), (3 * HOUR, 4), (3 * HOUR + 1, *LOST), (5 * HOUR, -1), (6 * HOUR, -1)]
    assert resampled(points, 2 * HOUR, "integral")[:3] == [(0, 4), (2 * HOUR, 4, "partial"), (4 * HOUR, -1, "partial")]
    assert resampled([(0, "a"), (7, "b"), (10, "b")], 10, "integral", TEXT)[0] == (0, "a")


@settings(max_examples=40)
@given(WALKS, st.sampled_from([LINEAR, STEP, REGISTER]), st.sampled_from([1, 2, 100]))
def test_the_deltas_of_a_meter_add_up_whatever_its_gaps(walk, shape, cut):
    total, points = 0, []
    for time, value, quality in points_of(walk):
        total += (value or 0) if value is not None or not shape.wrap else 0
        points.append((time, None if value is None else total % (shape.wrap or 10**9), quality))
    readings = [value for _, value, _ in points if value is not None]
    counted = sum(value or 0 for _, value, *_ in resampled(points, 10, "delta", shape, cut))
    assert counted == pytest.approx(sum((new - old) % (shape.wrap or 10**9) for old, new in pairwise(readings)))


def hourly(tmp_path, values, first="2026-03-01", more=""):
    start = int(datetime.fromisoformat(first).replace(tzinfo=UTC).timestamp() * 1000)
    batch = batch_of([start + 3_600_000 * hour for hour in range(len(values))], values)
    return store_of(tmp_path, *run(METER + more, m=batch).simulation.contents)


def test_a_doors_wobble_is_not_time_on(tmp_path):
    values = ([0] * 20 + [10] * 4) * 4 + [0]
    door = '[[action]]\ntype = "door"\ndeviation = 0.5'
    hours = read(hourly(tmp_path, values, more=door), every="1d", method="time-on")["value"][:4]
    assert hours.to_list() == pytest.approx([5] * 4, abs=0.2)


@pytest.mark.parametrize(
    ("zone", "first", "every", "start", "hours"),
    [
        ("Europe/Berlin", "2026-03-27", "1d", "2026-03-28T00:00+01:00", [24, 23, 24]),
        ("Europe/Berlin", "2026-10-23", "1d", "2026-10-24T00:00+02:00", [24, 25, 24]),
        ("Europe/Berlin", "2026-10-24T22:00", "1h", "2026-10-25T00:00+02:00", [1] * 5),
        ("Europe/Berlin", "2026-10-24T21:00", "8h", "2026-10-25T00:00+02:00", [9, 8, 8]),
        ("America/Havana", "2024-03-08T12:00", "1d", "2024-03-09T00:00-05:00", [24, 23, 24]),  # it skips midnight
        ("America/Havana", "2024-11-01T12:00", "1d", "2024-11-02T00:00-04:00", [24, 25, 24]),  # and repeats it
        ("Asia/Kolkata", "2026-03-01", "1h", "2026-03-01T06:00+05:30", [1, 1]),
        ("-08:00", "2026-03-01", "1d", "2026-03-01T00:00-08:00", [24, 24]),
        ("Europe/Berlin", "2026-03-18", "1w", "2026-03-23T00:00+01:00", [167, 168]),
        ("Europe/Berlin", "2026-01-20", "1M", "2026-02-01T00:00+01:00", [672, 743, 720]),
        (None, "2026-01-20", "1mo", "2026-02-01T00:00+00:00", [672, 744, 720]),
        (None, "2026-03-20", "3mo", "2026-04-01T00:00+00:00", [2184]),
    ],
)
def test_windows_follow_the_zones_clock_and_calendar(tmp_path, zone, first, every, start, hours):
    store = hourly(tmp_path, range(1, sum(hours) + 400), first)
    for method in ("delta", "time-on"):
        rows = read(store, every=every, method=method, timezone=zone).filter(quality="good")[: len(hours)]
        assert (rows["time"][0].isoformat(timespec="minutes"), rows["value"].to_list()) == (start, hours)


def test_the_command_reads_and_writes_local_times(tmp_path):
    store = hourly(tmp_path, range(100), "2026-03-27")
    flags = "--every 1d --method delta --timezone europe/berlin --start 2026-03-29 --end 2026-03-30T06:00".split()
    assert export(store, *flags)[1:] == [
        ["2026-03-29T00:00:00.000000+01:00", "m.x", "23", "good"],
        ["2026-03-30T00:00:00.000000+02:00", "m.x", "6", "partial"],
    ]
    assert [row[1:] for row in export(store, *flags, "--wide")] == [
        ["quality", "m.x"],
        ["good", "23"],
        ["partial", "6"],
    ]
    assert export(store, *flags, suffix=".parquet")["time"].dtype.time_zone == "Europe/Berlin"
    assert read(store, every="1d", timezone="+05:30")["time"][0].isoformat() == "2026-03-27T18:30:00+00:00"


def test_a_range_that_starts_in_a_gap_reads_as_it_does_in_the_whole(tmp_path, monkeypatch):
    store = hourly(tmp_path, [NAN if 30 < hour < 100 else hour for hour in range(200)])
    whole = read(store, every="1d", method="delta")
    assert whole["value"].sum() == 199
    start = datetime(2026, 3, 5, tzinfo=UTC)
    assert read(store, every="1d", method="delta", start=start).equals(whole.filter(pl.col("time") >= start))
    monkeypatch.setattr(wide, "FEWEST_ROWS", 1)
    monkeypatch.setattr(wide, "CELLS_AT_ONCE", 1)
    in_parts = read(store, every="1d", method="delta", timezone="Europe/London", wide=True)
    assert in_parts["m.x"].to_list() == whole["value"].to_list()


@pytest.mark.parametrize("door", [None, "strict", "fitted"])
def test_a_meter_that_reads_zero_at_night_is_told_from_one_that_is_reset(tmp_path, cli, door):
    more = f'[[action]]\ntype = "door"\ndoor = "{door}"\ndeviation = 0.1' if door else ""
    meter = [5000 + hour if 6 <= hour % 24 < 20 else 0 for hour in range(6, 103)]
    store = hourly(tmp_path, meter, "2026-03-01T06:00", more)
    whole = read(store, every="1d", method="delta")
    assert whole["value"].to_list() == pytest.approx([13, 24, 24, 24, 11], abs=0.4)
    start = datetime(2026, 3, 3, tzinfo=UTC)
    assert read(store, every="1d", method="delta", start=start).equals(later := whole[2:])
    assert cli("prune", store, "--before", "2026-03-03", "--yes")[0] == 0
    assert read(store)["time"].min() > start - timedelta(days=1)
    assert read(store, every="1d", method="delta", start=start).equals(later)
    store = hourly(tmp_path, [10 * (hour % 24) for hour in range(97)], more=more)
    assert read(store, every="1d", method="delta")["value"][:4].to_list() == pytest.approx([230] * 4, abs=0.4)


def test_a_meter_that_counts_on_through_a_power_cut_loses_nothing(tmp_path):
    with Site(tmp_path / "site.sqlite") as site:
        site.deploy("points.x = {}", lambda seconds: 5000 + round(seconds))
        site.run(30)
        site.seconds += 40
        site.deploy("points.x = { resolution = 0.1 }", lambda seconds: 5000 + round(seconds))
        site.run(30)
    readings, totals = read(site.path)["value"], read(site.path, every=timedelta(seconds=20), method="delta")
    assert totals["value"].sum() == pytest.approx(readings.max() - readings.min()) and readings.max() > 5090
    assert totals["quality"].to_list()[1:4] == ["partial", "bad|restart", "partial"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"every": "1.5mo"}, "whole number of weeks, months"),
        ({"every": "0w"}, "whole number of weeks, months"),
        ({"timezone": "Europe/Berlim"}, "Did you mean 'Europe/Berlin'"),
        ({"method": "delta"}, "needs a window"),
    ],
)
def test_mistakes_are_named(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / "none.sqlite", **options)


def test_a_calendar_costs_what_the_store_holds_of_a_range(tmp_path):
    store, options = hourly(tmp_path, [1, 2]), {"every": "2h", "method": "delta", "timezone": "Asia/Tokyo"}
    assert read(store, start="0001-01-01", end="9999-12-31", wide=True, **options)["m.x"].sum() == 1
    assert read(store, end="0001-01-02", wide=True, **options).is_empty()
    with pytest.raises(UserError, match="calendar's end"):
        read(store, start="9999-12-31T23:00", **options)
