"""Makes the fixtures of the current format, from generated data: `python -m tests.formats.make`.

Run it once for each new format. Those of a released format must never change.
"""

import csv
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from swinggate_host.cli import main as swinggate
from swinggate_host.store.database import FORMAT
from swinggate_sim.faults.schedule import Fault, Kind, Schedule
from tests.faults.checker import check
from tests.faults.harness import Run
from tests.faults.rigs import Setup, Tank

VIEWS = ("points", "inventory", "losses", "live", "health", "log")
FAULTS = (
    Fault(Kind.SENSOR_BABBLES, 2, 0.1, 0),
    Fault(Kind.CABLE_PULLED, 3, 22, 0),
    Fault(Kind.POWER_CUT, 11, 0, 2),
    Fault(Kind.POWER_CUT, 19, 0, 2),
    Fault(Kind.SENSOR_DIES, 28, 3, 0),
    Fault(Kind.POWER_CUT, 34, 0, 2),
    Fault(Kind.LABEL_FLOOD, 35, 2, 1),
)


def view_as_text(connection, view, columns="*"):
    """Its heading, then its rows in a fixed order."""
    cursor = connection.execute(f"SELECT {columns} FROM {view} ORDER BY 1, 2")
    cells = [
        ["" if cell is None else f"{cell:.12g}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in cursor
    ]
    return [[column[0] for column in cursor.description], *cells]


def make(folder):
    folder.mkdir()
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "store.sqlite")
        tank = Tank(Setup("esp32", "fitted", 512, True, 1000, None, spool='save_interval = "5s"'))
        run = Run(Schedule(3, FAULTS, 120, 2**30 - 10**7), tank, path)
        check(run.play())
        with closing(sqlite3.connect(path)) as connection:
            for view in VIEWS:
                with (folder / f"{view}.csv").open("w", newline="", encoding="utf-8") as file:
                    csv.writer(file, lineterminator="\n").writerows(view_as_text(connection, view))
            connection.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 512; VACUUM")
        (folder / "store.sqlite").write_bytes(path.read_bytes())
        assert not swinggate(["export", str(path), "-o", str(folder / "exported.csv")])
    (folder / "capture.bin").write_bytes(run.wire)
    assert not swinggate(["decode", str(folder / "capture.bin"), "-o", str(folder / "decoded.csv")])


if __name__ == "__main__":
    make(Path(__file__).with_name(f"format{FORMAT}"))
