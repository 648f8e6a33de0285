import numpy as np
import pytest

from swinggate_host.report.series import DEVIATION, RUN, TIME, VALUE, Series


def filled(times, values, most=500, piece=7001, deviations=None):
    series = Series(most)
    for at in range(0, len(times), piece):
        part = slice(at, at + piece)
        series.add(times[part], values[part], *([] if deviations is None else [deviations[part]]))
        assert series._held <= 2 * most
    return series.rows()


def test_a_short_series_is_whole():
    rows = filled(np.arange(6), np.array([1, 2, np.nan, np.nan, 5, 6.0]), piece=3)
    assert rows.tolist() == [[0, 1, 4, 5], [1, 2, 5, 6], [0, 0, 2, 2]]


def test_thinning_keeps_every_lone_peak_and_both_ends():
    values = np.random.default_rng(1).normal(size=200_000)
    peaks = np.arange(3333, 200_000, 10_000)
    values[peaks] = 50 * (-1) ** np.arange(len(peaks))
    rows = filled(np.arange(200_000) * 1000, values)
    assert 200 < rows.shape[1] <= 500
    assert {0, 199_999, *peaks} <= set(rows[TIME] / 1000)
    assert np.array_equal(rows[VALUE], values[(rows[TIME] / 1000).astype(int)])


def test_thinning_never_joins_across_a_gap():
    values = np.random.default_rng(2).normal(size=100_000)
    values[np.random.default_rng(3).integers(0, 100_000, 300)] = np.nan
    rows = filled(np.arange(100_000), values)
    gaps_before = np.cumsum(np.isnan(values))[rows[TIME].astype(int)]
    assert np.array_equal(np.diff(rows[RUN]) > 0, np.diff(gaps_before) > 0)


def test_thinning_keeps_a_brief_widening():
    deviations = np.ones(50_000)
    deviations[20_123] = 8
    assert filled(np.arange(50_000), np.arange(50_000.0), deviations=deviations)[DEVIATION].max() == 8


@pytest.mark.parametrize("times", [np.zeros(20_000, int), np.random.default_rng(4).integers(-(10**12), 10**12, 20_000)])
def test_times_in_any_order_stay_bounded(times):
    rows = filled(times, np.arange(20_000.0))
    assert rows.shape[1] <= 500
    assert (rows[VALUE, 0], rows[VALUE, -1]) == (0, 19_999)
