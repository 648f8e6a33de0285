"""What a user does with a page. The live page is the same front end."""

import re
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest

from rigs.pages import DRAWN, outlines, point_at, shaded, wait_for
from rigs.sites import START, Site, at
from swinggate_host.data import read
from swinggate_host.report import gaps
from swinggate_host.store import open_store
from tests.report.test_pages import recording, swinggate

NAMES = ["level", "flow", "power", "speed", "torque", "current", "voltage", "heat"]
LABELS = [f"Waiting for the operator of line seven to acknowledge the {what} fault" for what in ("inlet", "outlet")]


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """Eight signals and a label, every five minutes from 22:00 UTC on the night that Europe's clocks go forward."""
    folder, random = tmp_path_factory.mktemp("plant"), np.random.default_rng(1)
    times = [datetime.fromtimestamp(1774735200 + 300 * row, UTC).isoformat() for row in range(120)]
    columns = {name: random.normal(size=120).cumsum().round(2) for name in NAMES}
    path = recording(folder, time=times, **columns, state=[LABELS[row // 30 % 2] for row in range(120)])
    values = [word for name in (*NAMES, "state") for word in ("--value", name)]
    results = "--report", folder / "r.html", "-o", folder / "kept.sqlite"
    assert swinggate("simulate", path, *values, "--deviation", 1.5, *results) == 0
    return folder / "r.html"


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """A signal that starts bad and fails again, an inventory, and a power cut from 60 s to 100 s."""
    path = tmp_path_factory.mktemp("troubled") / "site.sqlite"
    more = '[[action]]\ntype = "door"\ndeviation = 0.5\n[[action]]\ntype = "inventory"\nasset = "t"\n'
    more += 'data_set = "state"\nflush_size = 5'
    with Site(path) as site:
        for _ in range(2):
            points = 'points.x = {}\npoints.state.kind = "text"'
            site.deploy(points, lambda t: f"{'?' if t < 10 or 30 < t < 35 else int(t) % 9},{'ab'[int(t) % 2]}", more)
            site.run(60)
            site.seconds += 40
    return path


def microseconds(seconds):
    return (START + seconds) * 1e6


def test_the_tooltip_gives_each_value_under_its_own_time(plant, open_page):
    page = open_page(plant)
    kept = {
        f"{time:%F %T}": value for time, value in read(plant.with_name("kept.sqlite"), "level")["time", "value"].rows()
    }
    start = page.evaluate("view[0]")
    for row in range(0, 120, 4):
        time, line, sample, _ = point_at(page, start + 300e6 * row + 50e6)
        assert line == f"kept {kept[time]:g}" if time in kept else line.startswith("line ")
        assert sample.startswith("sample ")


def test_keys_read_zoom_and_go_back(plant, open_page):
    page = open_page(plant)
    plot, (start, end) = page.locator(".plot").first, page.evaluate("view")
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        plot.press(key)
    assert plot.locator(".tip strong").inner_text() == "2026-03-28 22:05:00"
    plot.press("+")
    assert page.evaluate("view") == [start + 150e6, start + 150e6 + (end - start) / 2]
    plot.press("Shift+ArrowRight")
    assert page.evaluate("view[0]") == start + 150e6 + (end - start) / 4
    plot.press("0")
    assert page.evaluate("view") == [start, end]


def test_times_can_be_in_the_viewers_zone(plant, open_page):
    page = open_page(plant)
    assert page.inner_text("#range").startswith("2026-03-28 22:00:00 to 2026-03-29 07:55:00 UTC")
    page.select_option("#zone", index=1)
    assert page.inner_text("#range").startswith("2026-03-28 23:00:00 to 2026-03-29 09:55:00 Europe/Berlin")
    labels = [each[:5] for each in page.locator(".time .tick").all_text_contents()]
    assert labels[:5] == ["23:00", "00:00", "01:00", "03:00", "04:00"]
    page.click("#range")
    page.fill("#from", "2026-03-29T01:00")
    page.press("#from", "Enter")
    assert page.evaluate("view[0]") == datetime(2026, 3, 29, tzinfo=UTC).timestamp() * 1e6


def test_the_filter_takes_several_names_and_a_link_shows_a_hidden_plot(plant, open_page):
    page = open_page(plant, height=900)
    for written in ("level, v*ge", "LEV volt"):
        page.fill("#filter", written)
        assert page.locator("[data-signal]:visible h3").all_inner_texts() == ["level", "voltage"]
    page.click("a:text-is('heat')")
    page.locator("[data-signal=heat] .time .tick").first.wait_for()


def test_chosen_signals_are_plotted_together(plant, open_page):
    page = open_page(plant)
    for name in ("flow", "state"):
        page.get_by_label(f"Plot {name} with others").check()
    wait_for(page, DRAWN)
    _, flow, state = point_at(page, page.evaluate("view[0]"))
    assert flow.startswith("flow: kept ") and state == f"state: {LABELS[0]}"


@pytest.mark.parametrize("width", [390, 600])
def test_a_narrow_window_has_room_for_plots_and_labels(plant, open_page, width):
    page = open_page(plant, width, 1400)
    assert page.locator("nav").bounding_box()["height"] < 90
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.click("a:text-is('state')")
    wait_for(page, DRAWN)
    card = page.locator("[data-signal=state]")
    boxes = [each.bounding_box() for each in card.locator(".time text:has(tspan)").all()]
    assert len(boxes) > 1 and all(a["x"] + a["width"] < b["x"] for a, b in pairwise(boxes))
    inlet, outlet = card.locator(".axis .tick").all_text_contents()
    assert "inlet" in inlet and "outlet" in outlet


def test_printing_draws_every_plot_and_cuts_no_table(plant, open_page):
    page = open_page(plant, height=800)
    assert not page.locator(".plot").last.locator(".time .tick").count()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert all(plot.locator(".time .tick").count() for plot in page.locator(".plot").all())
    rules = "[...document.styleSheets[0].cssRules].find((rule) => rule.conditionText === 'print').media"
    page.evaluate(f"{rules}.mediaText = 'all'")
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every((s) => s.scrollHeight <= s.clientHeight)")


def test_an_error_over_the_deviation_is_no_pass(tmp_path, open_page):
    path = recording(tmp_path, time=range(300), level=[100 * (row == 153) for row in range(300)])
    assert swinggate("simulate", path, "--deviation", 1, "--min-interval", "500s", "--report", tmp_path / "r.html") == 0
    ticks = open_page(tmp_path / "r.html").locator(".axis:has(> text:text-is('error')) .tick text").all()
    tops = sorted(each.bounding_box()["y"] for each in ticks)
    assert [each.text_content() for each in ticks] == ["−100", "0", "100"] and min(np.diff(tops)) > 14
    path = recording(tmp_path, time=range(300), level=np.random.default_rng(1).normal(size=300).cumsum().round(2))
    assert swinggate("simulate", path, "--deviation", 1, "--door", "classic", "--report", tmp_path / "r.html") == 0
    page = open_page(tmp_path / "r.html")
    assert "OVER the deviation" in page.inner_text(".facts .alert")
    assert "over the deviation" in page.inner_text(".head .alert")


def test_plots_tables_and_totals_agree_about_gaps(troubled, tmp_path, open_page):
    assert swinggate("report", troubled, "-o", tmp_path / "r.html") == 0
    page = open_page(tmp_path / "r.html", height=3500)
    names = page.locator(".card:has(.plot) h3").all_inner_texts()[:3]
    listed = [row.split("\t") for row in page.locator(".card:has(h3:text('Latest gaps')) tbody tr").all_inner_texts()]
    with open_store(troubled) as store:
        assert len(listed) == len(store.losses("g")) == int(page.inner_text(".facts div:has(dt:text('Gaps')) dd"))
    assert sum(map(int, re.findall(r"(\d+) gap", " ".join(page.locator(".legend").all_inner_texts())))) == len(listed)
    for name, reason, _, start, length in listed:
        begins = datetime.fromisoformat(f"{start}Z").timestamp() * 1e6
        ((_, end),) = [each for each in shaded(page, plot=names.index(name)) if abs(each[0] - begins) < 1]
        assert float(length.removesuffix(" s")) == pytest.approx((end - begins) / 1e6, abs=0.1)
        assert point_at(page, (begins + end) / 2, names.index(name))[-1].startswith(f"gap: {reason}, ")
    assert shaded(page, plot=names.index("t.x"))[0][0] < microseconds(5)


@pytest.mark.parametrize(("start", "shade", "reasons"), [(70, "gap", ["restart"] * 3), (500, "unknown", [])])
def test_a_range_with_no_points_is_shown_as_asked(troubled, tmp_path, open_page, read_report, start, shade, reasons):
    span = "--start", at(start).isoformat(), "--end", at(start + 20).isoformat()
    assert swinggate("report", troubled, "-o", tmp_path / "r.html", *span) == 0
    (section,) = read_report(tmp_path / "r.html")
    assert (section["facts"]["Points stored"], section["facts"]["Gaps"]) == ("0", str(len(reasons)))
    assert [row[1] for row in section["tables"][0]["rows"]] == reasons
    page = open_page(tmp_path / "r.html")
    for plot in range(3):
        assert shaded(page, shade, plot) == [(microseconds(start), microseconds(start + 20))]
    assert not page.locator("circle").count()


def test_lines_and_bars_are_cut_true_at_the_ends_of_a_deep_zoom(tmp_path, open_page):
    path = recording(tmp_path, time=range(0, 900_000, 100_000), level=range(9), state=list("aabaababb"))
    flags = "--deviation", 0.5, "--inventory", "state", "--flush-size", 3
    assert swinggate("simulate", path, *flags, "--report", tmp_path / "r.html") == 0
    page = open_page(tmp_path / "r.html")
    names, span = page.locator(".card:has(.plot) h3").all_inner_texts(), [450_000e6, 450_001e6]
    page.evaluate(f"zoom({span})")
    (line,), (band,) = (outlines(page, name, names.index("level")) for name in ("kept", "band"))
    assert [time for time, _ in line] == span
    assert np.mean([y for _, y in band]) == pytest.approx(line[0][1], abs=0.2)
    bars = outlines(page, "bars", len(names) - 1)
    assert [sorted(time for time, _ in bar) for bar in bars] == [sorted(span * 2)] * 2
    lower, upper = (np.ptp([y for _, y in bar]) for bar in bars)
    assert lower / upper == pytest.approx(2, abs=0.02)


def test_countless_gaps_are_all_counted_and_all_shaded(tmp_path, read_report, monkeypatch):
    monkeypatch.setattr(gaps, "MOST_SHADED", 20)
    path = recording(tmp_path, time=range(3001), level=[np.nan if row % 10 == 5 else 1 for row in range(3001)])
    assert swinggate("simulate", path, "--report", tmp_path / "r.html") == 0
    (section,) = read_report(tmp_path / "r.html")
    found = section["signals"][0]["gaps"]["shaded"]
    assert len(found) <= 20 and sum(each[-1] for each in found) == 300 == int(section["facts"]["Gaps"])
    assert all(any(start < row * 1e6 < end for start, end, *_ in found) for row in range(5, 3001, 10))
