"""`make bench`: each measure beside its peer. Name rows to run only those."""

import json
import os
import sys
from functools import cache
from importlib import import_module
from inspect import signature
from pathlib import Path

from swinggate_common.terminal import print_table

RESULTS = Path("build/bench.json")

# Key: the module that measures it, where its ratio is, ours and the peer's, the unit, and the floor and the aim.
ROWS = {
    "board_speed": ("board", "ratio", "ours_us", "peer_us", "µs a sample, emulated", 10, 20),
    "board_adc": ("adc", "ratio", "ours_hz", "peer_hz", "Hz, emulated", 5, 15),
    "board_uart": ("uart", "ratio", "ours_us", "peer_us", "µs a line, emulated", 3, 6),
    "points": ("compression", "points", "ours_points", "peer_points", "points", 1.30, 1.38),
    "bytes": ("compression", "bytes", "ours_bytes", "peer_bytes", "bytes", 2.0, 2.5),
    "desktop": ("desktop", "ratio", "ours_s", "peer_s", "s", 2, 4),
    "outage": ("outage", "ratio", "ours_hours", "peer_hours", "hours", 20, 40),
}
WITHOUT_PEERS = ("footprint", "features", "collect", "deploy", "data_out", "year", "retention", "widen", "wifi", "view")


@cache
def measured(name: str) -> dict:
    print(f"measuring {name}…", file=sys.stderr, flush=True)
    measure = import_module(f"bench.{name}").measure
    if "recordings" not in signature(measure).parameters:
        return measure()
    folder = Path(os.environ.get("SWINGGATE_RECORDINGS", "../shared/recordings"))
    if not (folder / "peers.tsv").exists():
        sys.exit("This needs the real recordings: set SWINGGATE_RECORDINGS to their folder.")
    return measure(folder.resolve())


def main(wanted: list[str]) -> None:
    if unknown := set(wanted) - {*ROWS, *WITHOUT_PEERS}:
        sys.exit(f"There is no {', '.join(unknown)}. Choose from: {' '.join([*ROWS, *WITHOUT_PEERS])}")
    rows = {key: row for key, row in ROWS.items() if key in wanted or not wanted}
    names = [row[0] for row in rows.values()] + [name for name in WITHOUT_PEERS if name in wanted or not wanted]
    details = {name: measured(name) for name in names}
    for name, figures in details.items():
        print(name)
        for figure, value in figures.items():
            if isinstance(value, int | float):
                print(f"  {figure:32}{value:14,.{0 if value >= 1000 else 3}f}")
    ratios = {key: round(details[name][ratio], 3) for key, (name, ratio, *_) in rows.items()}
    table = [
        [
            key,
            *(f"{details[name][each]:,.1f}" for each in (ours, peer)),
            unit,
            f"{ratios[key]:.2f}",
            str(must),
            str(aim),
        ]
        for key, (name, _, ours, peer, unit, must, aim) in rows.items()
    ]
    print()
    print_table(["", "Swinggate", "peer", "", "ratio", "must", "aim"], table, "lrrlrrr")
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text(json.dumps(ratios, indent=2) + "\n")
    RESULTS.with_name("bench-details.json").write_text(json.dumps(details, indent=2, default=str) + "\n")


main(sys.argv[1:])
