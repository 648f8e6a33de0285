"""The door's kernel against plain models of it in fractions, at any block size."""

from fractions import Fraction
from itertools import accumulate
from math import ceil, floor, inf, trunc
from random import Random

import pytest

from rigs.replays import NAN, gateway_of
from swinggate.actions.door.state import LOOKAHEAD
from swinggate.core.points import RECORDS, USED
from swinggate_host.model.builder import Target
from swinggate_host.plan.planner import make_plan
from swinggate_host.simulation.run import replay_hardware
from swinggate_sim.loading import load_plan
from tests.core.test_door import compress, gateway


def lookahead_run(run, deviation, minimum, maximum, ends_near, nearest):
    """A line may end at a sample's time on any of `ends_near(value, level)`. One forced to end takes `nearest`."""
    kept, anchor, due = [(run[0][0], nearest(run[0][1]))], 0, None
    while anchor < len(run) - 1:
        (start, level), low, high, best, waited = kept[-1], -inf, inf, None, 0
        due = due if due and due > anchor else None
        for at in range(anchor + 1, (due or len(run) - 1) + 1):
            span, value = run[at][0] - start, run[at][1]
            due = due or (at if span >= maximum else None)
            if span > minimum:
                ends = [end for end in ends_near(value, level) if low <= Fraction(end - level, span) <= high]
                best, waited = ((at, ends[0]), 0) if ends else (best, waited + 1)
                low, high = max(low, (value - level - deviation) / span), min(high, (value - level + deviation) / span)
            if at == due or low > high or waited == LOOKAHEAD:
                break
        anchor, end = best or (at, nearest(value))
        kept.append((run[anchor][0], end))
    return kept


def strict_run(run, deviation, minimum, maximum):
    return lookahead_run(run, deviation, minimum, maximum, lambda value, _: [value], lambda value: value)


def fitted_run(run, deviation, minimum, maximum):
    grid = floor(deviation * Fraction(3, 2))  # for the deviations that are tried here

    def ends_near(value, level):
        """The grid values on either side, the one nearer the anchor first."""
        inner = level + trunc(Fraction(value - level, grid)) * grid
        outer = inner + (grid if value >= level else -grid)
        return [end for end in (inner, outer) if abs(end - value) <= deviation]

    def nearest(value):
        return ceil(Fraction(value, grid) - Fraction(1, 2)) * grid

    return lookahead_run(run, deviation, minimum, maximum, ends_near, nearest)


def classic_run(run, deviation, minimum, maximum):
    kept, held, low, high = [run[0]], run[0], -inf, inf
    for time, value in run[1:]:
        if time - kept[-1][0] <= minimum:
            continue
        if time - kept[-1][0] >= maximum:
            kept.append((time, value))
            low, high = -inf, inf
            continue
        for _ in range(2):
            span, rise = time - kept[-1][0], value - kept[-1][1]
            low, high = max(low, (rise - deviation) / span), min(high, (rise + deviation) / span)
            if low < high:
                break
            kept.append(held)
            low, high = -inf, inf
        held = time, value
    return kept if kept[-1] == run[-1] else [*kept, run[-1]]


def runs_of(times, values):
    run = []
    for time, value in zip(times, values, strict=True):
        if value is not None:
            if run and (value != value or time <= run[-1][0]):
                yield run
                run = []
            run += [(time, value)] * (value == value)
    yield from [run] * bool(run)


def random_signal(random):
    """Long pauses with large values take the wide arithmetic, and stay short of any limit that forces a point."""
    count, pause, size = random.randint(1, 250), random.choice([1, 7, 3_000_000]), random.choice([1, 1, 9000])
    noise, slope = random.choice([1, 2, 3, 8]), random.choice([0, 0, 1, 5])
    waits = [-pause if random.random() < 0.01 else random.randint(1, pause) for _ in range(count)]
    values = [size * (slope * at // 3 + random.randint(-noise, noise)) for at in range(count)]
    absent = random.choice([0, 0, 0.3])
    values = [NAN if random.random() < 0.01 else None if random.random() < absent else each for each in values]
    minimum = random.choice([0, 0, random.randint(1, 4 * pause)])
    maximum = random.choice([inf, inf, minimum + random.randint(1, 40 * pause)])
    return list(accumulate(waits)), values, size * random.choice([1, Fraction(5, 2), 4]), minimum, maximum


@pytest.mark.parametrize(("door", "model"), [("strict", strict_run), ("fitted", fitted_run), ("classic", classic_run)])
def test_the_kernel_keeps_what_the_model_keeps(door, model):
    for seed in range(400):
        random = Random(seed)
        times, values, deviation, minimum, maximum = random_signal(random)
        keys = {"min_interval": f"{minimum}ms"} | ({} if maximum == inf else {"max_interval": f"{maximum}ms"})
        result = compress(values, times, random.choice([1, 2, 5, 64]), deviation=float(deviation), door=door, **keys)
        expected = [
            each for run in runs_of(times, values) for each in model(run, Fraction(deviation), minimum, maximum)
        ]
        assert [point[:2] for point in result.points("a.x") if point[1] is not None] == expected, seed


@pytest.mark.parametrize("door", ["strict", "fitted", "classic"])
def test_a_preview_is_what_a_flush_would_send_and_changes_nothing(door):
    plan = make_plan(gateway_of(gateway(3, door, carry="y", source="points.y = {}")), Target(replay=True, block_rows=1))
    built = load_plan(plan.source, {})["build"](replay_hardware(plan))
    router, block, random = built.router, built.blocks[0], Random(2)
    adapter, records, sent = router.adapters[0], router.points.records, []
    router.outputs[0].sink = lambda *_: None
    router.outputs[0].write = lambda _: sent.extend(records[RECORDS : records[USED]])
    router.start()
    for tick in range(1500):
        at = block.add(0, tick, 0)
        block.rows[at + 4], block.rows[at + 6] = random.randint(-4, 4), tick
        router.route()
        before = adapter.state[:]
        assert adapter.preview(0) and not adapter.preview(1) and adapter.state == before
        previewed, records[USED] = records[RECORDS : records[USED]].tolist(), RECORDS
        sent.clear()
        adapter.flush()
        assert sent == previewed
        adapter.state[:] = before
