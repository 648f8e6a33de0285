import csv
import json
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from rigs.replays import NAN, batch_of, run
from rigs.stores import DOOR, INVENTORY, store_of, tank_capture
from swinggate_host.cli import main
from swinggate_host.data import UserError, read
from swinggate_host.store import open_store

AWKWARD = ["</script>", "=1+1", "a,b c", "+/#", "'; DROP", 'say "hi"\n']
SECONDS = range(0, 101_000, 1000)
STATES = ["idle"] * 20 + ["filling"] * 71 + ["full"] * 10


def export(store, *flags, suffix=".csv"):
    output = store.with_name("out" + suffix)
    assert main(["export", str(store), "-o", str(output), *flags]) == 0
    if suffix == ".parquet":
        return pl.read_parquet(output)
    if suffix == ".sqlite":
        with closing(sqlite3.connect(output)) as database:
            rows = database.execute("SELECT * FROM data")
            return [tuple(column[0] for column in rows.description), *rows]
    with output.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file) if suffix == ".csv" else map(json.loads, file))


def at(seconds):
    return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat(timespec="microseconds") + "Z"


@pytest.fixture
def ramp(tmp_path):
    """The level is the time in seconds, and the door keeps only its ends."""
    return store_of(tmp_path, tank_capture(SECONDS, range(101), STATES, more=DOOR + INVENTORY))


def test_every_format_has_the_same_points(tmp_path):
    store = store_of(tmp_path, tank_capture([0, 1000, 2000], [-1.25, NAN, 3]))
    assert export(store) == [
        ["time", "signal", "value", "quality"],
        [at(0), "tank.level", "-1.25", "good"],
        [at(1), "tank.level", "", "bad"],
        [at(2), "tank.level", "3", "good"],
    ]
    assert export(store, suffix=".jsonl")[:2] == [
        {"timestamp": at(0), "asset": "tank", "readings": {"level": -1.25}},
        {"timestamp": at(1), "asset": "tank", "readings": {"level": None}, "quality": {"level": "bad"}},
    ]
    assert export(store, suffix=".sqlite")[:2] == [
        ("time", "signal", "value", "text", "quality"),
        (at(0), "tank.level", -1.25, None, "good"),
    ]
    assert export(store, suffix=".parquet").equals(read(store).drop("gateway"))
    assert read(store)["value"].to_list() == [-1.25, None, 3]


def test_the_latest_value_of_a_ramp_comes_from_the_snapshot(ramp):
    with closing(sqlite3.connect(ramp)) as database, database:
        level = "(SELECT id FROM channels WHERE name = 'tank.level')"
        # A tail's rows have ids below 0.
        last = f"(SELECT max(id) FROM kept WHERE channel = {level})"
        database.execute(f"UPDATE kept SET id = -((channel + 1) << 24), serial = 1 WHERE id = {last}")
    with open_store(ramp) as store:
        assert pl.concat(store.tables(signals=["tank.level"]))["value"].to_list() == [0]
    assert read(ramp, "tank.level")["value"].to_list() == [0, 100]
    assert read(ramp, "tank.level", every="10s", start=at(30), end=at(50))["value"].to_list() == [30, 40]


def test_signals_are_chosen_by_name_or_glob_and_times_by_zone(ramp):
    assert {row[1] for row in export(ramp, "--signal", "tank.*")[1:]} == {"tank.level", "tank.state"}
    assert read(ramp, "inventory.Total")["value"].to_list() == [100, 1]
    within = export(ramp, "--signal", "tank.state", "--start", "1970-01-01T01:00:20+01:00", "--end", at(91))
    assert (within[1][0], {row[2] for row in within[1:]}) == (at(20), {"filling"})


def test_resampling_a_range_uses_the_points_outside_it(ramp, capsys):
    rows = export(ramp, "--every", "10s", "--method", "mean", "--start", at(40), "--end", at(60))
    assert [row[:3] for row in rows[1:] if row[1] == "tank.level"] == [
        [at(40), "tank.level", "45"],
        [at(50), "tank.level", "55"],
    ]
    assert {row[1] for row in rows[1:]} == {"tank.level", "tank.state"}
    assert "inventory reports" in capsys.readouterr().err


