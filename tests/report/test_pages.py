import json
import sqlite3
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

from rigs.pages import double_click, drag, outlines, traces
from swinggate.core.points import LEVEL_SHIFT
from swinggate_host.cli import main
from swinggate_host.report import signals
from swinggate_host.report.series import DEVIATION, RUN, TIME, VALUE
from swinggate_host.store.notes import AdapterStatus, Status, add_log, add_status
from swinggate_host.wire import capture
from swinggate_host.wire.shares import under_represented

NASTY = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(2)>", "<b>%{y}&amp;$data", "<!--"]


def swinggate(*words):
    return main(list(map(str, words)))


def recording(folder, **columns):
    path = folder / "in.csv"
    path.write_text("\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)]))
    return path


@pytest.fixture
def walk(tmp_path):
    """With a stretch of bad samples, and a clock that steps back."""
    values = np.random.default_rng(5).normal(size=6000).cumsum().round(2)
    values[2000:2050] = np.nan
    times = np.arange(6000) - 300 * (np.arange(6000) >= 4000)
    return recording(tmp_path, time=times, level=values, state=["on" if at % 10 else "off" for at in range(6000)])


@pytest.fixture
def store(walk, tmp_path):
    path = tmp_path / "out.sqlite"
    assert swinggate("simulate", walk, "--deviation", 2, "--inventory", "state", "--flush-size", 500, "-o", path) == 0
    return path


@pytest.mark.parametrize("flags", [[], ["--step"], ["--door", "fitted"], ["--door", "classic"]])
@pytest.mark.parametrize("most_rows", [300, 10_000])
def test_the_drawn_error_is_the_measured_one(walk, tmp_path, read_report, capsys, monkeypatch, flags, most_rows):
    monkeypatch.setattr(capture, "ROWS_A_BATCH", 100)
    monkeypatch.setattr(signals, "ROWS_A_SERIES", (most_rows, most_rows))
    assert swinggate("simulate", walk, "--deviation", 1.5, *flags, "--report", tmp_path / "r.html", "--json") == 0
    measured = json.loads(capsys.readouterr().out)["signals"]["level"]
    (signal,) = read_report(tmp_path / "r.html")[0]["signals"]
    assert np.abs(signal["errors_rows"][VALUE]).max() == pytest.approx(measured["max_error"], rel=1e-5)
    assert signal["kept"] == measured["kept"]
    assert len(set(signal["samples_rows"][RUN])) == len(set(signal["points_rows"][RUN])) == 3
    assert signal["samples_rows"].shape[1] == 5950 or most_rows == 300


@pytest.mark.parametrize("flags", [["--flush-size", 7], ["--flush-size", 500, "--percentage"], []])
def test_an_inventory_adds_up_however_it_is_flushed(walk, tmp_path, read_report, flags):
    assert swinggate("simulate", walk, "--inventory", "state", *flags, "--report", tmp_path / "r.html") == 0
    (inventory,) = read_report(tmp_path / "r.html")[0]["inventories"]
    found = {each["name"]: (sum(each["bars"]), each["scarce"]) for each in inventory["categories"]}
    assert found == {"off": (600, True), "on": (5400, False)}
    assert sum(inventory["totals"]) == 6000
    assert len(inventory["ends"]) <= 240


def test_missing_readings_are_no_category_to_collect_more_of():
    assert under_represented({"Total": 101, "a": 80, "b": 20, "c": 0, "(missing)": 1}) == {"c"}


def test_a_store_gives_the_same_plot_as_its_replay(walk, store, tmp_path, read_report):
    swinggate("simulate", walk, "--deviation", 2, "--report", tmp_path / "replay.html", "--capture", tmp_path / "c")
    assert swinggate("decode", tmp_path / "c", "-o", tmp_path / "decoded.sqlite") == 0
    (expected,) = read_report(tmp_path / "replay.html")[0]["signals"]
    for path in (tmp_path / "decoded.sqlite", store):
        assert swinggate("report", path, "-o", tmp_path / "store.html") == 0
        (section,) = read_report(tmp_path / "store.html")
        assert np.array_equal(section["signals"][0]["points_rows"], expected["points_rows"])
        assert section["tables"][0]["rows"] == [["level", "bad", 1, None]]
    assert sum(section["inventories"][0]["totals"]) == 6000


def test_a_range_has_the_points_on_either_side(store, tmp_path, read_report):
    span = "--start", "1970-01-01T00:10", "--end", "1970-01-01T00:20"
    assert swinggate("report", store, "-o", tmp_path / "r.html", *span) == 0
    (section,) = read_report(tmp_path / "r.html")
    seconds = section["signals"][0]["points_rows"][TIME] / 1e6
    assert seconds[0] <= 600 <= seconds[1] and seconds[-2] <= 1200 <= seconds[-1]
    assert section["inventories"][0]["reports"] == 1


def test_a_gap_that_began_before_the_range_is_listed(store, tmp_path, read_report):
    for start, rows in (("00:33:40", [["level", "bad", 1, None]]), ("00:35:00", [])):
        assert swinggate("report", store, "-o", tmp_path / "r.html", "--start", f"1970-01-01T{start}") == 0
        assert read_report(tmp_path / "r.html")[0]["tables"][0]["rows"] == rows


def test_mistakes_are_named_and_destroy_nothing(walk, store, tmp_path, capsys):
    before = store.read_bytes()
    assert swinggate("simulate", walk, "--report", store) == 2
    assert swinggate("report", store, "-o", store) == 2
    assert swinggate("report", store, "-o", tmp_path / "r.html", "--signal", "levl") == 2
    assert "Did you mean 'level'" in capsys.readouterr().err
    assert store.read_bytes() == before


def test_a_widened_band_and_health_are_drawn(store, tmp_path, read_report, open_page):
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("UPDATE kept SET flags = flags | ? WHERE ticks BETWEEN 500 AND 900", [2 << LEVEL_SHIFT])
        adapter = AdapterStatus(False, False, 3, 10, 0, {"missed": 2}, "", NASTY[1], "tank", "input", "adc")
        for second in range(0, 5000, 100):
            status = Status(second * 10**6, second % 3000, 1, 90_000, 800, 4096, second % 4096, 0, 0, 0, 1, [adapter])
            add_status(database, "replay", 1, status)
        add_log(database, "replay", 0, NASTY[0])
    assert swinggate("report", store, "-o", tmp_path / "r.html") == 0
    rows = read_report(tmp_path / "r.html")[0]["signals"][0]["points_rows"]
    assert np.array_equal(rows[DEVIATION], np.where((rows[TIME] >= 500e6) & (rows[TIME] <= 900e6), 8, 2))
    page = open_page(tmp_path / "r.html")
    outline = traces(page, "band")["y"]
    first_run = np.array(outline[: outline.index(None)])
    assert set(np.abs(first_run - first_run[::-1]).round(6)) == {4, 16}
    text = page.inner_text("main")
    assert all(each in text for each in ("widened up to ±8", "Free heap", "stopped", "missed: 2", *NASTY[:2]))


def test_gaps_and_steps_are_drawn_as_such_and_zoom_is_shared(walk, tmp_path, open_page):
    flags = "--step", "--deviation", 2, "--inventory", "state", "--flush-size", 500
    assert swinggate("simulate", walk, *flags, "--report", tmp_path / "r.html") == 0
    page = open_page(tmp_path / "r.html")
    kept = traces(page, "kept")
    gap = kept["x"].index(None)
    assert [kept["x"][gap - 1], kept["x"][gap + 1]] == [2000e6, 2050e6]
    corners = outlines(page, "kept")[0]
    assert len(corners) > 4 and all(a[0] == b[0] or a[1] == b[1] for a, b in pairwise(corners))
    assert kept["y"][gap - 1] == kept["y"][gap - 2]  # held until the first bad sample
    drag(page, 500e6, 850e6)
    page.locator(".inventory .time .tick", has_text="00:10:30").wait_for()
    page.locator(".inventory .time .tick", has_text="01:00").wait_for(state="detached")
    assert 340 < len(traces(page, "sample")["x"]) < 365
    double_click(page)
    page.locator(".inventory .time .tick", has_text="01:00").wait_for()
    assert page.is_disabled("#reset")


def test_names_and_labels_stay_text(tmp_path, open_page):
    path = recording(tmp_path, time=range(40), **{NASTY[0]: np.arange(40) % 7, NASTY[1]: NASTY * 10})
    path = path.rename(tmp_path / "a&lt;b.csv")
    values = "--value", NASTY[0], "--value", NASTY[1], "--inventory", NASTY[1], "--flush-size", 8
    assert swinggate("simulate", path, *values, "--report", tmp_path / "r.html") == 0
    page = open_page(tmp_path / "r.html")
    assert page.inner_text("h1") == path.name
    assert page.locator("h3:visible").all_inner_texts()[:2] == NASTY[:2]
    assert page.locator(".inventory td:first-child").all_inner_texts() == NASTY
    assert page.locator(".axis.above .tick").all_text_contents() == NASTY
    page.locator(".plot").nth(1).press("ArrowRight")
    assert NASTY[0] in page.locator(".tip").nth(1).inner_text()
    assert page.locator("img, b").count() == 0
    assert page.locator("script").count() == 3
