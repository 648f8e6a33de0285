"""From a blank emulated Pico to exported data."""

import csv
from collections import Counter
from pathlib import Path

import numpy as np

from rigs.footprints import ROUNDS
from swinggate_host.collector.client import wait_for_hello
from tests.deploy.boards import ADC, EXAMPLES, query, run_for

COUNTS = (2000 + 600 * np.sin(np.arange(9000) / 150) + np.random.default_rng(1).normal(0, 5, 9000)).astype(int)
CONVERSIONS = " ".join(map(str, np.repeat(COUNTS, ROUNDS)))


def feed(name, content):
    Path(name).write_text(content, newline="")
    return Path(name)


def exported(signal):
    with open("out.csv", newline="") as file:
        return [row for row in csv.DictReader(file) if row["signal"].endswith(signal)]


def worst_error(ticks, values):
    """Against COUNTS, of which the board converts one each 10 ticks from its first point on."""
    samples = np.arange(ticks[0], ticks[-1] + 1, 10)
    return abs(np.interp(samples, ticks, values) - COUNTS[: len(samples)]).max()


def test_deploy_collect_and_export_hold_the_deviation(pico, cli, tmp_path):
    with pico.serve(tmp_path / "pico", adc=feed("adc", CONVERSIONS)) as board:
        assert cli("deploy", ADC, "--port", board.port)[0] == 0
        assert cli("collect", "--port", board.port, "--db", "site.sqlite", "--duration", "5s")[0] == 0
    assert cli("export", "site.sqlite", "-o", "out.csv")[0] == 0
    ticks_at = dict(query("site.sqlite", "SELECT time, ticks FROM timed_rows"))
    rows = exported("gp26")
    assert {row["quality"] for row in rows} == {"good"}
    ticks, values = [ticks_at[row["time"]] for row in rows], [float(row["value"]) for row in rows]
    assert ticks[-1] - ticks[0] > 3000 and len(rows) < (ticks[-1] - ticks[0]) / 10 / 2
    assert worst_error(ticks, values) <= 8


def test_uart_text_holds_its_deviations_and_is_counted(pico, cli, tmp_path):
    random = np.random.default_rng(2)
    temperatures = (20 + random.normal(0, 0.08, 300).cumsum()).round(2)
    pressures = (1.2 + random.normal(0, 0.008, 300).cumsum()).round(3)
    states = ["idle" if at % 130 < 40 else "running" for at in range(300)]
    lines = [f"{t:.2f},{p:.3f},{state}" for t, p, state in zip(temperatures, pressures, states, strict=True)]
    # A line end alone is no reading. They space the lines 20 ms apart, and let the board finish its start.
    text = "\n" * 6000 + "".join(line.ljust(230, "\n") for line in ["temperature,pressure,state", *lines])
    with pico.serve(tmp_path / "pico", uart=feed("uart", text), uart_baud=115200) as board:
        assert cli("deploy", EXAMPLES / "arduino.toml", "--port", board.port)[0] == 0
        end = board.seconds + 7
        while board.seconds < end:
            assert cli("collect", "--port", board.port, "--db", "site.sqlite", "--duration", "3s")[0] == 0
        assert cli("control", "flush", "--port", board.port)[0] == 0
        assert cli("collect", "--port", board.port, "--db", "site.sqlite", "--duration", "1s")[0] == 0
    assert cli("export", "site.sqlite", "-o", "out.csv")[0] == 0

    ticks_at = dict(query("site.sqlite", "SELECT time, ticks FROM timed_rows"))
    for signal, fed, deviation in (("temperature", temperatures, 0.2), ("pressure", pressures, 0.02)):
        rows = [row for row in exported(signal) if row["value"]]
        ticks = np.array([ticks_at[row["time"]] for row in rows])
        values = [float(row["value"]) for row in rows]
        places = np.round((ticks - ticks[0]) / (230 / 11.52)).astype(int)
        assert places[-1] == 299 and len(rows) < 100 and values == fed[places].tolist()
        # Times are whole ticks, so a line's place in the feed gives its time only to within a tick or two.
        slack = 2 * abs(np.diff(values) / np.diff(ticks)).max()
        assert abs(np.interp(np.arange(300), places, values) - fed).max() <= deviation + slack < 1.2 * deviation
    for label in ("idle", "running"):
        counts = [int(row["value"]) for row in exported(f"inventory.{label}")]
        assert counts[:3] == [Counter(states[at : at + 100])[label] for at in range(0, 300, 100)]
    assert [row["value"] for row in exported("inventory.Total")][:3] == ["100"] * 3


def test_a_redeploy_stores_the_backlog_and_the_pump_example_boots(pico, cli, deployed, tmp_path):
    with pico.serve(tmp_path / "pico", flash=deployed, adc=feed("adc", CONVERSIONS)) as board:
        wait_for_hello(board.port, 30)
        assert cli("collect", "--port", board.port, "--db", "site.sqlite", "--duration", "1s")[0] == 0
        run_for(board, 2)
        before = board.seconds
        status, printed, warnings = cli("deploy", EXAMPLES / "pump.toml", "--port", board.port, "--db", "site.sqlite")
        assert status == 0 and "queued points in site.sqlite" in printed and "pump: running" in printed
        assert "was named 'pico_adc'" in warnings and "fails" not in warnings
        run_for(board, 0.6)
        assert cli("collect", "--port", board.port, "--db", "site.sqlite", "--duration", "1s")[0] == 0
    good = "SELECT ticks, value FROM points WHERE quality = 'good' AND signal LIKE '%{}' ORDER BY id"
    ticks, values = np.array(query("site.sqlite", good.format("gp26"))).T
    assert worst_error(ticks, values) <= 8 and (np.diff(ticks) > 0).all()
    assert ticks[-1] > 1000 * (before - 1)  # the board's clock starts after MicroPython's own boot
    assert not query("site.sqlite", "SELECT * FROM losses WHERE points > 0")
    assert query("site.sqlite", good.format("acceleration_rms"))