def test_a_signals_own_settings_make_it_step_or_wrap(tmp_path):
    toml = """[[input]]
        type = "external"
        name = "mast"
        points.heading.unit = "deg"
        points.target.interpolation = "step"
    """
    contents = run(toml, mast=batch_of([0, 4000], [350, 10], [1, 5])).simulation.contents
    table = read(store_of(tmp_path, *contents), every=timedelta(seconds=1), wide=True)
    assert table["mast.heading"].to_list() == [350, 355, 0, 5, 10]
    assert table["mast.target"].to_list() == [1, 1, 1, 1, 5]


def test_several_gateways_are_told_apart(tmp_path):
    store = store_of(tmp_path, *(tank_capture([0], [at], ["on"], name) for at, name in enumerate(["north", "south"])))
    assert [row[1] for row in export(store, "--signal", "*level")[1:]] == ["north/tank.level", "south/tank.level"]
    assert [line["asset"] for line in export(store, suffix=".jsonl")] == ["north/tank", "south/tank"]
    assert export(store, "--gateway", "south")[1][1:3] == ["tank.level", "1"]
    assert export(store, "--wide", "--label", "state") == [
        ["time", "gateway", "tank.level", "tank.state"],
        [at(0), "north", "0", "on"],
        [at(0), "south", "1", "on"],
    ]


def test_wide_rows_read_each_line_at_the_others_times_but_not_in_a_gap(tmp_path):
    levels = [0, None, 2, None, NAN, None, 6]
    store = store_of(tmp_path, tank_capture(SECONDS[:7], levels, ["a", "a", None, "b", "b", "b", "b"]))
    table = read(store, wide=True)
    assert table["tank.level"].to_list() == [0, 1, 2, None, None, None, 6]
    assert table["tank.state"].to_list() == list("aaabbbb")
    assert read(store, wide=True, start=at(1), end=at(3)).equals(table[1:3])


def test_wide_rows_keep_a_repeated_time(tmp_path):
    store = store_of(tmp_path, tank_capture([0, 1000, 1000, 2000], [1, 2, 3, 4], list("abcd")))
    assert read(store, wide=True, label="state").drop("time").rows() == list(zip([1, 2, 3, 4], "abcd", strict=True))


def test_wide_inventory_reports_have_a_column_for_each_category(ramp):
    table = read(ramp, "inventory*", wide=True)
    assert table.drop("time").row(0, named=True) == {
        "inventory.Total": 100,
        "inventory.idle": 20,
        "inventory.filling": 71,
        "inventory.full": 9,
    }


def test_labelled_rows_balance_by_seed(ramp, capsys):
    flags = ["--every", "1s", "--wide", "--label", "state"]
    heading, *rows = export(ramp, *flags)
    assert heading == ["time", "tank.level", "tank.state"]
    assert rows == [[at(second), str(second), state] for second, state in enumerate(STATES)]
    assert "filling    71" in capsys.readouterr().out
    drawn = export(ramp, *flags, "--balance")[1:]
    assert Counter(row[2] for row in drawn) == {"idle": 10, "filling": 10, "full": 10}
    assert drawn == [row for row in rows if row in drawn] == export(ramp, *flags, "--balance")[1:]
    assert drawn != export(ramp, *flags, "--balance", "--seed", "1")[1:]


def test_a_number_can_be_the_label_and_is_never_interpolated(tmp_path):
    store = store_of(tmp_path, tank_capture([0, 2000], [1, 3], ["a", "b"]))
    assert read(store, every="1s", wide=True, label="level")["tank.level"].to_list() == ["1", "1", "3"]


