"""Flash, heap and the loop's longest pass, on the emulated Pico."""

import numpy as np

from bench.board import run_on_pico
from emulators.runtimes import Pico
from rigs.footprints import EXAMPLE, MEASURE, SIXTEEN_SIGNALS, sixteen_signals
from rigs.hosts import board_files, emulated, plan_of
from swinggate_host.release.files import release_files
from swinggate_host.wire.frames import Health

DOOR = '[[action]]\ntype = "door"\ndeviation = 2'


def longest_pass_ms(signals: int) -> float:
    """Of the whole loop, with an acked link and snapshots, while noisy lines fill a 115,200 baud UART."""
    points = ", ".join(f"p{number} = {{}}" for number in range(signals))
    plan = plan_of(f'[[input]]\ntype = "text"\nrx = 1\nbaud = 115200\npoints = {{ {points} }}\n{DOOR}')
    values = np.random.default_rng(signals).normal(500, 3, (8000 // signals, signals))
    lines = "".join("\n" + ",".join(f"{each:.1f}" for each in row) for row in values)
    with emulated(Pico(), board_files(plan), uart=lines.encode()) as host:
        host.wait_for(Health)
        host.run(4.5)
        health = host.health()
    assert health.adapters[1].processed > 0.9 * len(values) and not health.adapters[0].counters["overruns"]
    return health.longest_pass_us / 1000


def kilobytes(files: dict[str, bytes]) -> float:
    return sum(map(len, files.values())) / 1024


def measure() -> dict:
    example = release_files(plan_of(EXAMPLE), "armv6m", MEASURE)
    used = int(run_on_pico(MEASURE, example))
    result = {"pico_adc_flash_kb": kilobytes(example), "pico_adc_heap_kb": used / 1024}
    for name, period in (("sixteen", "10ms"), ("sixteen_with_dma", "1ms")):
        files = release_files(plan_of(SIXTEEN_SIGNALS.replace("PERIOD", period)), "armv6m")
        used, grown, host = sixteen_signals(Pico(), period, 2300)
        health = [frame for frame in host.frames if isinstance(frame, Health)][-1]
        result |= {
            f"{name}_flash_kb": kilobytes(files),
            f"{name}_heap_kb": used / 1024,
            f"{name}_heap_growth": grown,
            f"{name}_longest_pass_ms": health.longest_pass_us / 1000,
        }
    return result | {f"longest_pass_{signals}_ms": longest_pass_ms(signals) for signals in (1, 8, 32)}
