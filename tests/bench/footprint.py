"""Flash and heap on the emulated Pico, for two gateways."""

from swinggate_host.release import release_files
from swinggate_host.wire.frames import Health
from tests.bench.board import run_on_pico
from tests.board.hosts import plan_of
from tests.board.test_pico import EXAMPLE, SIXTEEN_SIGNALS, sixteen_signals
from tests.emulators.runtimes import Pico
from tests.routing.test_budget import MEASURE


def measure() -> dict:
    example = release_files(plan_of(EXAMPLE), "armv6m")
    result = {"pico_adc_flash": sum(map(len, example.values())), "pico_adc_heap": int(run_on_pico(MEASURE, example))}
    for name, period in (("sixteen", "10ms"), ("sixteen_with_dma", "1ms")):
        files = release_files(plan_of(SIXTEEN_SIGNALS.replace("PERIOD", period)), "armv6m")
        used, grown, host = sixteen_signals(Pico(), period, 2300)
        health = [frame for frame in host.frames if isinstance(frame, Health)][-1]
        result |= {
            f"{name}_flash": sum(map(len, files.values())),
            f"{name}_heap": used,
            f"{name}_heap_growth": grown,
            f"{name}_longest_pass_ms": health.longest_pass_us / 1000,
        }
    return result