def test_labels_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    store = store_of(tmp_path, tank_capture(range(6), [-1.5] * 6, AWKWARD))
    guarded = ["</script>", "'=1+1", "a,b c", "'+/#", "'; DROP", 'say "hi"\n']
    assert [row[2] for row in export(store, "--signal", "tank.state")[1:]] == guarded
    assert [row[1:] for row in export(store, "--wide")[1:]] == [["-1.5", label] for label in guarded]
    assert [row[1:] for row in export(store, "--wide", suffix=".sqlite")[1:]] == [(-1.5, label) for label in AWKWARD]
    assert [line["tank.state"] for line in export(store, "--wide", suffix=".jsonl")] == AWKWARD
    assert export(store, "--wide", suffix=".parquet")["tank.state"].to_list() == AWKWARD


def test_names_stay_text_as_headings(tmp_path):
    names = [*AWKWARD[:5], "^.*$", "*", 'q"', "time", "Level", "level"]
    toml = '[[input]]\ntype = "external"\nname = "a"\nbare_names = true\n'
    toml += "".join(f"points.{json.dumps(name)} = {{}}\n" for name in names)
    store = store_of(tmp_path, *run(toml, a=batch_of([0], *([at] for at in range(11)))).simulation.contents)
    headings = ["time", *names[:8], "time_", "Level", "level_"]
    assert export(store, "--wide", suffix=".sqlite") == [tuple(headings), (at(0), *range(11))]
    assert export(store, "--wide", suffix=".jsonl") == [dict(zip(headings, [at(0), *range(11)], strict=True))]
    assert export(store, "--wide", suffix=".parquet").columns == headings
    assert export(store, "--wide", "--every", "1s")[0][:5] == ["time", "</script>", "'=1+1", "a,b c", "'+/#"]
    assert export(store, "--wide", "--label", "*", "--balance")[1][-1] == "6"
    assert read(store, "'; DROP")["value"].to_list() == [4]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet", ".sqlite"])
@pytest.mark.parametrize("flags", ["", "--wide", "--every 1s --method max", "--wide --label state --balance"])
def test_an_empty_range_gives_an_empty_file_and_a_warning(ramp, capsys, suffix, flags):
    assert len(export(ramp, "--start", "2001-01-01", *flags.split(), suffix=suffix)) == (suffix in (".csv", ".sqlite"))
    assert "no rows match" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--signal tank.levl", "Did you mean 'tank.level'"),
        ("--gateway nort", "Did you mean 'north'"),
        ("--start 01/02/2026", "is not a time"),
        ("--start 2026-02-01 --end 2026-01-01", "must be after"),
        ("--method mean", "--every 1m"),
        ("--every 0.5us", "whole number of microseconds"),
        ("--label state", "Add --wide"),
        ("--wide --balance", "--label"),
        ("--wide --label stat", "no signal 'stat'"),
        ("--every 1s --signal inventory.Total", "nothing is left"),
    ],
)
def test_a_mistake_is_named_and_the_old_output_stays(ramp, capsys, flags, message):
    output = ramp.with_name("out.csv")
    output.write_text("old")
    assert main(["export", str(ramp), "-o", str(output), *flags.split()]) == 2
    assert message in capsys.readouterr().err and output.read_text() == "old"


def test_a_store_is_never_overwritten_but_an_export_is(ramp):
    other = ramp.with_name("other.sqlite")
    other.write_bytes(content := ramp.read_bytes())
    for store in (ramp, other):
        assert main(["export", str(ramp), "-o", str(store)]) == 2
        assert store.read_bytes() == content
    assert export(ramp, suffix=".sqlite") == export(ramp, suffix=".sqlite")


def test_python_takes_datetimes_and_raises_user_errors(ramp):
    table = read(str(ramp), ["tank.level"], start=datetime(1970, 1, 1, 0, 1), every="1m")
    assert table.rows() == [(datetime(1970, 1, 1, 0, 1, tzinfo=UTC), "north", "tank.level", 60, None, "good")]
    with pytest.raises(UserError, match="not a duration"):
        read(ramp, every="often")


@pytest.mark.parametrize("wide", [False, True])
def test_a_grid_past_the_limit_is_refused(tmp_path, wide):
    store = store_of(tmp_path, tank_capture([0, 86_400_000], [0, 1]))
    with pytest.raises(UserError, match="over 100,000,000 rows"):
        read(store, "tank.level", every="100us", wide=wide)
