"""Each stretch is read by the description of the boot that made it, and a part reads as it does in the whole."""

import sqlite3
from itertools import pairwise
from math import sin

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from rigs.sites import Site, at, long_store
from swinggate_host.data import read
from swinggate_host.export import wide
from swinggate_host.store import database, extract, open_store
from tests.report.conftest import read_report  # noqa: F401

METHODS = ["interpolate", "mean", "min", "max"]
DEPLOYS = {
    "step to linear": ('interpolation = "step"', lambda t: 0 if t < 55 else 100, "", 100),
    "linear to step": ("", lambda t: t, 'interpolation = "step"', 100),
    "an angle to none": ('unit = "deg"', lambda t: (330 + t) % 360, 'unit = "m"', 1.5),
    "none to an angle": ('unit = "degC"', lambda t: 400 + t, 'unit = "deg"', 10),
    "number to text": ("", lambda t: t, 'kind = "text"', "run"),
    "text to number": ('kind = "text"', lambda t: "ab"[t > 30], "", 4),
    "finer": ("resolution = 0.25", lambda t: t / 3, "resolution = 0.001", 4),
}
HOUR = "SELECT id FROM points_during WHERE period = json_array(?, ?)"


def redeployed(path, old, line, new, value):
    with Site(path) as site:
        site.deploy(f"points.x = {{ {old} }}", line)
        site.run(65)
        yield
        site.deploy(f"points.x = {{ {new} }}", lambda _: value)
        site.run(30)


@pytest.mark.parametrize("deploy", DEPLOYS.values(), ids=DEPLOYS)
def test_a_deploy_changes_nothing_that_came_before(tmp_path, cli, read_report, deploy):  # noqa: F811
    path, end = tmp_path / "site.sqlite", at(60)

    def everything():
        tables = [read(path, end=end, every="10s", method=method, wide=w) for method in METHODS for w in (False, True)]
        assert cli("report", path, "--end", end.isoformat(), "-o", tmp_path / "r.html")[0] == 0
        (plot,) = read_report(tmp_path / "r.html")[0]["signals"]
        shown = [plot[key] for key in ("name", "unit", "step", "labels", "series")]
        return [*((table.columns, table.rows()) for table in (*tables, read(path, end=end, wide=True))), shown]

    before = [everything() for _ in redeployed(path, *deploy)]
    assert [everything()] == before


def test_two_units_share_no_window_column_or_plot(tmp_path, cli, read_report):  # noqa: F811
    path = tmp_path / "site.sqlite"
    list(redeployed(path, 'unit = "m"', lambda _: 1.5, 'unit = "cm"', 150))
    means = read(path, every="1h", method="mean")
    assert means.select("time", "value", "quality").rows() == [(at(0), 1.5, "partial"), (at(0), 150, "partial")]
    assert read(path, every="1h", method="mean", wide=True).rows(named=True) == [
        {"time": at(0), "t.x [m]": 1.5, "t.x [cm]": 150}
    ]
    assert read(path, start=at(70), every="10s", wide=True).columns == ["time", "t.x"]
    assert "changed 't.x' from m to cm" in cli("export", path, "-o", tmp_path / "out.csv")[2]
    assert cli("report", path, "-o", tmp_path / "r.html")[0] == 0
    plots = read_report(tmp_path / "r.html")[0]["signals"]
    assert [(each["name"], set(each["points_rows"][1])) for each in plots] == [("t.x [m]", {1.5}), ("t.x [cm]", {150})]


def test_one_unit_shares_them_however_it_was_interpolated(tmp_path, cli, read_report):  # noqa: F811
    path = tmp_path / "site.sqlite"
    list(redeployed(path, *DEPLOYS["step to linear"]))
    assert read(path, every="1h", method="max")["value"].to_list() == [100]
    assert cli("report", path, "-o", tmp_path / "r.html")[0] == 0
    (plot,) = read_report(tmp_path / "r.html")[0]["signals"]
    times, values = plot["points_rows"][:2]
    rise = values.argmax()
    assert not plot["step"] and (values[rise - 1], times[rise] - times[rise - 1]) == (0, 1)


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """Restarts, deploys, bad samples, a steady signal and an inventory."""
    path = tmp_path_factory.mktemp("eventful") / "site.sqlite"
    more = '[[action]]\ntype = "door"\ndeviation = 0.5\n[[action]]\ntype = "inventory"\nasset = "t"\n'
    more += 'data_set = "state"\nflush_size = 20'

    def line(t):
        return f"{'?' if 70 < t % 100 < 85 else round(9 * sin(t), 2)},5,{'ab'[int(t / 17) % 2]}"

    with Site(path) as site:
        for x, pause in (("", 0), ('interpolation = "step"', 500), ('unit = "deg"', 3), ("", 0)):
            site.seconds += pause
            site.deploy(f'points = {{ x = {{ {x} }}, steady = {{}}, state = {{ kind = "text" }} }}', line, more)
            site.run(110)
    return path


