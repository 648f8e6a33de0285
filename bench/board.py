"""Emulated time a sample on the Pico, from a filled block to the wire's buffer, beside the `swinging-door` package."""

import inspect
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import swinging_door

from emulators.runtimes import Pico
from rigs.replays import gateway_of
from rigs.signals import geometric_mean, peer_results, read_signal
from swinggate.core.block import FILLED, HEADER, POINTS, Block
from swinggate_common.units import format_number, parse_number
from swinggate_host.adapters.door import suitable_resolution
from swinggate_host.model.builder import Target
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.compiler import compile_modules, compile_plan, write_files

BLOCK = 64
PEER_SAMPLES = 2000

OURS = """
import swinggate, plan, time
from swinggate.core.gateway import Hardware
gateway = plan.build(Hardware(time.ticks_us, 1))
router, output = gateway.router, gateway.router.outputs[0]
output.sink = lambda buffer, length: None
blocks = open("blocks", "rb")
router.start()
rows = router.inputs[0].rows
spent = longest = 0
began = time.ticks_us()
timing = time.ticks_diff(time.ticks_us(), began)
with blocks:
    while blocks.readinto(rows):
        began = time.ticks_us()
        router.route()
        took = time.ticks_diff(time.ticks_us(), began) - timing
        spent += took
        longest = max(longest, took)
began = time.ticks_us()
router.flush()
assert not any(adapter.errors for adapter in router.adapters)
print([spent + time.ticks_diff(time.ticks_us(), began), longest])
"""

PEER = """
import time
from array import array
from swinging_door import swinging_door
values = array("f", open("values", "rb").read())
def spent(door):
    began = time.ticks_us()
    for point in door((float(at), values[at]) for at in range(len(values))):
        pass
    return time.ticks_diff(time.ticks_us(), began)
print(spent(lambda samples: swinging_door(samples, {deviation})) - spent(lambda samples: samples))
"""


def as_blocks(rows: np.ndarray, block_rows: int) -> bytes:
    """Full blocks, each ready to be read over a Block's array."""
    width = rows.shape[1]
    full = Block((width - POINTS) // 2, block_rows).rows
    full[FILLED] = len(full)
    header = full[:HEADER].tobytes()
    return b"".join(header + block.tobytes() for block in rows.reshape(-1, block_rows * width))


def ours(columns: list[tuple[list[str], str]], block_rows: int, door: str = "strict") -> tuple[float, float]:
    """Microseconds a sample, and the longest call. Each column is its values and its deviation."""
    count = min(len(values) for values, _ in columns) // block_rows * block_rows
    width = POINTS + 2 * len(columns) + 2
    rows = np.zeros((count, width), np.int32)
    rows[:, 1] = rows[:, 3] = np.arange(count)
    points = deviations = ""
    for number, (written, deviation) in enumerate(columns):
        values = np.array(written[:count], float)
        exact = bool((values == values.round()).all())
        step = max(int(exact), suitable_resolution(parse_number(deviation), door))
        rows[:, POINTS + 2 * number] = np.rint(values / float(step))
        points += f"points.p{number} = {{resolution = {format_number(step)}, exact = {str(exact).lower()}}}\n"
        deviations += f"deviation.p{number} = {deviation}\n"
    toml = f'[[input]]\ntype = "external"\nperiod = "1ms"\n{points}'
    toml += f'[[action]]\ntype = "door"\ndoor = "{door}"\n{deviations}'
    plan = make_plan(gateway_of(toml), Target(replay=True, block_rows=block_rows, origin_ns=0))
    blocks = as_blocks(rows, block_rows)
    spent, longest = json.loads(run_on_pico(OURS, compile_plan(plan, "armv6m") | {"blocks": blocks}))
    return spent / count / len(columns), longest


def peer(values: list[str], deviation: str) -> float:
    """The door alone, less the cost of handing it samples."""
    sampled = np.array(values[:PEER_SAMPLES], np.float32)
    files = compile_modules({"swinging_door": inspect.getsource(swinging_door)}, "armv6m")
    return float(run_on_pico(PEER.format(deviation=deviation), files | {"values": sampled.tobytes()})) / len(sampled)


def run_on_pico(script: str, files: dict[str, bytes], sent: bytes | None = None) -> str:
    """`sent` goes to its UART."""
    with TemporaryDirectory() as name:
        folder, uart = Path(name, "files"), Path(name, "uart")
        write_files(files, folder)
        if sent is not None:
            uart.write_bytes(sent)
        return Pico().run(script, folder, uart=None if sent is None else uart, timeout=300)


def cases(recordings: Path) -> dict[str, tuple[list[str], str]]:
    rows = [row for row in peer_results(recordings) if row["level"] == "2%"]
    return {row["signal"]: (read_signal(recordings, row["signal"])[1], row["deviation"]) for row in rows}


def measure(recordings: Path) -> dict:
    signals = cases(recordings)
    each = {name: (ours([case], BLOCK)[0], peer(*case)) for name, case in signals.items()}
    singly = {name: ours([(values[:PEER_SAMPLES], deviation)], 1) for name, (values, deviation) in signals.items()}
    result = {
        "ours_us": geometric_mean(own for own, _ in each.values()),
        "slow_us": geometric_mean(own for own, _ in singly.values()),
        "peer_us": geometric_mean(theirs for _, theirs in each.values()),
        "cases": each,
        "slow_cases": singly,
    }
    slow = [(values[:1000], deviation) for values, deviation in signals.values()] * 2
    for count in (8, 32):
        timings = [ours(slow[at : at + count], 1) for at in range(0, max(count, len(signals)), count)]
        result[f"slow_{count}_us"] = float(np.mean([spent for spent, _ in timings]))
        result[f"slow_{count}_longest_ms"] = max(longest for _, longest in timings) / 1000
    return result | {"ratio": result["peer_us"] / result["ours_us"], "slow": result["peer_us"] / result["slow_us"]}
