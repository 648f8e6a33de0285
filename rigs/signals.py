"""The real signals, and the peers' results on them."""

import csv
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np

from swinggate_host.simulation.from_flags import Flags, gateway_from_flags
from swinggate_host.simulation.run import simulate
from swinggate_sim.recordings import ReadOptions, open_recording


def peer_results(recordings: Path) -> list[dict[str, str]]:
    with (recordings / "peers.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


@cache
def read_signal(recordings: Path, name: str) -> tuple[list[int], list[str]]:
    """Its times in ms, and its values as written."""
    rows = [line.split(",") for line in (recordings / "signals" / f"{name}.csv").read_text().split()[1:]]
    return [int(time) for time, _ in rows], [value for _, value in rows]


def evenly_spaced(recordings: Path, name: str, folder: Path) -> Path:
    path = folder / f"{name}.csv"
    if not path.exists():
        values = read_signal(recordings, name)[1]
        path.write_text("t_ms,value\n" + "".join(f"{1000 * at},{value}\n" for at, value in enumerate(values)))
    return path


def replay_signal(path: Path, deviation: str | Fraction, door: str, **options):
    """As `simulate` would replay it from flags. The peers know no gaps."""
    recording = open_recording(path, ReadOptions(time="t_ms", time_unit="ms", bridge_silences=True))
    gateway, profile = gateway_from_flags(recording, Flags(value=["value"], deviation=[str(deviation)], door=door))
    return simulate(gateway, {None: recording}, origin_ns=1000 * profile.first_us, **options)


def geometric_mean(ratios) -> float:
    return float(np.exp(np.mean(np.log(list(ratios)))))
