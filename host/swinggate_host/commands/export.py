import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from swinggate_common.errors import UserError
from swinggate_common.files import STANDARD_OUTPUT, refuse_overwrite
from swinggate_common.terminal import print_table, warn
from swinggate_host.commands.selection_flags import add_selection_flags
from swinggate_host.export.request import METHODS, Request

if TYPE_CHECKING:
    import polars as pl

    from swinggate_host.export.selection import Selection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("db", type=Path, metavar="DB", help="a store, from `collect`, `simulate` or `decode`")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help=".csv, .jsonl, .parquet or .sqlite; - prints CSV",
    )
    add_selection_flags(parser)
    add("--every", metavar="T", help="resample to this step, such as 1m or 1d; or 1w, 1mo or 1y of the calendar")
    add("--method", choices=METHODS, help="of resampling (default: interpolate); the last three are totals")
    add("--timezone", metavar="ZONE", help="of the steps, --start, --end and the output: Europe/Berlin (default: UTC)")
    add("--wide", action="store_true", help="a row for each time, and a column for each signal")
    add("--label", metavar="SIGNAL", help="with --wide or --window: the last column; only rows that have it are kept")
    add("--window", metavar="T", help="with --label: wide rows, in whole windows that hold one label and no gap")
    add("--balance", action="store_true", help="with --label: as many rows, or windows, of each as the rarest has")
    add("--split", type=float, metavar="SHARE", help="with --window: episodes for training, such as 0.8; the rest test")
    add("--seed", type=int, default=0, metavar="N", help="for --balance and --split (default: 0)")


def run(arguments: argparse.Namespace) -> None:
    from swinggate_host.export.selection import Selection
    from swinggate_host.export.writers import check_output
    from swinggate_host.store import open_store

    output: Path = arguments.output
    written = arguments.start, arguments.end, arguments.every, arguments.window, arguments.timezone, arguments.last
    rest = {name: getattr(arguments, name) for name in ("method", "wide", "label", "balance", "split", "seed")}
    request = Request.parse(*written, gateways=arguments.gateway, signals=arguments.signal, **rest)
    check_output(output)
    refuse_overwrite([output], [arguments.db])
    _refuse_to_replace_a_database(output)
    with open_store(arguments.db) as store, store.at_one_moment():
        selection = Selection(store, request)
        if selection.left_out:
            warn(f"inventory reports such as {selection.left_out[0]!r} are left out with --every or --label.")
        for name, quantities in () if request.wide else selection.changed_quantities().items():
            warn(f"a deploy changed {name!r} from {' to '.join(quantities)}. --wide gives each its own column.")
        rows = (_write_windows if request.window else _write_wide if request.wide else _write_long)(output, selection)
    if not rows and request.window:
        warn("no whole window has one label and every signal. Choose fewer with --signal, or a shorter --window.")
    elif not rows:
        warn(f"no rows match. Check --start, --end and --every; a time without a zone is {request.zone}.")
    print(f"{rows:,} row{'s' * (rows != 1)} written to {'standard output' if output == STANDARD_OUTPUT else output}")


def _refuse_to_replace_a_database(path: Path) -> None:
    """Only an earlier export may be replaced: any other database, such as a store, may be the only copy."""
    import sqlite3
    from contextlib import closing

    from swinggate_host.export.writers import STORE
    from swinggate_host.store import database

    if path.suffix.lower() != STORE or not path.is_file():
        return
    with closing(database.connect(path, "immutable=1")) as connection:
        try:
            names = {name for (name,) in connection.execute("SELECT tbl_name FROM sqlite_master")}
        except sqlite3.DatabaseError:
            names = None
    if names not in (set(), {"data"}) or database.beside(path, "wal").exists():
        raise UserError(f"{path} holds other data than an export, which this would destroy. Choose another name.")


def _write_long(path: Path, selection: "Selection") -> int:
    import polars as pl

    from swinggate_host.export.writers import write_points

    sizes = []

    def tables() -> Iterator[pl.DataFrame]:
        for table in selection.long_tables():
            sizes.append(len(table))
            if len(selection.gateways) > 1:
                table = table.with_columns(
                    **{name: pl.col("gateway") + "/" + pl.col(name) for name in ("signal", "asset")}
                )
            yield table

    write_points(path, tables())
    return sum(sizes)


def _write_wide(path: Path, selection: "Selection") -> int:
    from swinggate_host.export.wide import label_counts
    from swinggate_host.export.writers import write_rows

    sizes: list[int] = []
    labels: Counter[str] = Counter()

    def tables() -> Iterator["pl.DataFrame"]:
        for table in selection.wide_tables():
            sizes.append(len(table))
            if selection.label:
                labels.update(label_counts(table.get_columns()[-1]))
            yield table

    write_rows(path, tables())
    if selection.label:
        print_table(["label", "rows"], [(label, f"{rows:,}") for label, rows in sorted(labels.items())], "lr")
    return sum(sizes)


def _write_windows(path: Path, selection: "Selection") -> int:
    from swinggate_host.export.writers import write_rows

    write_rows(path, selection.wide_tables())
    assert selection.windows
    counts = selection.windows.counts()
    rows = [[each if isinstance(each, str) else f"{each:,}" for each in row] for row in counts.rows()]
    print_table(counts.columns, rows, "l" * (counts.width - 2) + "rr")
    if "split" in counts and (untested := counts.filter(counts["label"].is_unique())["label"].to_list()):
        warn(f"the test set lacks {', '.join(map(repr, untested))}: a label needs two episodes to be on both sides.")
    return int(counts["windows"].sum()) * selection.windows.rows
