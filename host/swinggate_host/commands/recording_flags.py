"""The flags that say how to read a recording, shared by every command that takes one."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from swinggate_common.errors import UserError
from swinggate_host.commands import flag_types

if TYPE_CHECKING:
    from swinggate_sim.recordings import ReadOptions, Recording

LONG_FILE = 4 << 20  # bytes; it will be worth compiling for


def add_recording_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the recording", "Most files need none of these.")
    add = group.add_argument
    timing = group.add_mutually_exclusive_group().add_argument
    timing("--time", metavar="COL", help="the time column, by name or position; join several as Date+Time")
    timing("--period", type=flag_types.period, metavar="T", help="the time between rows, in a file without times")
    add("--time-unit", choices=["s", "ms", "us", "ns", "excel"], help="what a numeric time counts (excel: days)")
    add("--time-format", metavar="FMT", help="strptime codes, such as '%%d.%%m.%%Y %%H:%%M'")
    add("--timezone", metavar="ZONE", help="zone of times that name none: Europe/Berlin, +05:30 (default: UTC)")
    add("--start", metavar="TIME", help="when a numeric time is 0, or the date of bare times of day (default: 1970)")
    add("--arrival", metavar="COL", help="a column of arrival times, which sets the order of delivery")
    order = group.add_mutually_exclusive_group().add_argument
    order("--day-first", action="store_const", const=True, help="01/02/2024 is 1 February")
    order("--month-first", action="store_const", const=False, dest="day_first", help="01/02/2024 is 2 January")
    add("--decimal", choices=["point", "comma"], help="the decimal mark, where 1,234 could be either")
    form = group.add_mutually_exclusive_group().add_argument
    form("--tag", metavar="COL", help="the column that names each row's signal (long form); join several as A+B")
    form("--wide-form", action="store_const", const=True, dest="wide", help="each column is a signal; none holds tags")
    add("--header-row", type=_line, metavar="N", help="the line that names the columns; 0 if none does")
    add("--missing", action="append", metavar="VALUE", help="what stands for a bad sample, such as -9999; repeats")
    add("--records", metavar="PATH", help="where a JSON document has its records, such as data.values")
    add("--sheet", metavar="NAME", help="the sheet of a workbook, by name or position")
    add("--bridge-silences", action="store_const", const=True, help="draw the line across a long silence, with no gap")
    add("--encoding", metavar="NAME", help="the text encoding, such as cp1251")


def _line(text: str) -> int:
    return 0 if text == "0" else flag_types.count(text)


def read_options(arguments: argparse.Namespace) -> "ReadOptions":
    from swinggate_sim.recordings import ReadOptions

    return ReadOptions(**{field.name: getattr(arguments, field.name) for field in fields(ReadOptions)})


def open_recordings(paths: dict[str | None, Path], arguments: argparse.Namespace) -> "dict[str | None, Recording]":
    from swinggate_sim.jit import warm_up
    from swinggate_sim.recordings import open_recording

    recordings = {name: open_recording(path, read_options(arguments)) for name, path in paths.items()}
    if sum(path.stat().st_size for path in paths.values()) > LONG_FILE:
        warm_up()
    return recordings


def recording_paths(words: list[str], config: Path | None) -> dict[str | None, Path]:
    """By the input that each stands in for, or under None."""
    paths: dict[str | None, Path] = {}
    for word in words:
        name, equals, path = word.partition("=")
        key, file = (name, path) if equals and config and not Path(word).exists() else (None, word)
        if key in paths:
            remedy = "Give each as INPUT=FILE." if config else "Give one, or use --config and INPUT=FILE."
            raise UserError(f"{word}: {f'input {key!r} has' if key else 'there is'} already a recording. {remedy}")
        paths[key] = Path(file)
    return paths
