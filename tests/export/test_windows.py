"""Training windows."""

import re
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigs.replays import NAN
from rigs.sites import Site
from rigs.stores import store_of, tank_capture
from swinggate_host.data import UserError, read
from swinggate_host.export import wide
from swinggate_host.export.windows import sound_stretches
from swinggate_host.wire.table import SCHEMA
from tests.export.test_export import at, export
from tests.export.test_history import redeployed
from tests.export.test_resample import STEP, TEXT, WALKS, points_of

PAGE = Path(__file__).parents[2] / "docs" / "training.md"
OPTIONS = {"window": "1s", "label": "state"}


def tank(tmp_path, states, levels=None):
    """Ten samples a second."""
    return store_of(tmp_path, tank_capture(range(0, 100 * len(states), 100), levels or range(len(states)), states))


def test_the_documented_lines_load_the_demos_balanced_windows(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    section = PAGE.read_text(encoding="utf-8").partition("## An example")[2]
    commands, lines = re.findall(r"```\w*\n(.*?)```", section, re.DOTALL)[:2]
    for command in commands.splitlines():
        assert cli(*shlex.split(command)[1:])[0] == 0
    exec(lines, names := {})
    x, y = names["x"], names["y"]
    assert f"`x` has the shape {x.shape}" in section and not np.isnan(x).any()
    assert Counter(y) == dict.fromkeys(["idle", "spinning up", "operating", "spinning down"], len(x) // 4)
    assert x[y == "idle"].max() < x[y == "operating"].min()


def test_a_window_has_one_label_and_no_gap_and_an_episode_outlasts_a_gap(tmp_path):
    states = ["idle"] * 25 + ["run"] * 45 + ["blip"] * 3 + ["run"] * 12
    store = tank(tmp_path, states, [NAN if row == 38 else row for row in range(85)])
    table = read(store, **OPTIONS)
    assert table.columns == ["time", "window", "episode", "tank.level", "tank.state"]
    firsts = [
        (0, "idle", 0),
        (10, "idle", 0),
        (25, "run", 1),
        (39, "run", 1),
        (49, "run", 1),
        (59, "run", 1),
        (73, "run", 2),
    ]
    assert table.drop("time").rows() == [
        (window, episode, level, state)
        for window, (first, state, episode) in enumerate(firsts)
        for level in range(first, first + 10)
    ]
    # The bad sample and the blip fall between these rows.
    assert read(store, every="500ms", **OPTIONS)["tank.level"][::2].to_list() == [0, 10, 25, 40, 50, 60]
    assert read(store, start=at(0.35), end=at(2.3), **OPTIONS)["tank.level"].to_list() == list(range(4, 14))
    assert read(store, start=at(99), balance=True, split=0.5, **OPTIONS).is_empty()


def test_a_live_waveform_keeps_its_own_samples(tmp_path):
    with Site(tmp_path / "site.sqlite") as site:
        site.deploy('points.x = {}\npoints.state = { kind = "text" }', lambda t: f"{int(t) % 2 * 10 - 5},on", "")
        site.run(40)
    values = read(site.path, window="8s", label="state")["t.x"].to_numpy()
    assert len(values) == 32 and set(np.abs(np.diff(values))) == {10}


@pytest.fixture
def cycles(tmp_path):
    lengths = np.random.default_rng(1).integers(10, 40, 60)
    return tank(tmp_path, [state for n, rows in enumerate(lengths) for state in ["ab"[n % 2]] * rows * (1 + n % 2)])


def test_a_split_divides_by_episode_and_balances_each_side(cycles, monkeypatch):
    table = read(cycles, split=0.8, **OPTIONS)
    assert table.n_unique(["episode", "split"]) == table["episode"].n_unique() == 60
    for own in table.partition_by("tank.state"):
        assert (own["split"] == "train").mean() == pytest.approx(0.8, abs=0.03)
    balanced = read(cycles, split=0.8, balance=True, **OPTIONS)
    assert balanced["window"].to_list() == [row // 10 for row in range(len(balanced))]
    assert len(balanced.join(table.drop("window"), balanced.drop("window").columns)) == len(balanced)
    for side in ("train", "test"):
        rarest = table.filter(split=side)["tank.state"].value_counts()["count"].min()
        assert Counter(balanced.filter(split=side)["tank.state"]) == {"a": rarest, "b": rarest}
    assert not read(cycles, split=0.8, balance=True, seed=1, **OPTIONS).equals(balanced)
    monkeypatch.setattr(wide, "FEWEST_ROWS", 333)
    monkeypatch.setattr(wide, "CELLS_AT_ONCE", 1)
    assert read(cycles, split=0.8, balance=True, **OPTIONS).equals(balanced)


def test_the_command_counts_windows_and_says_what_the_test_set_lacks(tmp_path, capsys):
    store = tank(tmp_path, ["=a"] * 20 + ["b"] * 30 + ["=a"] * 21)
    flags = "--window 1s --label state --split 0.5".split()
    assert export(store, *flags)[21] == [at(2), "2", "1", "train", "20", "b"]
    printed, warned = capsys.readouterr()
    assert re.search(r"b +train +1 +3\n", printed) and "70 rows" in printed and "lacks 'b'" in warned
    assert export(store, *flags, suffix=".sqlite")[21] == (at(2), 2, 1, "train", 20, "b")
    assert export(store, *flags, suffix=".jsonl")[20]["window"] == 2
    assert len(export(store, *flags, "--balance", "--window", "1h")) == 1 and "no whole" in capsys.readouterr().err


def test_each_gateway_has_its_own_windows(tmp_path):
    captures = (tank_capture(range(0, 1100, 100), range(11), ["on"] * 11, name) for name in ("north", "south"))
    table = read(store_of(tmp_path, *captures), **OPTIONS)
    assert table["gateway", "window", "episode"][::10].rows() == [("north", 0, 0), ("south", 1, 1)]


def test_windows_of_two_units_are_refused(tmp_path):
    state = ' }\npoints.state = { kind = "text"'
    list(redeployed(tmp_path / "s.sqlite", 'unit = "m"' + state, lambda _: "1,on", 'unit = "cm"' + state, "100,on"))
    with pytest.raises(UserError, match="from m to cm"):
        read(tmp_path / "s.sqlite", **OPTIONS)


@settings(max_examples=60)
@given(WALKS, WALKS, st.sampled_from([1, 100]))
def test_stretches_agree_with_looking_at_each_microsecond(levels, states, cut):
    def passes(points, time):
        """The value of each pass over the time. A run's last point is none."""
        for (start, value, _), (end, *_) in zip(points, [*points[1:], (1000,)], strict=True):
            is_last = value is not None and not start < end < 1000
            if start <= time < (start + 1 if is_last else end):
                yield None if is_last else value

    def parts(name, shape, points):
        rows = [(time, *((None, value) if shape.text else (value, None)), quality) for time, value, quality in points]
        table = pl.DataFrame(rows, SCHEMA.to_frame()["time", "value", "text", "quality"].schema, orient="row")
        return [(name, shape, each) for each in table.iter_slices(cut)]

    levels, states = (
        points_of(levels),
        points_of([(step, "ab"[value % 2] if value else None) for step, value in states]),
    )
    found = sound_stretches(parts("level", STEP, levels) + parts("state", TEXT, states), ["level", "state"], "state")
    seen = {time: (list(passes(levels, time)), list(passes(states, time))) for time in range(-40, 310)}
    expected = {time: b[0] for time, (a, b) in seen.items() if len(a) == len(b) == 1 and None not in a + b}
    assert {time: label for start, end, _, label in found.rows() for time in range(start, end)} == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "1s"}, "needs labels"),
        (OPTIONS | {"every": "300ms"}, "whole number of --every"),
        (OPTIONS | {"every": "1mo"}, "whole number of --every"),
        (OPTIONS | {"window": "1M"}, "A minute is 1m"),
        (OPTIONS | {"split": 80}, "between 0 and 1"),
        ({"split": 0.8}, "needs windows"),
    ],
)
def test_mistakes_are_named(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / "none.sqlite", **options)
