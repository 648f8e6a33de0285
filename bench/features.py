"""Emulated microseconds a reading for each filter and action alone, in blocks of 64 and of 1."""

import numpy as np

from bench.board import as_blocks, run_on_pico
from rigs.replays import gateway_of
from swinggate.core.block import POINTS
from swinggate_host.model.builder import Target
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.compiler import compile_plan

ROWS = 1024
NAMES = ("x", "y", "z", "u", "v", "w")
SOURCE = f"""
[[input]]
type = "external"
name = "a"
period = "10ms"
points = {{ {", ".join(f"{name} = {{ min = 0, max = 360 }}" for name in NAMES)} }}
"""
FEATURES = {
    "range": '[[filter]]\ntype = "range"\nsignals = "a.x"\nmax = 300',
    "compute": '[[filter]]\ntype = "compute"\npoint = "r"\nexpression = "x * 1.8 + 32"',
    "compute_hypot": '[[filter]]\ntype = "compute"\npoint = "r"\nexpression = "hypot(x, y)"',
    "compute_sin": '[[filter]]\ntype = "compute"\npoint = "r"\nexpression = "sin(x)"',
    "label": '[[filter]]\ntype = "label"\npoint = "r"\nrules = { low = "x < 90", high = "x > 270 and y > 9" }',
    "inventory": '[[action]]\ntype = "inventory"\nasset = "a"\nexpression = "floor(x / 60)"\nflush_size = 500',
    "statistics": '[[action]]\ntype = "statistics"\nsignals = "a.x"\nwindow = "1s"',
    "alarm": '[[action]]\ntype = "alarm"\nsignals = "a.x"\nabove = 359\nclear = 358',
    "calculation": '[[action]]\ntype = "calculation"\npoints.r = "a.x + a.y"',
    "sequence": '[[action]]\ntype = "sequence"\nmagnitudes = ["a.x", "a.y", "a.z"]\nangles = ["a.u", "a.v", "a.w"]',
}

SCRIPT = """
import swinggate, plan, time
from swinggate.core.gateway import Hardware
gateway = plan.build(Hardware(time.ticks_us, 1))
router = gateway.router
blocks = open("blocks", "rb")
router.start()
spent = 0
while blocks.readinto(router.inputs[0].rows):
    began = time.ticks_us()
    router.route()
    spent += time.ticks_diff(time.ticks_us(), began)
assert router.adapters[0].processed and not router.adapters[0].errors
print(spent)
"""


def cost(feature: str, block_rows: int) -> float:
    gateway = gateway_of(SOURCE + feature)
    gateway.entries = [entry for entry in gateway.entries if entry.role != "output"]
    plan = make_plan(gateway, Target(replay=True, block_rows=block_rows, origin_ns=0))
    rows = np.zeros((ROWS, POINTS + 2 * len(plan.builder.assets[0].signals) + 2), np.int32)
    rows[:, 1] = rows[:, 3] = 10 * np.arange(ROWS)
    rows[:, POINTS : POINTS + 2 * len(NAMES) : 2] = np.random.default_rng(1).integers(0, 360_000, (ROWS, len(NAMES)))
    return int(run_on_pico(SCRIPT, compile_plan(plan, "armv6m") | {"blocks": as_blocks(rows, block_rows)})) / ROWS


def measure() -> dict:
    return {f"{name}_{rows}_us": cost(feature, rows) for name, feature in FEATURES.items() for rows in (64, 1)}
