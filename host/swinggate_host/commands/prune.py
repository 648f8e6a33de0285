import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING

from swinggate_common.errors import UserError
from swinggate_common.terminal import print_table, printable, progress, warn
from swinggate_common.units import parse_duration

if TYPE_CHECKING:
    from swinggate_host.store.prune import Pruner


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("db", type=Path, metavar="DB", help="a store, from `collect`, `simulate` or `decode`")
    add(
        "--before",
        required=True,
        metavar="TIME",
        help="such as 2026-03-01, in UTC unless it has a zone; or an age, such as 400d",
    )
    add("--yes", action="store_true", help="do not ask")


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.store.prune import open_pruner, size_of

    path, before_us = arguments.db, _parse_before(arguments.before)
    with open_pruner(path) as pruner:
        size = size_of(path)
        rows = _show_plan(pruner, before_us)
        if rows and not arguments.yes and not _agrees():
            print("Nothing was removed.")
            return
        removed = 0
        with progress("pruning") as show:
            for more in pruner.remove(before_us) if rows or arguments.yes else ():
                show((removed := removed + more) / max(rows, removed, 1))
        if not pruner.rewrite():
            warn(
                f"{_megabytes(pruner.spare_bytes)} of the file is free, and new rows will use it. To shrink, a store"
                " from 0.1.0 must be rewritten once, which would hold up its collector. Stop that, and run this again."
            )
    print(printable(f"{removed:,} rows removed. {path} was {_megabytes(size)}, and is {_megabytes(size_of(path))}."))


def _parse_before(written: str) -> int:
    from swinggate_host.export.request import parse_time
    from swinggate_host.store.clock import BEGINNING, SECOND
    from swinggate_host.store.reader import as_range

    try:
        age = parse_duration(written)
    except ValueError:
        return as_range(parse_time(written), None)[0]
    if age <= 0:
        raise UserError("an age for --before must be above 0, such as 400d.")
    return max(BEGINNING, time.time_ns() // 1000 - int(age * SECOND))


def _show_plan(pruner: "Pruner", before_us: int) -> int:
    """Returns how many rows would go."""
    from swinggate_host.store.prune import count_rows, holding_back, plan_cuts
    from swinggate_host.store.reader import as_time

    store, holds = pruner.store, pruner.holds()
    with store.at_one_moment():
        going = count_rows(store, plan_cuts(store, before_us, holds))
        spared = (count_rows(store, plan_cuts(store, before_us, ())) - going).total() if holds else 0
        targets = holding_back(store, before_us, holds) if spared else []
        gateways = store.query(
            "SELECT gateway, min(first_us), max(last_us) FROM boot_spans s JOIN boots b ON b.id = s.boot GROUP BY 1"
        )
    rows = [
        (name, *(f"{as_time(us):%Y-%m-%dT%H:%M:%SZ}" for us in (first, min(before_us, last), last)), f"{going[name]:,}")
        for name, first, last in gateways
        if going[name]
    ]
    if rows:
        print_table(["gateway", "remove from", "up to", "its latest row", "rows to remove"], rows, "llllr")
    if spared:
        print(printable(f"{spared:,} old rows are spared, which `forward` still needs for {', '.join(targets)}."))
        print("To give a target up, run `swinggate forward DB URL --forget`.")
    return going.total()


def _agrees() -> bool:
    try:
        return input("Remove them for good? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        print()
        raise UserError("nothing was removed, as nobody answered. Add --yes to go ahead without asking.") from None


def _megabytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MB"
