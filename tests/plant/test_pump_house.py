"""The example pump house, through a week with no network, a power cut and a change to summer time.

To be quick, the test reads each input every five minutes. `python -m tests.plant.test_pump_house` runs the file as it
is, which takes some minutes.
"""

import re
from datetime import datetime, timedelta
from itertools import accumulate, count, pairwise
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from rigs import wifi
from rigs.hosts import EXAMPLES, plan_of
from rigs.replays import gateway_of
from swinggate.core.deadline import DUE_TICK
from swinggate_host.data import read
from swinggate_host.release.budget import refuse_too_large
from swinggate_host.simulation.generated_sensors import generated_sensors

EXAMPLE = (EXAMPLES / "pump_house.toml").read_text()
ZONE, HOUR = "Europe/Berlin", 3600
MIDNIGHTS = [(datetime(2026, 3, 25, tzinfo=ZoneInfo(ZONE)) + timedelta(days)).timestamp() for days in range(8)]
START = MIDNIGHTS[0] - 900  # the other times are seconds from this
END = MIDNIGHTS[-1] + 900 - START
CUT, CUT_FOR = 57 * HOUR, 2 * HOUR
KW, M3_AN_HOUR = 7.5, 18
# For each total: its method, what an hour's running adds, and the deviation of its door. A contact has none, but a
# dozing board can see it switch a second late.
TOTALS = {
    "meter.energy": ("delta", KW, 0.01),
    "flow.volume": ("delta", M3_AN_HOUR, 0.05),
    "pump.running": ("time-on", 1, 3 / HOUR),
}


class Station:
    """The well fills while the pump rests. The pump and its meter have a supply of their own."""

    def __init__(self):
        random = Random(1)
        lengths = [random.uniform(0.5, 2) * HOUR for _ in range(200)]
        self.switches = np.array([0, *accumulate(lengths)])
        self.hours = np.array([0, *accumulate(length / HOUR * (at % 2) for at, length in enumerate(lengths))])
        self.levels = np.array([1 if at % 2 == 0 else 4.8 if at % 20 == 19 else 3.5 for at in range(201)])

    def run_hours(self, seconds):
        return np.interp(seconds, self.switches, self.hours)

    def switchings(self, seconds):
        return int(self.switches.searchsorted(seconds, "right")) - 1

    def adc(self, pin, seconds):
        milliamps = 4 + 16 * np.interp(seconds, self.switches, self.levels) / 5
        return round(milliamps * 0.120 / 3.3 * 4096)

    def pins(self, pin, seconds):
        return self.switchings(seconds) if pin == 14 else int(2 * M3_AN_HOUR * self.run_hours(seconds) / 0.01)

    def measure(self, quantity, seconds):
        is_energy = quantity.signal == "meter.energy"
        return quantity.nearest(KW * (12_345 + self.run_hours(seconds) if is_energy else self.switchings(seconds) % 2))


def live_the_week(toml, store, period):
    """The network is there only at the start and the end. Between, the board dozes until each reading."""
    station = Station()
    with patch.object(wifi, "START_US", round(START * 1e6)), wifi.WifiSite(store) as site:
        sensors = generated_sensors(gateway_of(toml), plan := plan_of(toml), station.measure)
        board = site.add(plan, adc=station.adc, pins=station.pins, uart=sensors)
        site.run(20)
        board.radio.is_in_range = False
        while board.seconds < END:
            if board.seconds > CUT and board.boots == 1:
                board.cut_power(CUT_FOR)
            board.gateway.clock.read()
            bus = board.gateway.router.adapters[1]
            reading = (bus.slaves[0].due[DUE_TICK] - board.gateway.clock.ms) / 1000 % period
            switch = station.switches[station.switchings(board.seconds) + 1] - board.seconds
            with patch.dict(board.machine.uarts, clear=True):  # the slave need not listen meanwhile
                board.doze(min(reading, switch) + 0.001)
            passes = count()
            while next(passes) < 6 or not bus.in_lull():  # a stall can put off a poll
                board.step(0.001)
                board.stall(0.03)
        board.radio.is_in_range = True
        site.seconds = board.seconds
        site.run_until(lambda: not board.gateway.router.outputs[0].spool.backlog, 300)
        site.run(20)
        assert board.boots == 2 and not any(adapter.errors for adapter in board.gateway.router.adapters)
    return station


def gaps_of(store, signal):
    rows = read(store, signal).select("time", "value").rows()
    known = [(time.timestamp() - START, value is not None) for time, value in rows]
    return [(start, stop) for (start, is_known), (stop, _) in pairwise(known) if not is_known and stop > 900]


def assert_totals(store, station, period, save_interval):
    for signal, (method, hourly, deviation) in TOTALS.items():
        gaps = gaps_of(store, signal)
        assert all(
            CUT - save_interval - 2 * period <= start and stop < CUT + CUT_FOR + 3 * period for start, stop in gaps
        )
        days = read(store, signal, every="1d", timezone=ZONE, method=method).rows(named=True)[1:-1]
        assert [day["time"].timestamp() for day in days] == MIDNIGHTS[:-1]
        for day, (start, stop) in zip(days, pairwise(np.array(MIDNIGHTS) - START), strict=True):
            within = [gap for gap in gaps if start < gap[0] < stop]
            assert (day["quality"] == "partial") == bool(within) == (start < CUT < stop)
            # The meter keeps its own total through the cut.
            unseen = 0 if signal == "meter.energy" else sum(np.ptp(station.run_hours(gap)) for gap in within)
            truth = hourly * (station.run_hours(stop) - station.run_hours(start) - unseen)
            print(f"{signal} {day['time']:%a} {day['value']:.4f} {day['value'] - truth:+.4f} {day['quality']}")
            assert day["value"] == pytest.approx(truth, abs=2 * deviation)
    raised = read(store, "high.level", every="1y", method="delta")["value"].sum()
    assert raised == np.count_nonzero((station.levels > 4) & (station.switches < END))


def test_a_week_gives_each_days_totals(tmp_path):
    toml = re.sub(r'period = ".*"\n', "", EXAMPLE).replace("[[input]]\n", '[[input]]\nperiod = "5m"\n')
    station = live_the_week(toml + 'save_interval = "30m"', tmp_path / "week.sqlite", 300)
    assert_totals(tmp_path / "week.sqlite", station, 300, 1800)


@pytest.mark.parametrize(("board", "pin"), [("pico_w", 26), ("esp32", 34)])
def test_it_fits(board, pin):
    heap = refuse_too_large(plan_of(EXAMPLE.replace("pico_w", board).replace("pin = 26", f"pin = {pin}")))
    assert heap.needed <= heap.available


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        path = Path(folder, "week.sqlite")
        assert_totals(path, live_the_week(EXAMPLE, path, 1), 5, 60)
