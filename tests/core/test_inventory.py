from hypothesis import given, settings
from hypothesis import strategies as st

from rigs.replays import NAN, batch_of, run
from tests.support.parity import assert_same_on_micropython


def count(states, times=None, keys="flush_size = 100", point='kind = "text"', block_rows=16, source=""):
    toml = f"""
        [[input]]
        type = "external"
        name = "vibration"
        points.stateLabel = {{ {point} }}
        {source}
        [[action]]
        type = "inventory"
        asset = "vibration"
        {"" if "# no categories" in keys else 'data_set = "stateLabel"'}
        {keys}
    """
    return run(toml, block_rows, vibration=batch_of(times or range(len(states)), states))


WORKED_EXAMPLE = ["idle"] * 11 + ["spinning up"] * 17 + ["operating"] * 67 + ["spinning down"] * 5


def test_the_worked_example_and_a_category_once_seen_stays():
    result = count(WORKED_EXAMPLE + ["idle"] * 3)
    assert result.reports() == [
        {"Total": 100, "idle": 11, "spinning up": 17, "operating": 67, "spinning down": 5},
        {"Total": 3, "idle": 3, "spinning up": 0, "operating": 0, "spinning down": 0},
    ]
    assert len(result.points("vibration.stateLabel")) == 103


def test_percentages_have_two_decimals_and_the_total_is_a_count():
    reports = count(["a", "b", "b"], keys='flush_size = 3\noutput = "percentage"').reports()
    assert reports == [{"Total": 3, "a": 33.33, "b": 66.67}]


def test_without_categories_there_is_only_a_total():
    assert count(["a", None, "b"], keys="flush_size = 2 # no categories").reports() == [{"Total": 2}, {"Total": 1}]


def test_time_windows_count_from_the_first_reading_and_report_when_empty():
    result = count(["a", "a", "b"], [500, 1499, 3600], 'flush_interval = "1s"\noutput = "percentage"')
    assert result.reports() == [{"Total": 2, "a": 100}, *[{"Total": 0, "a": 0}] * 2, {"Total": 1, "a": 0, "b": 100}]
    assert result.times("inventory.Total") == [1500, 2500, 3500, 3600]


def test_missing_and_other_appear_once_used():
    reports = count(["a", "b", None, NAN, "c", "d"], keys="flush_size = 2\nmax_categories = 2").reports()
    assert reports[0] == {"Total": 2, "a": 1, "b": 1}
    assert reports[2] == {"Total": 2, "a": 0, "b": 0, "(missing)": 0, "(other)": 2}


def test_labels_past_their_table_are_other():
    assert count(list("abc"), point='kind = "text", max_labels = 2').reports() == [
        {"Total": 3, "a": 1, "b": 1, "(other)": 1}
    ]


def test_one_and_one_point_zero_are_one_category():
    assert count([1, 1.0, 2.5], point="").reports() == [{"Total": 3, "1": 2, "2.5": 1}]
    assert count(["1", "1.0", "x"]).reports() == [{"Total": 3, "1": 2, "x": 1}]


def test_a_reserved_name_is_escaped():
    (report,) = count(["Total", "(other)", "\\Total"]).reports()
    assert report == {"Total": 3, "\\Total": 1, "\\(other)": 1, "\\\\Total": 1}


def test_by_time_holds_a_state_until_the_next_and_splits_it_at_a_window():
    result = count(["on", None, "off", "on"], [0, 200, 1500, 1750], 'weight = "time"\nflush_interval = "1s"')
    assert result.reports() == [{"Total": 1, "on": 1}, {"Total": 0.75, "on": 0.5, "off": 0.25}]


def test_by_time_counts_silence_as_missing():
    result = count(["on", "on"], [0, 9000], 'weight = "time"', source='timeout = "2s"')
    assert result.reports() == [{"Total": 9, "on": 2, "(missing)": 7}]


def test_by_time_spans_months(mpy32):
    day = 86_400_000
    keys = 'weight = "time"\nflush_interval = "100d"\noutput = "percentage"'
    result = assert_same_on_micropython(mpy32, lambda: count(["a", "b", "a"], [0, 75 * day, 120 * day], keys))
    assert result.reports()[0] == {"Total": 8_640_000, "a": 75, "b": 25}


def test_wide_keys_are_the_same_on_micropython(mpy32):
    values = [2**31 - 1, -(2**31), 0, NAN] * 50
    result = assert_same_on_micropython(mpy32, lambda: count(values, point="resolution = 1"))
    assert result.reports()[1] == {"Total": 100, "2147483647": 25, "-2147483648": 25, "0": 25, "(missing)": 25}


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 900), st.sampled_from([*"abcde", None, NAN])), min_size=1, max_size=50),
    st.sampled_from(["flush_size = 7", 'flush_interval = "1s"', 'flush_interval = "1s"\nweight = "time"']),
    st.integers(1, 9),
)
def test_counts_add_up_at_any_block_size(readings, keys, block_rows):
    times = [sum(wait for wait, _ in readings[: at + 1]) for at in range(len(readings))]
    states = ["a"] + [state for _, state in readings[1:]]
    reports = count(states, times, keys + "\nmax_categories = 3", block_rows=block_rows).reports()
    assert reports == count(states, times, keys + "\nmax_categories = 3", block_rows=64).reports()
    assert all(round(sum(report.values()) - 2 * report["Total"], 6) == 0 for report in reports)
    seen = (times[-1] - times[0]) / 1000 if "time" in keys else len(states)
    assert round(sum(report["Total"] for report in reports), 6) == seen
