"""The highest ADC rate that the emulated Pico holds through main.py's loop and the link, with a host that acks."""

import inspect
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import swinging_door

from bench.board import cases
from emulators.runtimes import Pico
from rigs.hosts import board_files, emulated, plan_of
from rigs.signals import geometric_mean
from swinggate_common.errors import UserError
from swinggate_host.release.compiler import compile_modules, write_files
from swinggate_host.wire.frames import Health

SIGNALS = ("biosppy__respiration_adc", "biosppy__emg_adc")
TRIAL_SECONDS = 2.5  # emulated; long enough for a snapshot, and for all of each signal
PEER_SAMPLES = 6000

GATEWAY = """
[[input]]
type = "adc"
period = "{period_us}us"
points.signal = {{ pin = 26 }}
[[action]]
type = "door"
deviation = {deviation}
"""

PEER = """
import json, machine, time
from swinging_door import swinging_door
adc = machine.ADC(machine.Pin(26))
began = time.ticks_us()
for at, value in swinging_door(((at, float(adc.read_u16() >> 4)) for at in range({samples})), {deviation}):
    print(json.dumps({{"t": at, "v": value}}))
print(time.ticks_diff(time.ticks_us(), began))
"""


def trial(counts: list[int], deviation: str, period_us: int) -> tuple[float, int]:
    """The share of samples missed, and the longest pass in microseconds."""
    plan = plan_of(GATEWAY.format(period_us=period_us, deviation=deviation))
    with emulated(Pico(), board_files(plan), counts=counts) as host:
        host.wait_for(Health)
        host.run(TRIAL_SECONDS)
        health = host.health()
    assert not health.dropped_frames and not any(adapter.errors for adapter in health.adapters)
    missed, taken = health.adapters[0].counters["missed"], health.adapters[0].processed
    return missed / (missed + taken), health.longest_pass_us


def shortest_planned(deviation: str) -> int:
    for period_us in range(1, 1000):
        try:
            plan_of(GATEWAY.format(period_us=period_us, deviation=deviation))
        except UserError:
            continue
        return period_us
    raise AssertionError("no period is allowed")


def ours(counts: list[int], deviation: str) -> tuple[float, int]:
    """From the fastest that `check` allows, each failed trial's losses say how much to slow down."""
    period_us = shortest_planned(deviation)
    while True:
        missed, longest = trial(counts, deviation, period_us)
        if not missed:
            return 1e6 / period_us, longest
        # Shorter blocks cost more, so an overloaded trial flatters; half a step back keeps from overshooting.
        period_us = max(period_us + 1, ceil(period_us / (1 - missed) - 0.5))


def peer(counts: list[int], deviation: str) -> float:
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_files(compile_modules({"swinging_door": inspect.getsource(swinging_door)}, "armv6m"), folder / "files")
        (folder / "adc").write_text(" ".join(map(str, counts)))
        script = PEER.format(samples=PEER_SAMPLES, deviation=deviation)
        return 1e6 * PEER_SAMPLES / int(Pico().run(script, folder / "files", adc=folder / "adc").split()[-1])


def measure(recordings: Path) -> dict:
    signals = cases(recordings)
    each = {}
    for name in SIGNALS:
        written, deviation = signals[name]
        counts = [int(float(value)) for value in written]
        hertz, longest = ours(counts, deviation)
        each[name] = {"ours_hz": hertz, "peer_hz": peer(counts, deviation), "worst_pause_ms": longest / 1000}
    ours_hz, peer_hz = (geometric_mean(case[key] for case in each.values()) for key in ("ours_hz", "peer_hz"))
    worst = max(case["worst_pause_ms"] for case in each.values())
    return {"ours_hz": ours_hz, "peer_hz": peer_hz, "ratio": ours_hz / peer_hz, "worst_pause_ms": worst, "cases": each}
