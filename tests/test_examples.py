"""Every example gateway, on generated readings."""

from itertools import accumulate
from pathlib import Path
from random import Random

import pytest

from rigs.replays import NAN, batch_of, run
from swinggate_host.gateway_file import load_gateway
from swinggate_host.model.builder import Target
from swinggate_host.plan.planner import make_plan
from tests.support.parity import assert_same_on_micropython

EXAMPLES = sorted((Path(__file__).parents[1] / "boards" / "examples").glob("*.toml"))
ROWS = 400


def column_for(signal, random):
    if signal.kind == "text":
        return [f"state {at // 37 % 4}" for at in range(ROWS)]
    low, high = max(signal.low, -20_000), min(signal.high, max(signal.low, 0) + 20_000)
    steps = accumulate(range(ROWS - 1), lambda at, _: min(high, max(low, at + random.randint(-300, 300))), initial=low)
    return [NAN if random.random() < 0.01 else float((each + signal.bias) * signal.resolution) for each in steps]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_it_is_the_same_on_micropython_and_at_any_block_size(mpy32, path):
    gateway, random = load_gateway(path), Random(3)
    builder = make_plan(gateway, Target(replay=True)).builder
    batches = {}
    for asset in (asset for asset in builder.assets if asset.is_input):
        period_ms = float(asset.period * builder.tick * 1000) or 1000
        columns = [column_for(signal, random) for signal in asset.recorded]
        batches[asset.name] = batch_of([at * period_ms for at in range(ROWS)], *columns)
    result = assert_same_on_micropython(mpy32, lambda: run(gateway, 64, **batches))
    assert result.table["value"].is_not_null().sum() > 10
    for block_rows in (1, 7):
        assert run(gateway, block_rows, **batches).by_signal() == result.by_signal()
