"""A summarised plot against the stored points."""

import base64
import shutil
import sqlite3
import zlib
from contextlib import closing

import numpy as np
import pytest

from rigs.collecting import wait_until
from rigs.pages import outlines, served, traces
from rigs.sites import START, at, long_store
from swinggate_host.data import read
from swinggate_host.store import database, open_store, summary
from swinggate_host.view import answers
from swinggate_host.view.summarising import LONG_WAL, PAUSE, steps, summarising

LAST = 40_000  # seconds
WHOLE = (START * 10**6, (START + LAST + 1) * 10**6)


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for module, sizes in {summary: {"BLOCK": 4096, "SLICES": 20}, answers: {"COLUMNS": 40, "FEW_ROWS": 100}}.items():
        for name, size in sizes.items():
            monkeypatch.setattr(module, name, size)
    monkeypatch.setattr(answers, "MANY_ROWS", 1000)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """With noise, lone peaks and gaps."""
    path = long_store(tmp_path_factory.mktemp("long") / "site.sqlite", 150_000, 40, LAST)
    change(path, "UPDATE kept SET value = value * value * 7 % 1009 + (id % 7919 = 0) * id WHERE id > 100")
    change(path, "UPDATE kept SET flags = 1 WHERE id > 100 AND id % 1777 = 0")
    return path


@pytest.fixture
def path(original, tmp_path):
    return shutil.copy(original, tmp_path / "site.sqlite")


def change(path, sql):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(sql)


def summarised(path):
    cache = summary.Summary(path.with_name("summary"))
    with open_store(path) as store:
        while cache.extend(store):
            pass
    return cache


def plots(path, cache, span):
    with open_store(path) as store, store.at_one_moment():
        return answers.section(store, cache, "g", ["t.s3"], *span).signals


def assert_true_to_the_store(path, cache, span=WHOLE):
    """It has only stored points, and every gap; and within a slice of each point, it is as high and as low."""
    (plot,) = plots(path, cache, span)
    packed = plot["series"]["points"]
    rises, values, *_ = np.frombuffer(zlib.decompress(base64.b64decode(packed["content"]))).reshape(
        -1, packed["length"]
    )
    times = rises.cumsum()
    stored = read(path, "t.s3")
    good = stored.drop_nulls("value")
    true_times, true_values = good["time"].to_physical().to_numpy(), good["value"].to_numpy()
    assert set(zip(times, values, strict=True)) <= set(zip(true_times, true_values, strict=True))
    reach = plot.get("summarised", 0)
    assert reach <= (span[1] - span[0]) / answers.COLUMNS
    near = np.abs(true_times[:, None] - times) <= reach
    inside = (true_times >= span[0] + reach) & (true_times < span[1] - reach)
    assert (np.where(near, values, -np.inf).max(axis=1) >= true_values)[inside].all()
    assert (np.where(near, values, np.inf).min(axis=1) <= true_values)[inside].all()
    markers = stored.filter(stored["value"].is_null())["time"].to_physical()
    assert plot["gaps"]["count"] == markers.is_between(*span).sum() or plot["lacks_gaps"]
    return plot


@pytest.mark.parametrize("seconds", [(0, LAST + 1), (9000, 31_000), (20_000, 24_000), (39_000, 45_000), (500, 560)])
def test_any_zoom_keeps_every_peak_and_gap(path, seconds):
    plot = assert_true_to_the_store(path, summarised(path), [(START + each) * 10**6 for each in seconds])
    assert plot["series"]["points"]["length"] < 400 and not plot.get("lacks_gaps")


def test_until_it_is_summarised_a_long_range_is_sketched(path, open_page):
    cache = summary.Summary(path.with_name("summary"))
    assert "is_sketch" not in plots(path, cache, (WHOLE[0], WHOLE[0] + 1000 * 10**6))[0]
    with served(path) as url:
        page = open_page(f"{url}#from={WHOLE[0]}&to={WHOLE[1]}")
        dots = traces(page, "kept dots", 1)
        assert "until the store is summarised" in page.inner_text("[data-signal='t.s0']")
        assert max(map(len, outlines(page, "kept", 1))) == 1
        page.close()
    stored = read(path, "t.s0")
    assert set(zip(dots["x"], dots["y"], strict=True)) <= set(
        zip(stored["time"].to_physical(), stored["value"], strict=True)
    )
    assert np.diff([WHOLE[0], *dots["x"], WHOLE[1]]).max() < 2.1 * (WHOLE[1] - WHOLE[0]) / answers.COLUMNS


def test_the_server_builds_it_as_private_as_the_store(path):
    path.chmod(0o600)
    private = summary.Summary(path.with_name("private"))
    with summarising(path, private):
        wait_until(lambda: "summarised" in plots(path, private, WHOLE)[0])
    assert private.path.stat().st_mode == path.stat().st_mode


def test_building_it_gives_way_to_a_collector_whose_wal_grows(path, monkeypatch):
    cache, written = summary.Summary(path.with_name("summary")), [1000, LONG_WAL, 1000]
    with closing(database.connect_to_collect(path)) as collector:

        def extend(store, real=cache.extend):
            with store.at_one_moment():
                is_busy = real(store)
                collector.execute("REPLACE INTO log_lines VALUES ('g', 0, 0, zeroblob(?))", [written.pop(0)])
            return is_busy

        monkeypatch.setattr(cache, "extend", extend)
        rests = steps(path, cache)
        assert [next(rests), next(rests)] == [0, PAUSE]
        collector.execute("DELETE FROM log_lines")  # in the lull
        assert next(rests) == 0


def test_it_follows_a_clock_correction_and_a_prune(path, cli):
    cache = summarised(path)
    change(path, "UPDATE clock SET utc_us = utc_us + 3600000000")
    assert_true_to_the_store(path, cache)
    assert cli("prune", path, "--before", at(20_000).isoformat(), "--yes")[0] == 0
    assert_true_to_the_store(path, cache, (WHOLE[0] + 21_000 * 10**6, WHOLE[1]))
    assert plots(path, cache, WHOLE)[0]["series"]["points"]["span"][0] > (START + 19_990) * 10**6
    change(path, "DELETE FROM kept WHERE id BETWEEN 90000 AND 99000")
    with open_store(path) as store:
        assert 3 < sum(cache.mend(store, turn) for turn in range(36)) < 30
    assert_true_to_the_store(path, cache)


def test_another_store_of_the_same_name_is_summarised_afresh(path):
    summarised(path)
    change(path, "UPDATE identity SET id = 'another'")
    change(path, "UPDATE kept SET value = -value")
    assert_true_to_the_store(path, summarised(path))


def test_more_gaps_than_it_keeps_are_said_to_be_more(path, monkeypatch):
    monkeypatch.setattr(summary, "MOST_MARKERS", 5)
    change(path, "UPDATE kept SET flags = 1 WHERE id > 100 AND id % 37 = 0")
    assert assert_true_to_the_store(path, summarised(path))["lacks_gaps"]
