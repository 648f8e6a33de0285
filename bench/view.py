"""The live page in a real browser: a year of 20 million points, a new value's delay, and the cost to a collector."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from bench.collect import ROWS, SIGNALS, _collect, _wire_bytes
from bench.year import POINTS, YEAR
from rigs.pages import DRAWN, launched, running, traces, wait_for
from rigs.sites import START, long_store
from swinggate_host.collector.core import Collector

WINDOW = {"width": 1400, "height": 900}
ZOOMS = (1, 60, 3600, *(86400 * days for days in (0.25, 1, 2, 4, 7, 14, 30, 90, 200)), YEAR)  # seconds
PEAK_ROW, PEAK = 11_111_111, 10**6  # in the first busy signal, and ten times its other values
PAINTED = f"""async () => {{
  const frame = () => new Promise(requestAnimationFrame);
  while (!{DRAWN}) await frame();
  await frame(); await frame();
  return performance.now() / 1000;
}}"""
# No point is ever final, so the page has only the snapshots, as it has of a steady signal.
STEADY = """
name = "steady"

[[input]]
type = "text"
rx = 1
period = "100ms"
points.level = { min = 0, max = 1 }

[[action]]
type = "door"
deviation = 5
"""
# For 20 s, how old the newest value drawn gets before the next replaces it.
OLDEST = """async () => {
  let oldest = 0;
  for (const end = Date.now() + 20000; Date.now() < end; await new Promise((done) => setTimeout(done, 20))) {
    const last = allPlots()[0].drawn.traces.find(({ name }) => name === "kept").x.at(-1);
    oldest = Math.max(oldest, Date.now() / 1e3 - last / 1e6);
  }
  return oldest;
}"""


def revisit(page, place):
    page.goto("about:blank")
    page.goto(place)
    return page.evaluate(PAINTED)


def year(browser, path) -> dict:
    with closing(sqlite3.connect(path)) as connection, connection:
        row = "SELECT min(id) FROM kept WHERE id > ? AND +channel = 2"
        sql = f"UPDATE kept SET value = ? WHERE id = ({row}) RETURNING ticks"
        peak_at = connection.execute(sql, (PEAK, PEAK_ROW)).fetchone()[0] / 1000
    with running("view", path, "--listen", 0) as (_, url):
        began = time.perf_counter()
        urlopen(url).close()

        def opened(place):
            page = browser.new_page(viewport=WINDOW)
            page.goto(place)
            return page, page.evaluate(PAINTED)

        page, first = opened(url)
        page.close()
        while json.load(urlopen(f"{url}state"))["summarised"] < 1:
            time.sleep(0.5)
        results = {"open_while_summarising_s": first, "summarise_s": time.perf_counter() - began}
        time.sleep(2)
        page, results["first_visit_s"] = opened(url)
        for name, place in {"open_s": url, "open_on_the_year_s": f"{url}#last=All"}.items():
            results[name] = sorted(revisit(page, place) for _ in range(3))[1]
        random, taken = Random(1), []
        for length in ZOOMS * 3:
            start = min(max(0, peak_at - random.uniform(0.1, 0.9) * length), YEAR - length)
            span = [(START + each) * 1e6 for each in (start, start + length)]
            began = page.evaluate("(span) => (zoom(span), performance.now() / 1000)", span)
            taken.append(page.evaluate(PAINTED) - began)
            assert max(filter(None, traces(page, "kept", 1)["y"])) == PEAK / 1000
        page.close()
    results |= {"zoom_median_s": sorted(taken)[len(taken) // 2], "zoom_worst_s": max(taken)}
    return results | {"summary_mb": path.with_name(f"{path.name}-summary").stat().st_size / 1e6, "zooms_s": taken}


def delay(browser, folder) -> dict:
    (gateway := folder / "steady.toml").write_text(STEADY)
    with (
        running("serve", gateway) as (_, port),
        running("collect", "--port", port, "--db", folder / "live.sqlite", "--view", 0) as (_, url),
        browser.new_page(viewport=WINDOW) as page,
    ):
        page.goto(url)
        wait_for(page, f"{DRAWN} && allPlots()[0].figure.stops[0].times.length > 1")
        return {"new_value_worst_s": page.evaluate(OLDEST)}


def collecting(browser, folder) -> dict:
    """Flat out, alone and with a page open on all of the store. The browser shares this computer."""
    content, rates = _wire_bytes(), {"collected_a_second": [], "collected_a_second_viewed": []}

    def rate(path):
        began = time.perf_counter()
        _collect(content, path)
        return SIGNALS * ROWS / (time.perf_counter() - began)

    for turn in range(3):
        rates["collected_a_second"].append(rate(folder / f"alone{turn}.sqlite"))
        Collector(path := folder / f"viewed{turn}.sqlite").close()
        with running("view", path, "--listen", 0) as (_, url), browser.new_page(viewport=WINDOW) as page:
            page.goto(f"{url}#last=All")
            rates["collected_a_second_viewed"].append(rate(path))
    return {name: sorted(each)[1] for name, each in rates.items()}


def measure() -> dict:
    with TemporaryDirectory() as name, launched() as browser:
        folder = Path(name)
        store = long_store(folder / "year.sqlite", POINTS, 40, YEAR)
        return year(browser, store) | delay(browser, folder) | collecting(browser, folder)
