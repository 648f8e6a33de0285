"""Whole commands on the desktop: wall time and peak memory."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

ROWS = 10_000_000
DEVIATION = "0.5"

PEER = """
import sys
import pandas as pd
from swinging_door import swinging_door
table = pd.read_csv(sys.argv[1])
kept = swinging_door(zip(table["t_ms"].tolist(), table["value"].tolist()), float(sys.argv[3]))
pd.DataFrame(kept, columns=["t_ms", "value"]).to_csv(sys.argv[2], index=False)
"""


def write_recording(path: Path, rows: int) -> Path:
    """A daily swing, a random walk and noise, once a second."""
    random = np.random.default_rng(rows)
    at = np.arange(rows)
    values = 50 + 20 * np.sin(at / 13751) + random.normal(0, 0.05, rows).cumsum() + random.normal(0, 0.15, rows)
    pl.DataFrame({"t_ms": 1_700_000_000_000 + 1000 * at, "value": values}).write_csv(path, float_precision=3)
    return path


def timed(*words: object, runs: int = 3) -> tuple[float, float]:
    """The least seconds of some runs, and the peak MB."""
    seconds = []
    # As when installed: modules are compiled once, not at every start.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    for _ in range(runs):
        began = time.perf_counter()
        # A fresh parent, since a child starts with its parent's peak.
        parent = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
        parent += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        peak = subprocess.check_output(
            [sys.executable, "-S", "-c", parent, sys.executable, *map(str, words)], env=environment
        )
        seconds.append(time.perf_counter() - began)
    return min(seconds), int(peak) / (1024**2 if sys.platform == "darwin" else 1024)


def swinggate(*words: object, runs: int = 3) -> tuple[float, float]:
    return timed("-m", "swinggate_host", *words, runs=runs)


def measure() -> dict:
    with TemporaryDirectory() as name:
        folder = Path(name)
        small, medium, large = (write_recording(folder / f"{rows}.csv", rows) for rows in (1000, ROWS // 10, ROWS))
        out, wire, store = folder / "out.csv", folder / "wire.bin", folder / "out.sqlite"
        flags = ("--time", "t_ms", "--time-unit", "ms", "--value", "value", "--deviation", DEVIATION)
        result = {"cores": os.cpu_count(), "help_s": swinggate("--help")[0]}
        swinggate("simulate", medium, *flags, "-o", store, runs=1)  # which warms the JIT's cache
        result["simulate_1k_s"] = swinggate("simulate", small, *flags, "-o", out)[0]
        result["simulate_1m_s"], result["simulate_1m_mb"] = swinggate("simulate", medium, *flags, "-o", out)
        result["ours_s"], result["ours_mb"] = swinggate("simulate", large, *flags, "-o", out, "--capture", wire)
        result["peer_s"], result["peer_mb"] = timed("-c", PEER, large, out, DEVIATION, runs=2)
        result["decode_10m_s"] = swinggate("decode", wire, "-o", out)[0]
        result["tune_1k_s"] = swinggate("tune", small)[0]
        result["tune_1m_s"] = swinggate("tune", medium)[0]
        result["simulate_report_1m_s"] = swinggate("simulate", medium, *flags, "--report", folder / "a.html")[0]
        result["report_1m_s"] = swinggate("report", store, "-o", folder / "b.html")[0]
        result["demo_s"] = swinggate("demo", "--report", folder / "c.html")[0]
    return result | {"ratio": result["peer_s"] / result["ours_s"]}