@pytest.mark.parametrize("every", [None, "1s", "7s"])
@pytest.mark.parametrize("more", [{}, {"label": "state"}, {"start": at(75.5), "end": at(700.2)}, {"start": at(300)}])
def test_wide_rows_are_the_same_however_they_are_cut(eventful, monkeypatch, every, more):
    flags = {"wide": True, "every": every, "method": "mean" if every == "7s" else None, **more}
    whole = read(eventful, **flags)
    monkeypatch.setattr(wide, "CELLS_AT_ONCE", 0)
    monkeypatch.setattr(wide, "FEWEST_ROWS", 25 if every != "7s" else 3)
    assert len(whole) > 15
    assert_frame_equal(read(eventful, **flags), whole)


def test_balanced_rows_are_drawn_from_every_part(eventful, monkeypatch):
    monkeypatch.setattr(wide, "CELLS_AT_ONCE", 0)
    monkeypatch.setattr(wide, "FEWEST_ROWS", 40)
    labelled, drawn = (read(eventful, every="1s", wide=True, label="state", balance=each) for each in (False, True))
    assert set(drawn["t.state"].unique_counts()) == {labelled["t.state"].unique_counts().min()}
    assert drawn["time"].is_sorted() and set(drawn.rows()) < set(labelled.rows())


@pytest.mark.parametrize(("start", "end"), [(0, 30), (61, 77), (100, 640), (650, 651), (715, 900), (2000, 3000)])
def test_a_range_reads_as_it_does_in_the_whole(eventful, monkeypatch, start, end):
    monkeypatch.setattr(extract, "BLOCK_BITS", 2)
    for flags in ({}, {"every": "1s"}):
        whole, part = read(eventful, **flags), read(eventful, start=at(start), end=at(end), **flags)
        inside = whole.filter(pl.col("time").is_between(at(start), at(end), "left"))
        valued = pl.col("quality") == "good" if flags else pl.lit(True)  # a gap's row is at its first time in the range
        assert sorted(part.filter(valued).rows(), key=str) == sorted(inside.filter(valued).rows(), key=str)
    with open_store(eventful) as store:
        times = [at(each).strftime("%Y-%m-%dT%H:%M:%S.%fZ") for each in (start, end)]
        expected = store.query("SELECT id FROM points WHERE time >= ? AND time < ?", *times)
        assert sorted(store.query(HOUR, *times)) == sorted(expected)


@pytest.mark.parametrize("set_back", [(0, 0, 3600), (0, 3600, 0), (3600, 0, 3600), (0, 45, 80), (0, 70, 40)])
def test_a_range_reads_as_in_the_whole_where_the_hosts_clock_was_set_between_boots(tmp_path, set_back):
    """A meter is read for 20 s of every 40. Its line can then come to a range twice, and from either side."""
    path = tmp_path / "site.sqlite"
    with Site(path) as site:
        for seconds in set_back:
            site.clock_error = -seconds
            site.deploy("points.x = {}", lambda t: int(t) ** 2)
            site.run(20)
            site.seconds += 20
    boots = [40 * number - seconds for number, seconds in enumerate(set_back)]
    for method in ("interpolate", "delta"):
        whole = read(path, every="5s", method=method)
        for start in {boot + offset for boot in boots for offset in (-5, 10)}:
            part = read(path, start=at(start), end=at(start + 15), every="5s", method=method)
            inside = whole.filter(pl.col("time").is_between(at(start), at(start + 15), "left"))
            assert part.drop_nulls("value").rows() == inside.drop_nulls("value").rows()
    gaps = [(earlier + 20, later) for earlier, later in pairwise(boots)]
    for start in (boot - 8 for boot in boots):
        rows = read(path, start=at(start), end=at(start + 1), every="1s")
        assert rows["value"].null_count() == sum(first < start < last for first, last in gaps)


