"""The live page, in a browser."""

import re
from types import SimpleNamespace
from urllib.request import urlopen

import pytest

from rigs import wifi
from rigs.collecting import collecting, wait_until
from rigs.hosts import plan_of
from rigs.pages import DRAWN, double_click, downloaded, drag, point_at, running, served, shaded, traces, wait_for
from swinggate_host.data import read
from swinggate_host.store import database, open_store
from swinggate_host.view import answers

NASTY = "<img src=x onerror=alert(1)>"
TANK = """
name = "{}"
board = "pico_w"
[[input]]
type = "text"
name = "tank"
rx = 1
period = "1s"
points.level = {{ unit = "<b>m" }}
points.state.kind = "text"
[[action]]
type = "alarm"
name = "high"
signals = "tank.level"
above = 50
clear = 40
[[action]]
type = "door"
deviation = 0.5
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Its virtual clock is the server's too. `site.level` is added to a sawtooth."""
    with wifi.WifiSite(tmp_path / "site.sqlite") as site:

        def now():
            return wifi.START_US / 1e6 + site.seconds

        def connect(*arguments, real=database.connect, **options):
            (connection := real(*arguments, **options)).create_function("unixepoch", 0, lambda: int(now()))
            return connection

        def add(name, link=""):
            said = -1

            def sensor(*_):
                nonlocal said
                is_due, said = int(site.seconds) > said, int(site.seconds)
                return f"{site.level + said % 7},{NASTY}\n".encode() * is_due

            return site.add(plan_of(TANK.format(name) + wifi.LINK + link), uart=sensor)

        monkeypatch.setattr(database, "connect", connect)
        monkeypatch.setattr(answers, "time", SimpleNamespace(time_ns=lambda: round(now() * 1e9)))
        site.level, site.add_tank = 10, add
        yield site


def shows(page, selector, text):
    page.locator(selector).filter(has_text=text).first.wait_for()


def caught_up(page, site):
    site.seconds += 1  # a time that the page can have seen only after the last commit
    wait_for(page, f"Math.abs(allPlots()[0]?.frame?.span[1] - {wifi.START_US + site.seconds * 1e6}) < 10")
    wait_for(page, DRAWN)


def test_it_follows_a_gateway_through_an_outage_and_a_power_cut(site, open_page):
    with served(site.path) as url:
        page = open_page(url, until="document.body.innerText.includes('No gateway has been heard')")
        board = site.add_tank("north", 'save_interval = "10s"')
        site.run(30, 0.1)
        shows(page, ".tile .state", "ok")
        shows(page, ".tile", "dBm")
        shows(page, ".value", NASTY)
        shows(page, ".value", "<b>m")

        board.radio.is_in_range, site.level = False, 30
        site.run(100, 0.1)
        shows(page, ".tile .state", "quiet")
        shows(page, ".values .remark", "stale")
        caught_up(page, site)
        assert max(filter(None, traces(page, "kept")["y"])) == 16
        assert shaded(page, "unknown")[-1][0] == pytest.approx(wifi.START_US + 30e6, abs=4e6)

        board.cut_power(30)
        site.run(60, 0.1)
        board.radio.is_in_range, site.level = True, 60
        site.run(90, 0.1)
        shows(page, ".tile .state", "ok")
        shows(page, ".alarm", "Alarm high.level on north is raised")
        caught_up(page, site)
        stored = read(site.path, "tank.level").drop_nulls("value")
        drawn = traces(page, "kept")
        assert set(zip(stored["time"].to_physical(), stored["value"], strict=True)) <= set(
            zip(drawn["x"], drawn["y"], strict=True)
        )
        ((start, end),) = shaded(page)
        assert 115e6 < start - wifi.START_US < 130e6 and 160e6 < end - wifi.START_US < 165e6
        assert point_at(page, (start + end) / 2)[1].startswith("gap: restart")
        shows(page, ".card:has(h3:text('Latest gaps'))", "restart")
        assert page.locator("img, b").count() == 0
        page.close()


