"""The share of its time that the emulated Pico sleeps, at a sample a second, with the default link and a collector."""

from pathlib import Path
from tempfile import TemporaryDirectory

from emulators.runtimes import Pico
from rigs.collecting import collecting, wait_until
from rigs.footprints import COUNTS
from rigs.hosts import board_files, emulated, plan_of
from swinggate_host.data import read

SETTLING_SECONDS, SECONDS = 3, 30  # emulated

GATEWAY = """
[[input]]
type = "adc"
period = "1s"
points.signal = { pin = 26 }
[[action]]
type = "door"
deviation = 8
"""


def measure() -> dict:
    with TemporaryDirectory() as folder, emulated(Pico(), board_files(plan_of(GATEWAY)), counts=COUNTS) as host:
        board, store = host.board, Path(folder) / "store.db"
        host.port.close()
        with collecting(store, board.port):

            def times_after(seconds: float) -> tuple[float, float]:
                end = board.seconds + seconds
                wait_until(lambda: board.seconds >= end)
                return board.seconds, board.seconds_asleep

            began, slept_before = times_after(SETTLING_SECONDS)
            ended, slept = times_after(SECONDS)
        assert board.boots == 2 and len(read(store)) > 1
    return {"asleep": (slept - slept_before) / (ended - began), "seconds": ended - began}
