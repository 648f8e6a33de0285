"""Runs a generated gateway on CPython, and again on MicroPython linked as for a board.

`python -m tests.generated.parity [SEED ...]` runs 100, or those named.
"""

import sys
from ast import literal_eval
from pathlib import Path
from tempfile import TemporaryDirectory

from emulators.runtimes import EXECUTABLES, Mpy32
from swinggate_host.release.compiler import link_plan, write_files
from swinggate_host.simulation.generated_sensors import generated_sensors
from swinggate_sim.loading import load_plan
from tests.generated import player
from tests.generated.feeds import Process
from tests.generated.gateways import drawn

PASSES = 1200
SCRIPT = """
import plan, player
heard = {heard}
print(player.play(plan.build, {passes}, lambda turn, uart, _: heard.get((turn, uart), b"")))
"""


def assert_same_on_micropython(mpy32, seed):
    """Returns how many bytes it compared."""
    draft = drawn(seed)
    draft = drawn(seed, "esp32") if "_dma" in draft.plan.source else draft  # the stand-in hardware has no DMA
    plan, process, heard = draft.plan, Process(seed), {}
    sensors = generated_sensors(draft.gateway, plan, process)

    def hear(turn, uart, written):
        process.is_wild = process.floods_labels = turn // 100 == 7
        if uart in sensors and (sent := sensors[uart](turn * player.PASS_US / 1e6, written)):
            heard[turn, uart] = sent
        return heard.get((turn, uart), b"")

    errors, ours = player.play(load_plan(plan.source, plan.builder.plugins)["build"], PASSES, hear)
    assert not errors
    with TemporaryDirectory() as name:
        script = Path(player.__file__).read_text()
        files = link_plan(plan, mpy32.architecture, script, "linux")
        write_files(files | {"player.py": script.encode()}, Path(name))
        theirs = literal_eval(mpy32.run(SCRIPT.format(heard=heard, passes=PASSES), Path(name), heap="8m"))
    assert theirs == ([], ours)
    return sum(map(len, ours))


def main():
    for seed in map(int, sys.argv[1:] or range(100)):
        mpy32 = Mpy32(list(EXECUTABLES)[seed % len(EXECUTABLES)])
        print(f"seed {seed} on {mpy32.architecture}:", end=" ", flush=True)
        print(f"{assert_same_on_micropython(mpy32, seed):,} bytes are the same")


if __name__ == "__main__":
    main()