def test_a_backlog_on_its_way_is_a_gap_until_it_comes_and_a_loss_has_its_reason(site):
    def gaps(name):
        with open_store(site.path) as store, store.at_one_moment():
            (plot,) = answers.section(store, None, name, ["tank.level"], wifi.START_US, wifi.START_US + 10**10).signals
            lost = [(each.reason, each.points) for each in store.losses(name) if each.signal == "tank.level"]
        return [gap[2:4] for gap in plot["gaps"]["shaded"]], lost

    often = 'snapshot_interval = "100ms"'  # so that one overtakes even a short backlog
    boards = site.add_tank("spooled", often), site.add_tank("bare", 'spool = false\nqueue = "1KB"')
    for is_in_range, seconds in ((True, 20), (False, 2000), (True, 0)):
        for board in boards:
            board.radio.is_in_range = is_in_range
        site.run(seconds, 0.5)
    site.run_until(lambda: ("not yet received", None) in gaps("spooled")[0], 60, 0.1)
    site.run(120, 0.1)
    assert gaps("spooled") == ([], [])
    shown, lost = gaps("bare")
    assert shown == lost and lost[0][0] == "queue overflow"


def test_a_paused_range_fills_with_a_backlog_and_can_be_downloaded(site, open_page, cli, tmp_path):
    boards = [site.add_tank(name) for name in ("north", "south")]
    site.run(20, 0.1)
    boards[1].radio.is_in_range = False
    site.run(60, 0.1)
    with served(site.path) as url:
        page = open_page(url)
        assert page.locator(".tile .state").all_inner_texts() == ["ok", "quiet"]
        drag(page, wifi.START_US + 40e6, wifi.START_US + 60e6)
        page.get_by_label("Plot tank.level with others").check()
        page.click(".tile:has-text('south')")
        page.get_by_label("Plot tank.level with others").check()
        shows(page, ".legend", "south/tank.level")
        wait_for(page, DRAWN)
        assert point_at(page, wifi.START_US + 50e6)[2] == "south/tank.level: no data"

        boards[1].radio.is_in_range = True
        site.run(60, 0.1)
        shows(page, ".tip", re.compile(r"south/tank.level: (kept|line) 1"))
        span = page.evaluate("view")
        page.reload()
        shows(page, ".legend", "north/tank.level")
        assert page.evaluate("view") == span

        page.select_option("#total-of", "tank.level")
        (total,) = read(site.path, "tank.level", gateways="south", every="1d", method="integral")["value"]
        shows(page, ".card:has(#method) td", f"{total:.3f}".rstrip("0"))

        page.fill("#filter", "tank.level")
        start, end = (answers.as_time(each).isoformat() for each in span)
        chosen = "--gateway", "south", "--signal", "tank.level", "--start", start, "--end", end
        cli("export", site.path, "-o", tmp_path / "out.csv", *chosen)
        assert downloaded(page) == (tmp_path / "out.csv").read_text()

        double_click(page)
        caught_up(page, site)
        page.close()


def test_it_follows_a_served_gateway_while_its_collector_and_its_server_come_and_go(tmp_path, open_page):
    (gateway := tmp_path / "g.toml").write_text(TANK.format("served").replace("1s", "200ms"))
    store, last = tmp_path / "site.sqlite", "Math.max(...allPlots()[0].figure.stops[0].times)"
    with running("serve", gateway) as (_, port):
        with running("collect", "--port", port, "--db", store, "--view", 0) as (collector, url):
            page = open_page(url, until=f"{DRAWN} && {last} > 0")
            collector.kill()
            shows(page, ".trouble", "The server does not answer")
        with running("view", store, "--listen", url.split(":")[-1].strip("/")):
            shows(page, ".warning", "No collector is running")
            wait_until(lambda: not page.locator(".trouble > *").count())
            resumed = page.evaluate("state.now")
            with collecting(store, port):
                wait_for(page, f"{last} > {resumed}")
                wait_until(lambda: not page.locator(".warning").count() and not shaded(page))
            page.close()
    open_page.troubles[:] = [each for each in open_page.troubles if not re.search("ERR_|NetworkError", str(each))]


def test_the_demo_needs_no_board():
    with running("demo", "--view", 0) as (demo, url):
        wait_until(lambda: b'"is_alarm":true' in urlopen(f"{url}state").read())
    assert demo.returncode == 0
