"""Replays rows through a gateway, for tests of any adapter."""

import tomllib
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import polars as pl

from swinggate_host.gateway_file import GatewayFile, parse_gateway
from swinggate_host.model.builder import Target
from swinggate_host.plan.planner import make_plan
from swinggate_host.simulation.run import Simulation, run_plan
from swinggate_sim.recordings import ABSENT, BAD, GOOD, Batch, Cells

NAN = float("nan")


def gateway_of(toml, path=None):
    """From TOML text, which need not name the gateway."""
    if isinstance(toml, GatewayFile):
        return toml
    return parse_gateway({"name": "test"} | tomllib.loads(toml, parse_float=Decimal), path)


def batch_of(times, *columns, arrivals=None, unit_ns=1_000_000):
    """Times are in ms. In a column, None is absent, NaN is bad, and a str is a label."""

    def cells(column):
        state = np.array([ABSENT if each is None else BAD if each != each else GOOD for each in column], np.uint8)
        if texts := list(dict.fromkeys(each for each in column if isinstance(each, str))):
            codes = [texts.index(each) if isinstance(each, str) else 0 for each in column]
            return Cells(np.array(codes, np.int32), state, texts)
        return Cells(np.array([0 if each is None or each != each else each for each in column], np.float64), state)

    def nanoseconds(values):
        return np.array([round(each * unit_ns) for each in values], np.int64)

    return Batch(
        nanoseconds(times), None if arrivals is None else nanoseconds(arrivals), list(map(cells, columns)), 1.0
    )


@dataclass
class Result:
    simulation: Simulation
    table: pl.DataFrame

    def points(self, signal):
        """(ms, value or text or None, quality) of each."""
        rows = self.table.filter(pl.col("signal") == signal).select(
            pl.col("time").cast(pl.Int64), "value", "text", "quality"
        )
        return [(us / 1000, value if text is None else text, quality) for us, value, text, quality in rows.rows()]

    def values(self, signal):
        return [value for _, value, _ in self.points(signal)]

    def times(self, signal):
        return [ms for ms, _, _ in self.points(signal)]

    def by_signal(self):
        return {signal: self.points(signal) for signal in self.table["signal"].unique()}

    def reports(self, asset="inventory"):
        rows = self.table.filter(pl.col("asset") == asset).partition_by("reading", maintain_order=True)
        return [dict(each.select("point", "value").rows()) for each in rows]

    def adapter(self, name):
        pairs = zip(self.simulation.plan.adapters, self.simulation.gateway.router.adapters, strict=True)
        return next(adapter for planned, adapter in pairs if planned.name == name)

    def counters(self, name):
        planned = next(planned for planned in self.simulation.plan.adapters if planned.name == name)
        return dict(zip(planned.counters, self.adapter(name).counters, strict=False))


def finish(simulation, allow_errors=False):
    errors = [adapter.error for adapter in simulation.gateway.router.adapters if adapter.errors]
    assert allow_errors or not errors, errors
    return Result(simulation, pl.concat(simulation.tables()))


def run(gateway, block_rows=64, allow_errors=False, **batches):
    """`run(toml, tank=batch_of(...))`: one batch for each input asset, with a column for each of its points."""
    plan = make_plan(gateway_of(gateway), Target(replay=True, block_rows=block_rows, origin_ns=0))
    return finish(run_plan(plan, {name: [batch] for name, batch in batches.items()}, False), allow_errors)
