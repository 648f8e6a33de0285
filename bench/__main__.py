"""`make bench`: each measure beside its peer. Name rows to run only those."""

import json
import os
import sys
from functools import cache
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import NamedTuple

from swinggate_common.terminal import print_table

RESULTS = Path("build/bench.json")


class Row(NamedTuple):
    module: str  # that measures it
    unit: str
    targets: dict[str, tuple[float, float]]  # of each figure: what it must reach, and the aim


ROWS = {
    "board_speed": Row("board", "× the peer, emulated", {"ratio": (14, 16)}),
    "board_slow": Row("board", "× the peer, emulated", {"slow": (2, 3.5)}),
    "board_adc": Row("adc", "× the peer, emulated", {"ratio": (15, 20)}),
    "board_uart": Row("uart", "× the peer, emulated", {"ratio": (6, 8)}),
    "asleep": Row("asleep", "of the time, emulated", {"asleep": (0.95, 0.99)}),
    "heap": Row("footprint", "KB, emulated", {"pico_adc_heap_kb": (56, 48), "sixteen_with_dma_heap_kb": (92, 80)}),
    "live_link": Row("live", "× the peer", {"ratio": (2.5, 4), "ratio_5m": (13, 16)}),
    "live_steady": Row("live", "MB a day", {"steady_mb": (0.8, 0.4), "steady_5m_mb": (0.05, 0.02)}),
    "outage": Row("outage", "× a 16 KB queue", {"ratio": (20, 40)}),
    "points": Row("compression", "× the peer", {"points": (1.30, 1.38)}),
    "bytes": Row("compression", "× the peer", {"bytes": (1.25, 1.38)}),
    "desktop": Row("desktop", "× the peer", {"ratio": (2, 4)}),
}
WITHOUT_TARGETS = ("features", "collect", "deploy", "data_out", "year", "retention", "widen", "wifi", "view")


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


def verdict(figure: float, must: float, aim: float) -> str:
    better = 1 if aim > must else -1
    return "at the aim" if (figure - aim) * better >= 0 else "holds" if (figure - must) * better >= 0 else "SHORT"


def main(wanted: list[str]) -> None:
    if unknown := set(wanted) - {*ROWS, *WITHOUT_TARGETS}:
        sys.exit(f"There is no {', '.join(unknown)}. Choose from: {' '.join([*ROWS, *WITHOUT_TARGETS])}")
    rows = {key: row for key, row in ROWS.items() if key in wanted or not wanted}
    names = [row.module for row in rows.values()] + [name for name in WITHOUT_TARGETS if name in wanted or not wanted]
    details = {name: measured(name) for name in names}
    for name, figures in details.items():
        print(name)
        for figure, value in figures.items():
            if isinstance(value, int | float):
                print(f"  {figure:32}{value:14,.{0 if value >= 1000 else 3}f}")
    results, table = {}, []
    for key, (module, unit, targets) in rows.items():
        figures = [round(details[module][name], 3) for name in targets]
        results[key] = figures if len(figures) > 1 else figures[0]
        for figure, target in zip(figures, targets.values(), strict=True):
            table.append([key, str(figure), unit, *map(str, target), verdict(figure, *target)])
    if table:
        print()
        print_table(["", "figure", "", "must", "aim", ""], table, "lrlrrl")
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text(json.dumps(results, indent=2) + "\n")
    RESULTS.with_name("bench-details.json").write_text(json.dumps(details, indent=2, default=str) + "\n")


main(sys.argv[1:])
