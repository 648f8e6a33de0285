from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swinggate_common.errors import UserError
from swinggate_host.export import resample
from swinggate_host.export.resample import Grid, Resampler
from swinggate_host.export.steps import EvenSteps
from swinggate_host.store.line import Shape
from swinggate_host.store.signals import Quantity
from swinggate_host.wire.table import SCHEMA

LINEAR, STEP = Shape(Quantity("number")), Shape(Quantity("number"), step=True)
ANGLE, TEXT = Shape(Quantity("number", "deg", 360)), Shape(Quantity("text"), step=True)
METHODS = ["interpolate", "mean", "min", "max"]


def resampled(points, every, method="interpolate", shape=LINEAR, cut=1000, **limits):
    """Points and results are (microseconds, value), with the quality too unless it is good."""
    rows = [
        (time, *((None, value) if shape.text else (value, None)), quality[0] if quality else "good")
        for time, value, *quality in points
    ]
    table = pl.DataFrame(rows, SCHEMA.to_frame().select("time", "value", "text", "quality").schema, orient="row")
    resampler = Resampler(Grid(EvenSteps(every), method, **limits))
    tables = [each for part in table.iter_slices(cut) for each in resampler.add(part, shape)]
    tables += resampler.finish()
    return [
        (time, value if text is None else text) + (() if quality == "good" else (quality,))
        for _, each in tables
        for time, value, text, quality in each.with_columns(pl.col("time").to_physical()).rows()
    ]


def test_interpolation_follows_the_line_to_its_last_point():
    assert resampled([(5, 0), (25, 0.6), (40, -0.3)], 10) == [(10, 0.15), (20, 0.45), (30, 0.3), (40, -0.3)]


def test_the_mean_is_weighted_by_time_not_by_points():
    points = [(0, 0), (90, 0), (91, 10), (92, 10), (93, 10), (100, 10), (200, 30)]
    assert resampled(points, 100, "mean") == [(0, 0.95), (100, 20), (200, 30, "partial")]


def test_extremes_include_the_line_at_a_windows_edges():
    points = [(0, 0), (15, 30), (29, 2)]
    assert resampled(points, 10, "max") == [(0, 20), (10, 30), (20, 20, "partial")]
    assert resampled(points, 10, "min") == [(0, 0), (10, 20), (20, 2, "partial")]


def test_a_gap_is_one_empty_row():
    points = [(0, 1), (12, 1), (13, None, "bad|lost"), (55, 9), (60, 9)]
    assert resampled(points, 10) == [(0, 1), (10, 1), (20, None, "bad|lost"), (60, 9)]
    means = [(0, 1), (10, 1, "partial"), (20, None, "bad|lost"), (50, 9, "partial"), (60, 9, "partial")]
    assert resampled(points, 10, "mean") == means


def test_a_gap_inside_a_window_has_no_weight():
    points = [(0, 1), (10, 1), (11, None, "bad"), (70, 5), (100, 5)]
    assert resampled(points, 100, "mean")[0] == (0, 4, "partial")


def test_no_line_joins_two_runs():
    points = [(0, 0), (20, 0), (10, 7, "suspect_time"), (11, 7), (30, 7)]
    assert resampled(points, 10) == [(0, 0), (10, 0), (20, 0), (10, 7, "suspect_time"), (20, 7), (30, 7)]
    assert resampled([(0, 0), (30, 9, "suspect_time")], 10) == [(0, 0), (30, 9, "suspect_time")]


def test_a_step_holds_until_a_bad_sample_but_not_into_a_loss():
    assert resampled([(0, 1), (25, 5), (30, 5)], 10, shape=STEP) == [(0, 1), (10, 1), (20, 1), (30, 5)]
    assert resampled([(0, 1), (15, None, "bad")], 10, shape=STEP) == [(0, 1), (10, 1), (20, None, "bad")]
    assert resampled([(0, 1), (15, None, "bad|lost")], 10, shape=STEP) == [(0, 1), (20, None, "bad|lost")]
    assert resampled([(0, 1), (75, 5), (100, 9)], 100, "mean", STEP)[0] == (0, 2)
    assert resampled([(0, 1), (75, 5), (100, 9)], 100, "max", STEP)[0] == (0, 5)


def test_text_holds_and_a_window_takes_the_longest_held():
    points = [(0, "a"), (3, "b"), (7, "a"), (12, "c"), (20, "c")]
    assert resampled(points, 5, shape=TEXT) == [(0, "a"), (5, "b"), (10, "a"), (15, "c"), (20, "c")]
    assert resampled(points, 10, "mean", TEXT) == [(0, "a"), (10, "c"), (20, "c", "partial")]


def test_angles_go_the_short_way_round_and_stay_in_their_range():
    assert resampled([(0, 350), (40, 10)], 10, shape=ANGLE) == [(0, 350), (10, 355), (20, 0), (30, 5), (40, 10)]
    assert resampled([(0, 170), (30, -160)], 20, shape=ANGLE) == [(0, 170), (20, -170)]
    for method, expected in (("mean", 5), ("min", 350), ("max", 20)):
        assert resampled([(0, 350), (20, 10), (30, 20)], 30, method, ANGLE)[0] == (0, expected)
    assert resampled([(0, 170), (30, -160)], 30, "mean", ANGLE)[0] == (0, -175)


def test_a_time_range_cuts_the_line():
    assert resampled([(-100, -100), (100, 100)], 10, start=-20, end=10) == [(-20, -20), (-10, -10), (0, 0)]
    assert resampled([(0, 0), (100, 100)], 10, "mean", start=14, end=30) == [(10, 17, "partial"), (20, 25)]


def test_a_large_register_stays_exact():
    assert resampled([(0, 4294967295), (10, 4294967295)], 10, "mean", STEP)[0] == (0, 4294967295)


def test_an_absurd_grid_is_refused_before_it_is_built():
    with pytest.raises(UserError, match="longer --every"):
        resampled([(0, 0), (10**13, 1)], 1)


WALKS = st.lists(st.tuples(st.integers(-3, 25), st.none() | st.integers(0, 359)), min_size=1, max_size=12)


def points_of(walk):
    times = np.cumsum([step for step, _ in walk]).tolist()
    return [(time, value, "bad" if value is None else "good") for time, (_, value) in zip(times, walk, strict=True)]


@settings(max_examples=60)
@given(WALKS, st.sampled_from(METHODS), st.sampled_from([LINEAR, STEP, Shape(ANGLE.quantity, places=6), TEXT]))
def test_results_do_not_depend_on_where_tables_are_cut(walk, method, shape):
    points = points_of([(step, str(value % 3) if shape.text and value is not None else value) for step, value in walk])
    whole = resampled(points, 10, method, shape)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resample, "ROWS_A_TABLE", 2)
        assert resampled(points, 10, method, shape, cut=1) == whole


@settings(max_examples=60)
@given(WALKS)
def test_means_agree_with_adding_up_each_microsecond(walk):
    points = points_of([(max(step, 1), value) for step, value in walk])
    windows = {}
    for (start, first, _), (end, last, _) in pairwise(points):
        if first is not None and last is not None:
            for time in range(start, end):
                windows.setdefault(time // 10 * 10, []).append(np.interp(time + 0.5, [start, end], [first, last]))
    means = {time: value for time, value, *_ in resampled(points, 10, "mean")}
    assert {time: means[time] for time in windows} == pytest.approx({t: np.mean(v) for t, v in windows.items()})
    lone = {time // 10 * 10 for time, value, _ in points if value is not None}
    assert {time for time, value in means.items() if value is not None} == windows.keys() | lone