@pytest.fixture
def work(monkeypatch):
    """SQLite's own count of its steps, in hundreds, which no machine's speed changes."""
    steps, connect = [], database.connect

    def counting(*arguments):
        connection = connect(*arguments)
        connection.set_progress_handler(lambda: steps.append(1), 100)
        return connection

    def work(action):
        steps.clear()
        action()
        return len(steps)

    monkeypatch.setattr(database, "connect", counting)
    return work


def test_an_hour_costs_no_more_in_a_store_of_many_more(tmp_path, cli, work):
    def costs(path):
        hour = ["--start", at(36_000).isoformat(), "--end", at(39_600).isoformat()]
        commands = [["export", "-o", tmp_path / "o.csv", *each] for each in ([], ["--every", "1m"], ["--wide"])]
        for command in [*commands, ["report", "-o", tmp_path / "o.html"]]:
            yield work(lambda: cli(*command, path, *hour)[0] and pytest.fail("it failed"))  # noqa: B023
        with open_store(path) as store:
            yield work(lambda: len(store.query(HOUR, *hour[1::2])) > 9000 or pytest.fail("it found too little"))

    alone = costs(long_store(tmp_path / "hour.sqlite", 10_000, 36_000, 39_600))
    among = costs(long_store(tmp_path / "day.sqlite", 300_000, 100, 108_100))
    assert all(cost < 2 * least for cost, least in zip(among, alone, strict=True))


@pytest.mark.parametrize("line", ["5", "?"])
def test_losses_cost_no_more_than_their_number(tmp_path, work, line):
    """Whether boots are many, or a sensor with no door is bad throughout."""
    costs = []
    with Site(tmp_path / "site.sqlite") as site:
        site.deploy("points.x = {}\npoints.y = {}", lambda _: f"{line},5", "")
        for boots in range(1, 121):
            site.run(4)
            site.board.cut_power()
            if boots in (30, 120):
                with open_store(site.path) as store:
                    costs.append(work(lambda: store.losses("g")))
    assert costs[1] < 5 * costs[0]


def test_a_loss_ends_at_the_next_good_point_however_many_boots_later(eventful):
    connection = sqlite3.connect(eventful)
    losses = connection.execute("SELECT id, signal, end_us FROM losses WHERE signal != 'inventory'").fetchall()
    after = "SELECT time_us FROM points WHERE id > ? AND signal = ? AND quality = 'good' ORDER BY id LIMIT 1"
    assert len(losses) > 10
    assert all((connection.execute(after, loss[:2]).fetchone() or [None])[0] == loss[2] for loss in losses)
    connection.close()


def test_live_and_the_report_follow_a_sensors_clock_that_steps(tmp_path, cli, read_report):  # noqa: F811
    """It runs fast, is set back to the time of arrival, and then leaps."""
    clock = '[[filter]]\ntype = "time"\npoint = "millis"\nunit = "1ms"'
    with Site(tmp_path / "site.sqlite") as site:
        site.deploy("points = { millis = {}, x = {} }", lambda t: f"{2000 * int(t) + 10**6 * (t > 15)},{int(t)}", clock)
        for second in range(20):
            site.run(1)
            latest = site.collector.connection.execute("SELECT value FROM live WHERE signal = 't.x'").fetchall()
            assert second < 3 or latest in ([(second,)], [(second - 1,)])
    assert cli("report", site.path, "--signal", "t.x", "-o", tmp_path / "r.html")[0] == 0
    (plot,) = read_report(tmp_path / "r.html")[0]["signals"]
    assert len(set(plot["points_rows"][2])) == 1 + (read(site.path, "t.x")["quality"] == "suspect_time").sum() == 3


def test_a_line_of_many_points_is_read_with_default_settings(tmp_path):
    with Site(tmp_path / "site.sqlite") as site:
        site.deploy("\n".join(f"points.p{n} = {{}}" for n in range(60)), lambda _: ",".join(["-1234.56"] * 60))
        site.run(8)
    table = read(site.path)
    assert (table["signal"].n_unique(), set(table["value"])) == (60, {-1234.56})
