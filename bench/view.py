"""The live page in a real browser: a year of 20 million points, a new value's delay, and the cost to a collector.

`python -m bench.view PART…` runs only those parts. The year's store is kept in build/ for the next run.
"""

import json
import sqlite3
import sys
import time
import zlib
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from bench.collect import WINDOW_BYTES, _wire_bytes
from bench.year import POINTS, YEAR
from rigs.pages import DRAWN, launched, running, traces, wait_for
from rigs.sites import START, long_store
from swinggate_host.collector.core import Collector
from swinggate_host.store import database

WINDOW = {"width": 1400, "height": 900}
ZOOMS = (1, 60, 3600, *(86400 * days for days in (0.25, 1, 2, 4, 7, 14, 30, 90, 200)), YEAR)  # seconds
PEAK_ROW, PEAK = 11_111_111, 10**6  # in the first busy signal, and ten times its other values
STEADY_TURNS, STEADY_BYTES, STEADY_PAUSE = 50, 1024, 0.2  # about a frame at a time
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


def year_store() -> Path:
    """With no summary. Its name changes with the store's SQL."""
    scripts = (files("swinggate_host.store").joinpath(name) for name in (*database.MIGRATIONS, database.VIEWS))
    path = Path(f"build/year-{zlib.crc32(b''.join(each.read_bytes() for each in scripts)):08x}.sqlite")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        for old in path.parent.glob("year-*.sqlite*"):
            old.unlink()
        long_store(path.with_stem("year-unfinished"), POINTS, 40, YEAR).rename(path)
    for summary in path.parent.glob(f"{path.name}-summary*"):
        summary.unlink()
    return path


def first_visit(browser, place):
    """The seconds until its plots are painted, with nothing in the browser's caches."""
    with browser.new_page(viewport=WINDOW) as page:
        page.goto(place)
        return page.evaluate(PAINTED)


def year(browser, _) -> dict:
    path = year_store()
    with closing(sqlite3.connect(path)) as connection, connection:
        row = "SELECT min(id) FROM kept WHERE id > ? AND +channel = 2"
        sql = f"UPDATE kept SET value = ? WHERE id = ({row}) RETURNING ticks"
        peak_at = connection.execute(sql, (PEAK, PEAK_ROW)).fetchone()[0] / 1000
    with running("view", path, "--listen", 0) as (_, url):
        began, places = time.perf_counter(), {"open": url, "open_on_the_year": f"{url}#last=All"}
        urlopen(url).close()
        results = {f"{name}_unsummarised_s": first_visit(browser, place) for name, place in places.items()}
        while json.load(urlopen(f"{url}state"))["summarised"] < 1:
            time.sleep(0.5)
        results["summarise_s"] = time.perf_counter() - began
        for name, place in places.items():
            results[f"{name}_s"] = median(first_visit(browser, place) for _ in range(3))
        page = browser.new_page(viewport=WINDOW)
        page.goto(url)
        page.evaluate(PAINTED)
        random, taken = Random(1), []
        for length in ZOOMS * 3:
            start = min(max(0, peak_at - random.uniform(0.1, 0.9) * length), YEAR - length)
            span = [(START + each) * 1e6 for each in (start, start + length)]
            began = page.evaluate("(span) => (zoom(span), performance.now() / 1000)", span)
            taken.append(page.evaluate(PAINTED) - began)
            assert max(filter(None, traces(page, "kept", 1)["y"])) == PEAK / 1000
        page.close()
    results |= {"zoom_median_s": median(taken), "zoom_worst_s": max(taken)}
    return results | {"summary_mb": database.beside(path, "summary").stat().st_size / 1e6, "zooms_s": taken}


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


def spent() -> tuple[float, float, float]:
    """Seconds so far: on the clock, on a core, and in the queue for one. The last two are this thread's."""
    queued_ns = int(Path("/proc/thread-self/schedstat").read_text().split()[1])
    return time.perf_counter(), time.thread_time(), queued_ns / 1e9


def fed(collector, parts, pause) -> dict:
    """What a point costs the collector. It is `blocked` when it waits for the disk, and would be for a lock."""
    points, turns, wal, refused = collector.stored.total(), [], 0, 0
    for part in parts:
        time.sleep(pause)
        before = spent()
        collector.receive("port", part)
        collector.step(last=True)
        turns.append([now - then for now, then in zip(spent(), before, strict=True)])
        wal = max(wal, database.beside(collector.path, "wal").stat().st_size)
        refused += bool(collector.failure)
    points = collector.stored.total() - points
    whole, cpu, queued = (sum(each) * 1e6 / points for each in zip(*turns, strict=True))
    return {
        "points_a_second": 1e6 / (whole + len(parts) * pause * 1e6 / points),
        "cpu_us": cpu,
        "blocked_us": whole - cpu - queued,
        "queued_us": queued,
        "longest_turn_ms": 1000 * max(turn[0] for turn in turns),
        "wal_mb": wal / 1e6,
        "refused_commits": refused,
    }


def collect(path, content) -> dict:
    """Flat out, and then at the pace of a busy site."""
    steady = len(content) - STEADY_TURNS * STEADY_BYTES
    paces = {
        "flat_out": ([content[at : min(steady, at + WINDOW_BYTES)] for at in range(0, steady, WINDOW_BYTES)], 0),
        "steady": ([content[at : at + STEADY_BYTES] for at in range(steady, len(content), STEADY_BYTES)], STEADY_PAUSE),
    }
    with Collector(path) as collector:
        collector.connect("port")
        found = {name: fed(collector, *pace) for name, pace in paces.items()}
    return {f"{name}_{key}": value for name, figures in found.items() for key, value in figures.items()}


def collecting(browser, folder) -> dict:
    """Medians of three, alone and with a page that follows all of the store, in a browser on this computer."""
    content, alone, viewed = _wire_bytes(), [], []
    for turn in range(3):
        alone.append(collect(folder / f"alone{turn}.sqlite", content))
        Collector(path := folder / f"viewed{turn}.sqlite").close()
        with running("view", path, "--listen", 0) as (_, url), browser.new_page(viewport=WINDOW) as page:
            page.goto(f"{url}#last=All")
            viewed.append(collect(path, content))
            assert page.evaluate("allPlots()[0].drawn.traces.length")
    ways = {"": alone, "_viewed": viewed}
    picks = {key: sum if key.endswith("refused_commits") else median for key in alone[0]}
    return {key + way: pick(run[key] for run in runs) for key, pick in picks.items() for way, runs in ways.items()}


PARTS = {part.__name__: part for part in (year, delay, collecting)}


def measure(parts=PARTS) -> dict:
    with TemporaryDirectory() as folder, launched() as browser:
        return {key: value for name in parts for key, value in PARTS[name](browser, Path(folder)).items()}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1:] or PARTS), indent=2))
