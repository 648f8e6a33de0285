"""Deploys through a running collector to the emulated Pico: how long they take, and what they cost the data."""

import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from emulators.runtimes import Pico
from rigs.collecting import collecting
from rigs.footprints import EXAMPLE
from swinggate_host.cli import main
from swinggate_host.store import open_store

RANGE = '[[filter]]\ntype = "range"\nmin = 0'  # it changes the linked firmware, which is most of a release
SPANS = "SELECT min(time_us), max(time_us) FROM points WHERE value IS NOT NULL GROUP BY boot ORDER BY 1"
MISSED = "SELECT total(end_us - start_us) FROM losses WHERE reason = 'missed' AND start_us > ?"


def deploy(path: Path, text: str, *flags: str) -> float:
    path.write_text(text)
    began = time.monotonic()
    with redirect_stdout(StringIO()):
        assert main(["deploy", str(path), *flags]) == 0
    return time.monotonic() - began


def measure() -> dict:
    changed = EXAMPLE.replace("deviation = 8", "deviation = 9")
    result = {}
    with TemporaryDirectory() as folder, Pico().serve(Path(folder, "pico")) as board:
        path, store = Path(folder, "gateway.toml"), Path(folder, "site.sqlite")
        deploy(path, EXAMPLE, "--port", board.port)
        with collecting(store, board.port):
            for name, text in (("deviation", changed), ("firmware", changed + RANGE)):
                began_us = time.time_ns() // 1000
                result[f"{name}_s"] = deploy(path, text, "--db", str(store))
                with open_store(store) as opened:
                    *_, (_, stopped), (started, _) = opened.query(SPANS)
                    result[f"{name}_gap_s"] = (started - stopped) / 1e6
                    result[f"{name}_missed_s"] = opened.query(MISSED, began_us)[0][0] / 1e6
    return result
