"""Many simulated days of a 16-signal gateway on 32-bit MicroPython, in a board's heap, with outages and tick wraps."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from emulators.runtimes import Mpy32
from rigs.replays import gateway_of
from swinggate.core.points import LEVEL_SHIFT
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.compiler import compile_modules, write_files
from swinggate_host.wire.capture import Capture
from swinggate_host.wire.payload import CHANNEL, FLAGS, KIND, LOST, TICKS, VALUE
from swinggate_sim.jit import accelerate

HEAP = "112k"
STRAY_BYTES = 64  # a stale pointer on the stack can keep a block or two from the collector for a while
SIGNALS = 16
DEVIATION = 4
FLUSH_SIZE = 60
# Hours without a host, day by day. The long one outlasts the spool.
OUTAGES = ((3, 4), (0, 0), (6, 24), *[(0, 24)] * 7, (0, 2), (0, 0), (12, 13), *[(0, 0)] * 7)


def plan_of(period):
    points = "\n".join(f"points.s{signal} = {{ resolution = 1, exact = true }}" for signal in range(SIGNALS))
    return make_plan(
        gateway_of(f"""
            [[input]]
            type = "external"
            name = "plant"
            period = "{period}s"
            {points}
            [[action]]
            type = "door"
            where = 'point != "s0"'
            deviation = {DEVIATION}
            [[action]]
            type = "inventory"
            asset = "plant"
            flush_size = {FLUSH_SIZE}
            [[output]]
            type = "link"
            overflow = "widen"
            spool = "32KB"
            save_interval = "{30 * period}s"
            latency = "{6 * period}s"
            snapshot_interval = "{30 * period}s"
            health_interval = "{30 * period}s"
        """)
    )


def true_values(numbers, signal):
    return np.abs(numbers * signal % 1400 - 700) + numbers % 97 * 41 % signal**2 if signal else numbers


def endure(days, period=60):
    """Raises AssertionError, or returns figures. `period` is the seconds between readings."""
    plan = plan_of(period)
    settings = {"DAYS": days, "FIRST_TICKS_US": 2**30 - 5_000_000, "OUTAGES": OUTAGES, "PERIOD_US": period * 10**6}
    sources = {
        "plan": plan.source,
        "settings": "\n".join(f"{name} = {value}" for name, value in (settings | {"SIGNALS": SIGNALS}).items()),
        "endurance_board": Path(__file__).with_name("endurance_board.py").read_text(encoding="utf-8"),
    }
    with TemporaryDirectory() as name:
        write_files(compile_modules(sources, "armv6m"), folder := Path(name))
        *free, errors = map(int, Mpy32().run("import endurance_board", folder, HEAP, 60 * days + 60).split())
        capture = Capture((folder / "capture").read_bytes())
    assert (len(free), errors, capture.rejected) == (days, 0, 0)
    assert max(free) - min(free) <= STRAY_BYTES, f"free memory is not flat: {free}"

    accelerate()
    (boot,) = capture.boots
    rows, readings = np.concatenate(list(capture.rows(boot))), days * 86400 // period
    figures = {"days": days, "samples": readings * SIGNALS, "free_heap": free[0], "gaps": 0, "lost_samples": 0}
    for number, channel in enumerate(boot.hello.description.channels):
        own = rows[rows[:, CHANNEL] == number]
        if channel.kind == "report":
            totals, lost = own[own[:, KIND] >= 0, VALUE].sum(), own[own[:, FLAGS] & LOST != 0, VALUE].sum()
            # A snapshot's part-filled report can stand before each gap.
            drafts = own[(own[:, KIND] >= 0) & np.roll(own[:, FLAGS] & LOST != 0, -1), VALUE] % FLUSH_SIZE
            assert totals - drafts.sum() + FLUSH_SIZE * lost == readings, "the inventory does not add up"
        else:
            gaps, lost = _check_signal(own, int(channel.point[1:]), readings, period)
            figures["gaps"] += gaps
            figures["lost_samples"] += lost
    return figures | {"widest": 1 << int((rows[:, FLAGS] >> LEVEL_SHIFT & 7).max())}


def _check_signal(rows, signal, readings, period):
    """Every sample is within the stated deviation of the line, or in a gap in an outage."""
    is_marker = rows[:, FLAGS] & LOST != 0
    points, ends_gap = rows[~is_marker], np.append(False, is_marker[:-1])[~is_marker]
    kept, off_period = np.divmod(points[:, TICKS], 1000 * period)
    assert not off_period.any() and (np.diff(kept) > 0).all(), "the clock has slipped"
    assert (kept[0], kept[-1]) == (0, readings - 1)
    numbers = np.arange(readings)
    ends = np.searchsorted(kept, numbers)
    in_gap = ends_gap[ends] & (kept[ends] != numbers)
    allowed = DEVIATION << (points[ends, FLAGS] >> LEVEL_SHIFT & 7) if signal else 0
    errors = np.abs(np.interp(numbers, kept, points[:, VALUE]) - true_values(numbers, signal))
    assert ((errors <= allowed + 1e-6) | in_gap).all(), f"s{signal} leaves its deviation"
    assert signal or rows[is_marker, VALUE].sum() == in_gap.sum() == readings - len(kept), "a loss is miscounted"
    days, hours = np.divmod(numbers[in_gap] * period // 3600, 24)
    start, stop = np.array(OUTAGES)[days % len(OUTAGES)].T
    assert signal or ((start - 1 <= hours) & (hours < stop)).all(), "a gap has no cause"
    return int(is_marker.sum()), int(in_gap.sum())
